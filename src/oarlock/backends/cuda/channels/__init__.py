"""Normalisation and pooling, over images whose channels are last in memory."""
