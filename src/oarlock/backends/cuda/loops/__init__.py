"""CUDA C that is written from scalar expressions, and the plans that launch it."""
