"""Reading and writing at positions, by function rather than by subscript."""

from __future__ import annotations

import builtins

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import if_equal, is_negative, same
from oarlock.foundation.errors import invalid, unsupported
from oarlock.ops import gather as ops
from oarlock.ops import memory, views
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import (
    Int,
    Ints,
    Number,
    axis_and_size,
    delivered,
    dtype_of,
    integers,
    number,
    shape_of,
)
from oarlock.tensor.binding import in_place_twin, method
from oarlock.tensor.indexing import Picks, span_of

__all__ = [
    "gather",
    "gather_nd",
    "index_sample",
    "index_select",
    "masked_select",
    "put_along_axis",
    "put_along_axis_",
    "scatter",
    "scatter_",
    "scatter_nd",
    "scatter_nd_add",
    "slice",
    "strided_slice",
    "take_along_axis",
]


@method
def strided_slice(
    x: Tensor, axes: Ints, starts: Ints, ends: Ints, strides: Ints, name: str | None = None
) -> Tensor:
    """A view of `start:end:stride` along each of `axes`."""
    shape = shape_of("slice", x)
    columns = [integers("slice", "an axis or a bound", c) for c in (axes, starts, ends, strides)]
    if len({len(column) for column in columns}) != 1:
        raise invalid("slice", "a start, an end and a stride for each axis", columns)
    selection: list[views.Span | None] = [None] * len(shape)
    for given, *bounds in zip(*columns, strict=True):
        axis, size = axis_and_size("slice", x, given)
        selection[axis] = span_of(builtins.slice(*bounds), size)
    return views.select(x, tuple(selection))


@method
def slice(input: Tensor, axes: Ints, starts: Ints, ends: Ints) -> Tensor:
    """A view of `start:end` along each of `axes`."""
    return strided_slice(input, axes, starts, ends, [1] * len(integers("slice", "an axis", axes)))


def _vector(op: str, index: Tensor) -> Tensor:
    """An index of shape [], [n] or [n, 1], as [] or [n]."""
    shape = shape_of(op, index)
    require_dtype(op, "an index", index._data, dtypes.INTEGER)
    if len(shape) == 2 and shape[1] == 1:
        return views.reshaped(index, shape[:1])
    if len(shape) > 1:
        raise invalid(op, "an index of shape [], [n] or [n, 1]", list(shape))
    return index


