"""Sums, means and extremes over any axes. Long sums do not drift, in any layout."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import HUGE
from oarlock.backends.cpu.fused import FusedKernel
from oarlock.backends.shared.expressions import Reduced
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array, NumpyDType
from oarlock.foundation.promotion import widest
from oarlock.foundation.scalar import ScalarRule, averaging, expressions

# NumPy adds a few whole rows faster, since it needs no partial totals.
_FEWEST_ROWS = 16
# So many numbers may be added one after another in their own precision.
_MOST_NARROW_TERMS = 1024


def in_double(dtype: NumpyDType) -> NumpyDType:
    """The dtype in which a long total of `dtype` does not drift."""
    return dtype if dtype in dtypes.EXACT else widest(dtype, FLOAT64)


def sum_over(x: Any, axes: tuple[int, ...], keepdim: bool) -> Any:
    if x.size >= HUGE and _suits_loop(x, axes):
        return _looped(np.add, x, axes, keepdim)
    dtype = x.dtype
    if dtype in dtypes.HALF or (x.size > _MOST_NARROW_TERMS and _would_drift(x, axes)):
        return x.sum(axes, in_double(dtype), keepdims=keepdim).astype(dtype, copy=False)
    return x.sum(axes, dtype, keepdims=keepdim)


def sum_along(x: Array, axis: int) -> Array:
    """The sum along one axis, which stays with size one."""
    total: Array = sum_over(x, (axis % x.ndim,), True)
    return total


def mean_over(x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    if x.size >= HUGE and _suits_loop(x, axes):
        return _looped(averaging, x, axes, keepdim)
    # A sum, or a count, can overflow a half where the mean would not.
    total = sum_over(x.astype(FLOAT32) if x.dtype in dtypes.HALF else x, axes, keepdim)
    return (total / _terms(x, axes)).astype(x.dtype, copy=False)


def extreme_over(choose: Any, x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    """`choose` is `np.maximum` or `np.minimum`."""
    if x.size >= HUGE and _suits_loop(x, axes):
        return _looped(choose, x, axes, keepdim)
    return choose.reduce(x, axes, keepdims=keepdim)


def sums_of(rule: ScalarRule, axes: tuple[int, ...], x: Array, *others: Array) -> Sequence[Array]:
    """The sums of the results of `rule`, in float64. The axes stay, with size one.

    The others have the dtype of `x`, and broadcast to its shape.
    """
    if x.size >= HUGE and _suits_loop(x, axes):
        kernel = _kernel(rule, 1 + len(others), np.add, x.shape, axes, True, FLOAT64)
        totals = kernel(x, *others)
        return totals if isinstance(totals, tuple) else (totals,)
    return [term.sum(axes, FLOAT64, keepdims=True) for term in rule(x, *others)]


def _terms(x: Array, axes: tuple[int, ...]) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def _would_drift(x: Array, axes: tuple[int, ...]) -> bool:
    # NumPy adds pairwise only along contiguous memory.
    if len(axes) == 1:
        is_pairwise = x.strides[axes[0]] == x.itemsize
    else:
        is_pairwise = x.flags.c_contiguous and axes == tuple(range(x.ndim - len(axes), x.ndim))
    return not is_pairwise and _terms(x, axes) > _MOST_NARROW_TERMS


def _suits_loop(x: Array, axes: tuple[int, ...]) -> bool:
    if x.dtype != FLOAT32 or not x.flags.aligned:
        return False
    is_along_memory = any(x.strides[axis] == x.itemsize and x.shape[axis] > 1 for axis in axes)
    return is_along_memory or _terms(x, axes) >= _FEWEST_ROWS


def _looped(reducer: ScalarRule, x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    return _kernel(np.positive, 1, reducer, x.shape, axes, keepdim, FLOAT32)(x)


@functools.lru_cache(maxsize=256)
def _kernel(
    rule: ScalarRule,
    arity: int,
    reducer: ScalarRule,
    shape: Shape,
    axes: tuple[int, ...],
    keepdim: bool,
    dtype: NumpyDType,
) -> FusedKernel:
    sizes = enumerate(shape)
    result_shape = tuple(1 if i in axes else n for i, n in sizes if keepdim or i not in axes)
    reduced = [Reduced(term, reducer, result_shape, dtype) for term in expressions(rule, arity)]
    longer_axes = tuple(sorted(axis for axis in axes if shape[axis] > 1))
    return FusedKernel(shape, [FLOAT32] * arity, [], reduced, longer_axes)
