"""Copying arrays, between any two layouts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu.native import elementwise, transpose
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.shared.strides import outermost_first
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType

# Elements from which a generated loop repays the cost of launching it.
LARGE = 2**15
# The same, for work that NumPy does at the speed of memory, and that takes longer to plan.
HUGE = 2**17


def _unchanged(x: Array) -> Array:
    return x


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`. The two may overlap."""
    if (
        target.size >= LARGE
        and target.dtype == source.dtype == FLOAT32
        and target.flags.aligned
        and source.flags.aligned
        and not np.may_share_memory(target, source)
    ):
        loop = elementwise.plan(target.shape, [target, source])
        if elementwise.is_vectorisable(loop):
            elementwise.prepare(_unchanged, loop, [target], [source])([target, source])
            return
        if source.shape == target.shape and transpose.try_copy(target, source):
            return
    np.copyto(target, source)


def empty_like(x: Array, shape: Shape | None = None, dtype: NumpyDType | None = None) -> Array:
    """Dense memory in the order of that of `x`, or row-major if `x` is broadcast to `shape`."""
    dtype = x.dtype if dtype is None else dtype
    if shape is None or shape == x.shape:
        return empty_in_order_of(x, x.shape, dtype)
    return empty(shape, dtype)


def empty_in_order_of(x: Array, shape: Shape, dtype: NumpyDType) -> Array:
    """Dense memory whose axes are in the order of those of `x`, or row-major if `x` repeats."""
    if x.flags.c_contiguous or repeats(x):
        return empty(shape, dtype)
    order, back = outermost_first(x.strides)
    return empty(tuple([shape[axis] for axis in order]), dtype).transpose(back)


def layout_priority(x: Array) -> tuple[int, bool, bool]:
    """A result follows the largest operand, and prefers channels-last, as convolutions do."""
    return x.size, not repeats(x), not x.flags.c_contiguous


def repeats(x: Array) -> bool:
    """Whether `x` is a broadcast."""
    return 0 in x.strides and any(
        size > 1 and not stride for size, stride in zip(x.shape, x.strides, strict=True)
    )


def clone(x: Array) -> Array:
    if x.size < LARGE:
        return x.copy(order="K")
    result = empty_like(x)
    copy_into(result, x)
    return result


def row_major_copy(x: Array) -> Array:
    if x.size < LARGE:
        return x.copy(order="C")
    result = empty(x.shape, x.dtype)
    copy_into(result, x)
    return result


def row_major(x: Array) -> Array:
    return x if x.flags.c_contiguous else row_major_copy(x)


def full(shape: Shape, value: Array) -> Array:
    """An array in which every element is the 0-d `value`."""
    if math.prod(shape) < HUGE:
        return np.full(shape, value)
    result = empty(shape, value.dtype)
    copy_into(result, value)
    return result


def concatenate(parts: Sequence[Array], axis: int) -> Array:
    if parts[0].size < HUGE > parts[-1].size or parts[0].dtype != FLOAT32:
        return np.concatenate(parts, axis)
    model, length = max(parts, key=layout_priority), sum(x.shape[axis] for x in parts)
    if model.shape[axis] == 1 and not model.flags.c_contiguous:
        return np.concatenate(parts, axis)  # The model cannot tell where that axis belongs.
    shape = (*model.shape[:axis], length, *model.shape[axis + 1 :])
    result, start = empty_in_order_of(model, shape, FLOAT32), 0
    for x in parts:
        stop = start + x.shape[axis]
        copy_into(result[(slice(None),) * axis + (slice(start, stop),)], x)
        start = stop
    return result
