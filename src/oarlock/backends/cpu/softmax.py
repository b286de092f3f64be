"""Softmax and its logarithm, as the ops call them."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.copies import HUGE, row_major
from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.backends.cpu.native import softmax as native
from oarlock.backends.cpu.reductions import extreme_over, sum_along, sums_of
from oarlock.backends.cpu.reference import softmax as reference
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, Array


def _rows_first(x: Array, axis: int) -> list[int] | None:
    """An order of the axes that follows memory and ends with `axis`, if native code can serve."""
    if x.dtype != FLOAT32 or not x.size:
        return None
    if axis == x.ndim - 1 and x.flags.c_contiguous:
        return list(range(x.ndim))
    if axis != x.ndim - 1 and x.strides[axis] != x.itemsize:
        return None
    others = [each for each in range(x.ndim) if each != axis]
    return [*sorted(others, key=lambda each: -x.strides[each]), axis]


def _restored(x: Array, order: list[int]) -> Array:
    return x.transpose([order.index(axis) for axis in range(x.ndim)])


def _suits_loops(x: Array) -> bool:
    return bool(x.dtype == FLOAT32 and x.size >= HUGE)


_exponentials = map_kernel(lambda x, peak: np.exp(x - peak))
_divide = map_kernel(np.divide)
_lowered = map_kernel(lambda x, peak, log_total: x - peak - log_total)
_grad = map_kernel(lambda upstream, result, total: (upstream - total) * result)
_log_grad = map_kernel(lambda upstream, result, total: upstream - np.exp(result) * total)


def _product(x: Array, y: Array) -> tuple[Array]:
    return (x * y,)


def _in_loops(x: Array, axis: int, logarithm: bool) -> Array:
    """For an axis that does not run along memory, such as the channels of row-major images."""
    peak = extreme_over(np.maximum, x, (axis,), True)
    terms = _exponentials(x, peak)
    total = sum_along(terms, axis)
    return _lowered(x, peak, np.log(total)) if logarithm else _divide(terms, total)


def _grad_in_loops(upstream: Array, result: Array, axis: int, logarithm: bool) -> Array:
    if logarithm:
        return _log_grad(upstream, result, sum_along(upstream, axis))
    (total,) = sums_of(_product, (axis,), result, upstream)
    return _grad(upstream, result, total.astype(FLOAT32))


@widening_halves
def softmax(x: Array, axis: int, logarithm: bool = False) -> Array:
    if (order := _rows_first(x, axis)) is None:
        if _suits_loops(x):
            return _in_loops(x, axis, logarithm)
        return reference.log_softmax(x, axis) if logarithm else reference.softmax(x, axis)
    return _restored(native.softmax(row_major(x.transpose(order)), logarithm), order)


@widening_halves
def softmax_grad(upstream: Array, result: Array, axis: int, logarithm: bool = False) -> Array:
    if (order := _rows_first(result, axis)) is None:
        if _suits_loops(result):
            return _grad_in_loops(upstream, result, axis, logarithm)
        kernel = reference.log_softmax_grad if logarithm else reference.softmax_grad
        return kernel(upstream, result, axis)
    upstream, result = (row_major(each.transpose(order)) for each in (upstream, result))
    return _restored(native.softmax_grad(upstream, result, logarithm), order)


def log_softmax(x: Array, axis: int) -> Array:
    return softmax(x, axis, True)


def log_softmax_grad(upstream: Array, result: Array, axis: int) -> Array:
    return softmax_grad(upstream, result, axis, True)


def try_cross_entropy(
    logits: Array, label: Array, axis: int, ignore_index: int | None, averaged: bool
) -> tuple[Array, Array] | None:
    """The op's results, unless NumPy must serve or a loss is NaN, as it is for a stray label."""
    if logits.dtype != FLOAT32 or not logits.size or axis != logits.ndim - 1:
        return None
    labels = np.asarray(label, np.int64, "C")
    ignore_index = None if ignore_index is None else int(ignore_index)
    factor = 1 / labels.size if averaged else 1.0
    losses, total, slope = native.cross_entropy(row_major(logits), labels, ignore_index, factor)
    if total != total:
        return None
    return np.asarray(total * factor, FLOAT32) if averaged else losses, slope
