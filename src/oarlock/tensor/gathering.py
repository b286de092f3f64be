"""Reading at positions, by function rather than by subscript."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import if_equal, is_negative, largest, same
from oarlock.foundation.errors import invalid, unmet_precondition, wrong_type
from oarlock.ops import gather as ops
from oarlock.ops import joining, memory, views
from oarlock.ops.comparison import where
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.value_checks import check_values
from oarlock.tensor.arguments import (
    Int,
    Ints,
    as_dtype,
    axis_and_size,
    delivered,
    integers,
    or_with_dim_first,
    shape_of,
)
from oarlock.tensor.binding import attach, method
from oarlock.tensor.indexing import Picks, span_of

__all__ = [
    "gather",
    "gather_nd",
    "index_sample",
    "index_select",
    "masked_select",
    "multiplex",
    "shard_index",
    "slice",
    "strided_slice",
    "take",
    "take_along_axis",
    "take_along_dim",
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


def index_vector(op: str, index: Tensor) -> Tensor:
    """An index of shape [], [n] or [n, 1], as [] or [n]."""
    shape = shape_of(op, index)
    require_dtype(op, "an index", index._data, dtypes.INTEGER)
    if len(shape) == 2 and shape[1] == 1:
        return views.reshaped(index, shape[:1])
    if len(shape) > 1:
        raise invalid(op, "an index of shape [], [n] or [n, 1]", list(shape))
    return index


def _gather_along(input: Tensor, dim: int, index: Tensor, out: Tensor | None = None) -> Tensor:
    return take_along_axis(input, index, dim, broadcast=False, out=out)


@method
@or_with_dim_first(_gather_along)
def gather(
    x: Tensor,
    index: Tensor,
    axis: Int | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The given positions along `axis`, by default the first. A 0-d index drops the axis."""
    position, _ = axis_and_size("gather", x, 0 if axis is None else axis)
    return delivered("gather", Picks([index_vector("gather", index)], [position]).take(x), out)


@method
@or_with_dim_first()
def index_select(
    x: Tensor, index: Tensor, axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The given positions along `axis`."""
    position, _ = axis_and_size("index_select", x, axis)
    vector = index_vector("index_select", index)
    picks = Picks([vector if vector.ndim else views.reshaped(vector, (1,))], [position])
    return delivered("index_select", picks.take(x), out)


def coordinates_in(op: str, x: Tensor, index: Tensor) -> list[Tensor]:
    """One index tensor per axis, from an index whose last axis holds coordinates."""
    shape = shape_of(op, index)
    if not shape or not 0 < shape[-1] <= len(shape_of(op, x)):
        raise invalid(op, f"an index whose last size is from 1 to {x.ndim}", list(shape))
    return [views.narrowed(index, len(shape) - 1, axis) for axis in range(shape[-1])]


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The elements or slabs whose coordinates lie along the last axis of `index`."""
    return ops.take_at(x, coordinates_in("gather_nd", x, index))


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


@beside_inputs
def indices_along(op: str, x: Tensor, indices: Tensor, axis: int, broadcast: bool) -> list[Tensor]:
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
            raise unmet_precondition(
                op, f"indices that fit within {list(x.shape)}", list(indices.shape)
            )
        steps = memory.count(length, 0, step, dtypes.INT64)
        return views.reshaped(steps, (length, *[1] * (x.ndim - 1 - other)))

    return [indices if other == axis else positions(other) for other in range(x.ndim)]


@method
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """For each element of `indices`, the element of `arr` at that position along `axis`."""
    taken = ops.take_at(arr, indices_along("take_along_axis", arr, indices, axis, broadcast))
    return delivered("take_along_axis", taken, out)


@method
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """For each row of a matrix, the columns that the same row of `index` lists."""
    return ops.take_at(x, indices_along("index_sample", x, index, 1, broadcast=False))


@method
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """The elements at flat positions. Those out of range "raise", "wrap" or "clip"."""
    size = math.prod(shape_of("take", x))
    if not isinstance(index, Tensor):
        raise wrong_type("take", "a Tensor for the index", type(index).__name__)
    require_dtype("take", "an index", index._data, dtypes.INTEGER)
    if mode == "wrap":
        index = as_dtype(index, dtypes.INT64) % largest(size, 1)
    elif mode == "clip":
        index = as_dtype(index, dtypes.INT64).clip(0, largest(size - 1, 0))
    elif mode != "raise":
        raise invalid("take", "the mode 'raise', 'wrap' or 'clip'", repr(mode))
    return ops.take_at(views.reshaped(x, (size,)), [index])


@method
@beside_inputs
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Row `i` of `inputs[index[i]]`, for each `i`."""
    shapes = [shape_of("multiplex", x) for x in inputs]
    if not shapes or not shapes[0] or any(differ("multiplex", s, shapes[0]) for s in shapes):
        raise invalid("multiplex", "tensors with rows, of one shape", [list(s) for s in shapes])
    choices = views.reshaped(index_vector("multiplex", index), (math.prod(index.shape),))
    check_values(choices, 0, len(inputs) - 1, "multiplex")
    stacked = joining.concat([x.unsqueeze(0) for x in inputs], 0)
    return ops.take_at(stacked, [choices, memory.count(choices.shape[0], 0, 1, dtypes.INT64)])


@method
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Each index's position in one of `nshards` equal ranges, or `ignore_value` if outside it."""
    op = "shard_index"
    shape = shape_of(op, input)
    require_dtype(op, "indices", input._data, dtypes.INTEGER)
    if len(shape) < 2 or differ(op, shape[-1:], (1,)):
        raise invalid(op, "indices of shape [n, ..., 1]", list(shape))
    if not 0 <= shard_id < nshards:
        raise invalid(op, f"a shard_id from 0 to {nshards - 1}", shard_id)
    check_values(input, 0, index_num - 1, op)
    width = -(-index_num // nshards)
    return where(input // width == shard_id, input % width, ignore_value)


take_along_dim = take_along_axis
attach("take_along_dim", take_along_axis)
