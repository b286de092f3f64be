"""Arrays for tests of the GPU's kernels."""

import ctypes

import cupy
import numpy as np


def uploaded(x):
    """A copy on the GPU with the very strides of `x`, whether negative, zero or with gaps."""
    if not x.size:
        return cupy.empty(x.shape, x.dtype)
    low, high = np.lib.array_utils.byte_bounds(x)
    span = cupy.asarray(np.frombuffer(ctypes.string_at(low, high - low), np.uint8))
    return cupy.ndarray(x.shape, x.dtype, span.data + (x.ctypes.data - low), x.strides)
