"""Differential cases, a module per topic."""
