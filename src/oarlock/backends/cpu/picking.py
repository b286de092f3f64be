"""Reading and updating `x[i, j, ...]` for index arrays that are known to be in range.

NumPy is several times faster with one flat index than with one for each axis, so large calls
work out where each element lies in memory. Large float32 ones run in generated loops.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.copies import HUGE, LARGE, row_major
from oarlock.backends.cpu.native import element_picking, row_picking
from oarlock.backends.shared.strides import outermost_first
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, INT64, Array

# Picked elements from which that repays its fixed cost.
MANY = 2048


def _memory_order(x: Array, indices: Sequence[Array]) -> Shape | None:
    """The axes from outermost to innermost, if the call is large and `x` has no gaps or repeats."""
    sizes = [index.size for index in indices]
    if max(sizes) * math.prod(x.shape[len(indices) :]) < MANY or not min(sizes):
        return None
    order, _ = outermost_first(x.strides)
    return order if x.transpose(order).flags.c_contiguous else None


def _from_front(index: Array, size: int) -> Array:
    return index if index.min() >= 0 else np.where(index < 0, index + np.int64(size), index)


def _offsets(x: Array, indices: Sequence[Array]) -> Array:
    """Where each picked element of a dense `x` lies, in elements."""
    rest = x.shape[len(indices) :]
    terms = [
        _from_front(index, size).reshape(index.shape + (1,) * len(rest))
        for index, size in zip(indices, x.shape, strict=False)
    ]
    terms += np.indices(rest, sparse=True)
    steps = [np.int64(stride // x.itemsize) for stride in x.strides]
    # Small terms first, so that only the last sum has the full size.
    scaled = sorted((term * step for term, step in zip(terms, steps, strict=True)), key=np.size)
    return np.asarray(sum(scaled[1:], scaled[0]))


class _Rows(NamedTuple):
    """A dense array as [outer, rows, inner], where the indexed axes make the rows."""

    stacked_shape: Shape
    indexed: Shape
    # The picked elements, with their axes as they lie in memory; where each of those belongs; and
    # the way back.
    stored_shape: Shape
    places: Shape
    back: Shape

    def stacked(self, x: Array, order: Shape) -> Array:
        return x.transpose(order).reshape(self.stacked_shape)

    def picks(self, x: Array, indices: Sequence[Array]) -> Array:
        if len(indices) == 1:
            is_usable = indices[0].dtype == INT64 and indices[0].flags.aligned
            return (indices[0] if is_usable else indices[0].astype(INT64)).ravel()
        ordered, sizes = zip(*[(indices[a], x.shape[a]) for a in self.indexed], strict=True)
        return np.ravel(np.ravel_multi_index(ordered, sizes, mode="wrap"))


def _as_rows(x: Array, indices: Sequence[Array], order: Shape, least: int) -> _Rows | None:
    """If the `least` elements are picked, and the indexed axes are neighbours in memory."""
    if x.dtype != FLOAT32 or not x.flags.aligned or len(indices) == x.ndim > 1:
        return None
    return _plan_rows(x.shape, order, least, *[index.shape for index in indices])


@functools.lru_cache(maxsize=256)
def _plan_rows(x_shape: Shape, order: Shape, least: int, *index_shapes: Shape) -> _Rows | None:
    count, shape = len(index_shapes), np.broadcast_shapes(*index_shapes)
    first = min(map(order.index, range(count)))
    outer, indexed, inner = order[:first], order[first : first + count], order[first + count :]
    before, after = ([x_shape[axis] for axis in axes] for axes in (outer, inner))
    if max(indexed) >= count or math.prod([*before, *shape, *after]) < least:
        return None
    moved = len(shape) - count
    places = (*(a + moved for a in outer), *range(len(shape)), *(a + moved for a in inner))
    back = tuple(map(places.index, range(len(places))))
    stacked_shape = math.prod(before), -1, math.prod(after)
    return _Rows(stacked_shape, indexed, (*before, *shape, *after), places, back)


def _element_shape(x: Array, indices: Sequence[Array]) -> Shape | None:
    """That of the picks, if a generated loop is worth it and they are single elements."""
    if not len(indices) == x.ndim > 1 or x.dtype != FLOAT32 or not x.flags.aligned:
        return None
    picks = np.broadcast(*indices)
    return picks.shape if picks.size >= LARGE else None


def take(x: Array, indices: Sequence[Array]) -> Array:
    """A copy of `x[*indices]`."""
    order = _memory_order(x, indices)
    if order is not None and (rows := _as_rows(x, indices, order, 2 * HUGE)) is not None:
        taken = row_picking.gather(rows.stacked(x, order), rows.picks(x, indices))
        return taken.reshape(rows.stored_shape).transpose(rows.back)
    if order is not None and (shape := _element_shape(x, indices)) is not None:
        return element_picking.gather(x, indices, shape)
    if order is not None and len(indices) == 1:
        index, axis = indices[0], order.index(0)
        taken = x.transpose(order).take(index, axis)
        # Each axis of `taken`, by its place in the result.
        places = [old + index.ndim - 1 for old in order]
        places[axis : axis + 1] = range(index.ndim)
        return taken.transpose(np.argsort(places))
    if order is not None and len(indices) == x.ndim:
        return x.transpose(order).reshape(-1).take(_offsets(x, indices))
    subscript: Any = (*indices, ...)
    picked: Array = x[subscript]
    # NumPy reads a 0-d index as a plain integer, which gives a view.
    return picked if any(index.ndim for index in indices) else picked.copy()


def combine(ufunc: np.ufunc, x: Array, indices: Sequence[Array], value: Array) -> None:
    """`ufunc.at`: update `x` in place, once for each repeat of a position."""
    order = _memory_order(x, indices)
    if order is None:
        ufunc.at(x, tuple(indices), value)
        return
    if ufunc is np.add and _try_adding(x, indices, value, order):
        return
    offsets = _offsets(x, indices)
    values = np.broadcast_to(value, offsets.shape).reshape(-1)
    ufunc.at(x.transpose(order).reshape(-1), offsets.reshape(-1), values)


def _try_adding(x: Array, indices: Sequence[Array], value: Array, order: Shape) -> bool:
    if value.dtype != FLOAT32 or not value.flags.aligned or np.may_share_memory(x, value):
        return False
    if (rows := _as_rows(x, indices, order, LARGE)) is not None:
        values = np.broadcast_to(value, np.broadcast(*indices).shape + x.shape[len(indices) :])
        values = row_major(values.transpose(rows.places))
        row_picking.scatter_add(rows.stacked(x, order), rows.picks(x, indices), values)
        return True
    if (shape := _element_shape(x, indices)) is not None:
        element_picking.scatter_add(x, indices, value, shape)
    return shape is not None


def nonzero(x: Array) -> Array:
    """`np.argwhere`, by way of NumPy's much faster search of a flat mask."""
    flat = np.flatnonzero(x.astype(bool, copy=False))
    positions = np.empty((x.ndim, flat.size), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        outer = flat // x.shape[axis]
        np.subtract(flat, outer * x.shape[axis], out=positions[axis])
        flat = outer
    positions[:1] = flat
    return positions.T
