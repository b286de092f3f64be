"""The examples in Paddle's docstrings, run under both frameworks."""
