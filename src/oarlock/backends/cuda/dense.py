"""Arrays in the form that libraries and 16-byte accesses need."""

from __future__ import annotations

import cupy

from oarlock.backends.cuda.runtime import memory
from oarlock.foundation.dtypes import Array

ALIGNMENT = 16


def dense(x: Array) -> Array:
    """`x` if it is row-major and aligned, or else a copy that is."""
    if x.flags.c_contiguous and not x.data.ptr % ALIGNMENT:
        return x
    copy = memory.empty(x.shape, x.dtype)
    cupy.copyto(copy, x)
    return copy
