"""Kernels for an NVIDIA GPU. `backends/devices.py` imports this when a program asks for it."""
