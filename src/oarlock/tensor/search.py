"""Finding and sorting elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import gather, memory, ordering, reduction, views
from oarlock.tensor.arguments import (
    Int,
    as_dtype,
    axes_of,
    axis_of,
    delivered,
    integer,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.gathering import take_along_axis

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "argwhere",
    "kthvalue",
    "mode",
    "msort",
    "nonzero",
    "sort",
    "topk",
]


class TopK(NamedTuple):
    """What `topk` returns."""

    values: Tensor
    indices: Tensor


def index_dtype(op: str, dtype: DTypeLike) -> NumpyDType:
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
    return as_dtype(found, index_dtype(op, dtype))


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
@beside_inputs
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
    indices = ordering.leading_positions(x, axis, k, bool(largest)) if x.ndim else argsort(x)
    values = take_along_axis(x, indices, axis) if x.ndim else memory.clone(x)
    values_out, indices_out = (None, None) if out is None else out
    return TopK(delivered("topk", values, values_out), delivered("topk", indices, indices_out))


@method
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sort` along the first axis."""
    return delivered("msort", sort(input, 0), out)


def _chosen(
    op: str, x: Tensor, axis: int, keepdim: bool, choose: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """One element along `axis`, and its position, which `choose` finds in a last axis and keeps."""
    axis = axis_of(op, axis, len(shape_of(op, x)))
    if not x.ndim:
        return memory.clone(x), views.reshaped(choose(x.flatten()), ())
    reduction.require_elements(op, x._data, (axis,))
    positions = memory.contiguous(choose(x.detach().moveaxis(axis, -1)).moveaxis(-1, axis))
    values = take_along_axis(x, positions, axis)
    return (values, positions) if keepdim else (values.squeeze(axis), positions.squeeze(axis))


@method
def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k`-th smallest element along `axis`, counting from 1, and its position."""
    rank = integer("kthvalue", "k", k)

    def choose(lines: Tensor) -> Tensor:
        if is_negative(rank - 1) or is_negative(lines.shape[-1] - rank):
            raise invalid("kthvalue", f"a k from 1 to {lines.shape[-1]}", rank)
        return ordering.leading_positions(lines, lines.ndim - 1, rank, False)[..., -1:]

    return _chosen("kthvalue", x, -1 if axis is None else axis, keepdim, choose)


@method
@beside_inputs
def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The smallest of the commonest elements along `axis`, and its last position."""

    def choose(lines: Tensor) -> Tensor:
        order = argsort(lines)
        ranked = take_along_axis(lines, order, -1)
        # How far each element is into its run, which peaks at the end of a longest one.
        run_starts = ordering.search_sorted(ranked, ranked, False)
        depths = memory.count(lines.shape[-1], 0, 1, dtypes.INT64) - run_starts
        return take_along_axis(order, argmax(depths, -1, keepdim=True), -1)

    return _chosen("mode", x, axis, keepdim, choose)


@method
def argwhere(input: Tensor) -> Tensor:
    """The positions of the elements that are not zero, one to a row."""
    return gather.nonzero(input)


@method
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The positions of the elements that are not zero: one to a row, or a vector for each axis."""
    rows = delivered("nonzero", gather.nonzero(x), out)
    return tuple(memory.clone(rows[:, axis]) for axis in range(x.ndim)) if as_tuple else rows
