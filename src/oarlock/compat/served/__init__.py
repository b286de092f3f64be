"""The modules that Paddle has for its own sake, and that programs import in passing."""
