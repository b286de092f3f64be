"""Training a classifier on the user's own pictures."""
