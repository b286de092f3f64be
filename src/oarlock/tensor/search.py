"""Finding and sorting elements."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import gather, joining, memory, ordering, reduction, views
from oarlock.tensor.arguments import (
    Int,
    as_dtype,
    axes_of,
    axis_and_size,
    axis_of,
    delivered,
    integer,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.gathering import take_along_axis

__all__ = ["argmax", "argmin", "argsort", "nonzero", "sort", "topk", "unique"]


class TopK(NamedTuple):
    """What `topk` returns."""

    values: Tensor
    indices: Tensor


def _index_dtype(op: str, dtype: DTypeLike) -> NumpyDType:
    chosen = dtypes.numpy_dtype(dtype, op)
    if chosen not in (dtypes.INT32, dtypes.INT64):
        raise wrong_type(op, "the dtype int32 or int64", chosen)
    return chosen


def _arg_extreme(op: str, x: Tensor, axis: Int | None, keepdim: bool, dtype: DTypeLike) -> Tensor:
    shape = shape_of(op, x)
    axes = axes_of(op, None if axis is None else axis_of(op, axis, len(shape)), len(shape))
    if len(axes) == 1:
        found = ordering.arg_extreme(x, axes[0], op == "argmax")
    else:
        found = ordering.arg_extreme(views.reshaped(x, (x.size,)), 0, op == "argmax")
    if keepdim:
        found = views.reshaped(found, reduction.reduced_shape(shape, axes, keepdim=True))
    return as_dtype(found, _index_dtype(op, dtype))


@method
def argmax(
    x: Tensor,
    axis: Int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first position of the largest element along `axis`, or in the flattened tensor."""
    return _arg_extreme("argmax", x, axis, keepdim, dtype)


@method
def argmin(
    x: Tensor,
    axis: Int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first position of the smallest element along `axis`, or in the flattened tensor."""
    return _arg_extreme("argmin", x, axis, keepdim, dtype)


@method
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The positions that sort `x` along `axis`. The sort is always stable, and NaN is largest."""
    position = axis_of("argsort", axis, len(shape_of("argsort", x)))
    if not x.ndim:
        return memory.full((), 0, dtypes.INT64)
    return ordering.argsort(x, position, bool(descending))


@method
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The elements in the order that `argsort` gives."""
    order = argsort(x, axis, descending)
    return take_along_axis(x, order, axis) if x.ndim else memory.clone(x)


@method
def topk(
    x: Tensor,
    k: Int,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> TopK:
    """The `k` largest or smallest elements along `axis`, always sorted, and their positions."""
    axis = axis_of("topk", -1 if axis is None else axis, len(shape_of("topk", x)))
    k, size = integer("topk", "k", k), x.shape[axis] if x.ndim else 1
    if is_negative(k) or is_negative(size - k):
        raise invalid("topk", f"a k from 0 to {size}", k)
    indices = argsort(x, axis, largest)
    if x.ndim:
        indices = memory.contiguous(views.narrowed(indices, axis, views.Span(0, k)))
    values = take_along_axis(x, indices, axis) if x.ndim else memory.clone(x)
    values_out, indices_out = (None, None) if out is None else out
    return TopK(delivered("topk", values, values_out), delivered("topk", indices, indices_out))


@method
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The positions of the elements that are not zero: one to a row, or a vector for each axis."""
    rows = delivered("nonzero", gather.nonzero(x), out)
    return tuple(memory.clone(rows[:, axis]) for axis in range(x.ndim)) if as_tuple else rows


@method
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slabs along `axis`, always sorted.

    If asked, also where each first occurs, which of them each original is, and how many of each.
    """
    index_dtype = _index_dtype("unique", dtype)
    if axis is None:
        x, axis = views.reshaped(x, (math.prod(shape_of("unique", x)),)), 0
    axis, length = axis_and_size("unique", x, axis)
    width = math.prod(size for other, size in enumerate(x.shape) if other != axis)
    rows = views.reshaped(x.moveaxis(axis, 0), (length, width))
    order = memory.count(length, 0, 1, dtypes.INT64)
    for column in reversed(range(width)):
        order = order[argsort(rows[order, column])]
    starts_run = memory.full((length,), True, dtypes.BOOL)
    starts_run[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    starts = gather.nonzero(starts_run)[:, 0]
    extras = []
    if return_index:
        extras.append(order[starts])
    if return_inverse:
        extras.append(gather.put_at(order, [order], starts_run.cumsum() - 1))
    if return_counts:
        bounds = joining.concat([starts, memory.full((1,), length, dtypes.INT64)], 0)
        extras.append(bounds[1:] - starts)
    values = x.index_select(order[starts], axis)
    return (values, *(as_dtype(extra, index_dtype) for extra in extras)) if extras else values
