"""Arrays that are put together from numbers, or from other arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.runtime.memory import empty, upload
from oarlock.backends.cuda.runtime.walk import Walk, replaced
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType


@kernel_for("concat")
def concat(parts: Sequence[Array], axis: int) -> Array:
    # As on the CPU, the result follows the largest part, and prefers channels-last.
    model = max(parts, key=lambda x: (x.size, not x.flags.c_contiguous))
    shape = replaced(model.shape, axis, sum(x.shape[axis] for x in parts))
    is_telling = model.shape[axis] > 1
    out = (
        copies.empty_in_order_of(model, shape, model.dtype)
        if is_telling
        else empty(shape, model.dtype)
    )
    start, before = 0, (slice(None),) * axis
    for x in parts:
        stop = start + x.shape[axis]
        if x.size:
            copies.copy_into(out[(*before, slice(start, stop))], x)
        start = stop
    return out


_count_integers = Walk(
    "count_integers",
    "T& out, at place, int64 start, int64 step",
    "out = T(Work<T>((int64)((uint64)place * step + start)));",
)
_count_reals = Walk(
    "count_reals",
    "T& out, at place, double start, double step",
    "out = T(Work<T>(place * step + start));",
)


@kernel_for("count")
def count(length: int, start: float, step: float, dtype: NumpyDType) -> Array:
    out = empty((length,), dtype)
    walk = _count_reals if isinstance(start + step, float) else _count_integers
    walk(out.shape, out, (1,), start, step)
    return out


@kernel_for("listed")
def listed(values: tuple[complex, ...], shape: Shape, dtype: NumpyDType) -> Array:
    return upload(np.array(values).astype(dtype).reshape(shape))
