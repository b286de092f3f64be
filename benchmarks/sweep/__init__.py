"""The most used ops, one at a time, against PyTorch. See docs/performance.md."""
