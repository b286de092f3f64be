"""Dropout, as the ops call it."""

from __future__ import annotations

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import dropout as native
from oarlock.backends.shared import dropout as reference
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, Array


@widening_halves
def drop(x: Array, seed: Array, p: float, factor: float) -> Array:
    if x.dtype == FLOAT32 and x.size:
        return native.drop(row_major(x), seed, p, factor)
    return reference.drop(x, seed, p, float(factor))
