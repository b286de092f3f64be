"""Whether each of Paddle's public names is there, documented, and has its signature."""
