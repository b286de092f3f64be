"""Mixed-precision training on one GPU, against PyTorch and against unfused layers."""
