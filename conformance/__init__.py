"""Proofs of agreement with real Paddle. See README.md here."""