@method
def gather(
    x: Tensor,
    index: Tensor,
    axis: Int | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The given positions along `axis`, by default the first. A 0-d index drops the axis."""
    if isinstance(axis, Tensor) and isinstance(index, int):  # Paddle also reads (x, axis, index).
        return take_along_axis(x, axis, index, broadcast=False, out=out)
    position, _ = axis_and_size("gather", x, 0 if axis is None else axis)
    return delivered("gather", Picks([_vector("gather", index)], [position]).take(x), out)


@method
def index_select(
    x: Tensor, index: Tensor, axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The given positions along `axis`."""
    position, _ = axis_and_size("index_select", x, axis)
    vector = _vector("index_select", index)
    picks = Picks([vector if vector.ndim else views.reshaped(vector, (1,))], [position])
    return delivered("index_select", picks.take(x), out)


def _coordinates(op: str, x: Tensor, index: Tensor) -> list[Tensor]:
    """One index tensor per axis, from an index whose last axis holds coordinates."""
    shape = shape_of(op, index)
    if not shape or not 0 < shape[-1] <= len(shape_of(op, x)):
        raise invalid(op, f"an index whose last size is from 1 to {x.ndim}", list(shape))
    return [views.narrowed(index, len(shape) - 1, axis) for axis in range(shape[-1])]


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The elements or slabs whose coordinates lie along the last axis of `index`."""
    return ops.take_at(x, _coordinates("gather_nd", x, index))


@method
def masked_select(
    x: Tensor, mask: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The elements where `mask` holds, as a vector. The two broadcast together."""
    op = "masked_select"
    shape = broadcast_shapes(op, shape_of(op, x), shape_of(op, mask))
    require_dtype(op, "a mask", mask._data, frozenset({dtypes.BOOL}))
    x, mask = (t if same(t._data.shape, shape) else memory.broadcast(t, shape) for t in (x, mask))
    return delivered(op, x[mask], out)


def _along(op: str, x: Tensor, indices: Tensor, axis: int, broadcast: bool) -> list[Tensor]:
    """Index tensors that use `indices` along `axis`, and stay in place along the other axes."""
    axis, _ = axis_and_size(op, x, axis)
    if len(shape_of(op, indices)) != x.ndim:
        raise invalid(op, f"indices with {x.ndim} dimensions", list(indices.shape))

    def positions(other: int) -> Tensor:
        size, length, step = x._data.shape[other], indices._data.shape[other], 1
        if broadcast and not same(size, length):
            length, step = if_equal(length, 1, size, length), if_equal(size, 1, 0, 1)
        # With symbolic sizes, the op finds the position that is out of range.
        if is_negative(size - length * step):
            raise invalid(op, f"indices that fit within {list(x.shape)}", list(indices.shape))
        steps = memory.count(length, 0, step, dtypes.INT64)
        return views.reshaped(steps, (length, *[1] * (x.ndim - 1 - other)))

    return [indices if other == axis else positions(other) for other in range(x.ndim)]


@method
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """For each element of `indices`, the element of `arr` at that position along `axis`."""
    taken = ops.take_at(arr, _along("take_along_axis", arr, indices, axis, broadcast))
    return delivered("take_along_axis", taken, out)


@method
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """For each row of a matrix, the columns that the same row of `index` lists."""
    return ops.take_at(x, _along("index_sample", x, index, 1, broadcast=False))


@method
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Number,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` written, or with "add" added, where `take_along_axis` would read."""
    op = "put_along_axis"
    if reduce not in ("assign", "add"):
        raise unsupported(op, f"reduce={reduce!r}")
    index, dtype = _along(op, arr, indices, axis, broadcast), arr._data.dtype
    if not isinstance(values, Tensor):
        values = memory.full((), number(op, "values", values), dtype)
    elif not broadcast and values.ndim == indices.ndim:
        values = values[tuple(builtins.slice(size) for size in indices.shape)]
    if reduce == "assign":
        return ops.put_at(arr, index, values)
    start = arr if include_self else ops.put_at(arr, index, memory.full((), 0, dtype))
    return ops.add_at(start, index, values)


@method
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x` with rows replaced by `updates`: by the last for each row, or else by their sum."""
    rows = [_vector("scatter", index)]
    shape = rows[0]._data.shape + shape_of("scatter", x)[1:]
    given = shape_of("scatter", updates)
    if rows[0].ndim and given and not same(given[0], shape[0]):
        updates = updates[: shape[0]]
    if differ("scatter", updates._data.shape, shape):
        raise invalid("scatter", f"updates of shape {list(shape)}", list(updates.shape))
    if overwrite:
        return delivered("scatter", ops.put_at(x, rows, updates), out)
    cleared = ops.put_at(x, rows, memory.full((), 0, x._data.dtype))
    return delivered("scatter", ops.add_at(cleared, rows, updates), out)


@method
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added where `gather_nd` would read."""
    coordinates = _coordinates("scatter_nd_add", x, index)
    shape = index._data.shape[:-1] + x._data.shape[len(coordinates) :]
    if differ("scatter_nd_add", shape_of("scatter_nd_add", updates), shape):
        raise invalid("scatter_nd_add", f"updates of shape {list(shape)}", list(updates.shape))
    return ops.add_at(x, coordinates, updates)


def scatter_nd(index: Tensor, updates: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """`scatter_nd_add` into zeros of `shape`."""
    zeros = memory.zeros(integers("scatter_nd", "a size", shape), dtype_of("scatter_nd", updates))
    return scatter_nd_add(zeros, index, updates)


put_along_axis_ = in_place_twin(put_along_axis)
scatter_ = in_place_twin(scatter)
