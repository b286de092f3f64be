"""Arrays in the form that libraries and 16-byte accesses need."""

from __future__ import annotations

from typing import Any

from oarlock.backends.cuda.copies import row_major_copy
from oarlock.foundation.dtypes import Array

ALIGNMENT = 16


def address(x: Any) -> int:
    return int(x.data.ptr)


def dense(x: Array) -> Array:
    """`x` if it is row-major and aligned, or else a copy that is."""
    return x if x.flags.c_contiguous and not address(x) % ALIGNMENT else row_major_copy(x)
