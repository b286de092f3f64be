"""Types for the benchmarks' command lines."""

import argparse
import shutil


def positive(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a positive integer, got {text!r}")
    return int(text)


def interpreter(text):
    if not shutil.which(text):
        raise argparse.ArgumentTypeError(f"needs a Python interpreter, got {text!r}")
    return text
