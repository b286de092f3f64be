"""Where values fall among others, and which are distinct."""

from __future__ import annotations

import math
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import gather, joining, memory, ordering, views
from oarlock.tensor.arguments import as_dtype, axis_and_size, delivered, shape_of
from oarlock.tensor.binding import method
from oarlock.tensor.gathering import index_select, take_along_axis
from oarlock.tensor.search import argsort, index_dtype, sort
from oarlock.tensor.shaping import flatten, moveaxis

__all__ = ["bucketize", "isin", "searchsorted", "unique", "unique_consecutive"]


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted vector, or in its own row of a batch of them.

    That is before its equals or, with `right`, after them. `sorter` is the sequence's `argsort`.
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise invalid("searchsorted", "a side, 'left' or 'right', that agrees with right", side)
    if sorter is not None:
        sorted_sequence = take_along_axis(sorted_sequence, sorter, -1)
    places = ordering.search_sorted(sorted_sequence, values, bool(right) or side == "right")
    return delivered("searchsorted", as_dtype(places, dtypes.INT32) if out_int32 else places, out)


@method
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`searchsorted` for the elements of `x` among one vector of boundaries."""
    if len(shape_of("bucketize", sorted_sequence)) != 1:
        raise invalid("bucketize", "a vector of boundaries", list(sorted_sequence.shape))
    return searchsorted(sorted_sequence, x, out_int32, right, out=out)


@method
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether each element of `x` occurs in `test_x`. NaN never does. Repeats are always fine."""
    if not isinstance(x, Tensor) or not isinstance(test_x, Tensor):
        raise wrong_type("isin", "two Tensors", f"{type(x).__name__} and {type(test_x).__name__}")
    known = sort(flatten(test_x))
    first, end = (ordering.search_sorted(known, x, right) for right in (False, True))
    found = (first < end) & (x == x)
    return ~found if invert else found


def _slabs(op: str, x: Tensor, axis: int | None) -> tuple[Tensor, int, Tensor]:
    """`x`, flat if there is no axis; the axis; and a matrix with a row for each slab along it."""
    if axis is None:
        x, axis = views.reshaped(x, (math.prod(shape_of(op, x)),)), 0
    axis, length = axis_and_size(op, x, axis)
    width = math.prod(size for other, size in enumerate(x.shape) if other != axis)
    return x, axis, views.reshaped(moveaxis(x.detach(), axis, 0), (length, width))


@beside_inputs
def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the runs of equal rows: where each starts, which each row is in, and their lengths."""
    length = rows.shape[0]
    starts_run = memory.full((length,), True, dtypes.BOOL)
    starts_run[1:] = (rows[1:] != rows[:-1]).any(1)
    starts = gather.nonzero(starts_run)[:, 0]
    bounds = joining.concat([starts, memory.full((1,), length, dtypes.INT64)], 0)
    return starts, starts_run.cumsum() - 1, bounds[1:] - starts


def _with_extras(values: Tensor, dtype: dtypes.NumpyDType, *extras: tuple[bool, Tensor]) -> Any:
    wanted = [extra.cast(dtype) for is_wanted, extra in extras if is_wanted]
    return (values, *wanted) if wanted else values


@method
@beside_inputs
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
    chosen = index_dtype("unique", dtype)
    x, axis, rows = _slabs("unique", x, axis)
    order = memory.count(rows.shape[0], 0, 1, dtypes.INT64)
    for column in reversed(range(rows.shape[1])):
        order = order[argsort(rows[order, column])]
    starts, runs, counts = _runs(rows[order])
    firsts = order[starts]
    inverse = gather.put_at(order, [order], runs) if return_inverse else runs
    extras = (return_index, firsts), (return_inverse, inverse), (return_counts, counts)
    return _with_extras(index_select(x, firsts, axis), chosen, *extras)


@method
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """The first of each run of equal elements, or of equal slabs along `axis`.

    If asked, also which run each original is in, and the runs' lengths.
    """
    chosen = index_dtype("unique_consecutive", dtype)
    x, axis, rows = _slabs("unique_consecutive", x, axis)
    starts, runs, counts = _runs(rows)
    extras = (return_inverse, runs), (return_counts, counts)
    return _with_extras(index_select(x, starts, axis), chosen, *extras)
