"""Models that real Paddle exports, and what it computes with them."""
