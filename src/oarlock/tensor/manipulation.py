"""Joining, splitting, repeating and reordering."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative, largest
from oarlock.foundation.errors import invalid
from oarlock.ops import joining, memory, views
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.size_checks import differ
from oarlock.ops.views import Span, narrowed
from oarlock.tensor.arguments import (
    Int,
    Ints,
    accepts_loose_sizes,
    axes_of,
    axis_and_size,
    axis_of,
    delivered,
    dtype_of,
    integer,
    integers,
    shape_of,
)
from oarlock.tensor.binding import attach, method
from oarlock.tensor.creation import to_tensor
from oarlock.tensor.gathering import index_select

__all__ = [
    "broadcast_tensors",
    "broadcast_to",
    "cat",
    "chunk",
    "concat",
    "expand",
    "expand_as",
    "flip",
    "repeat_interleave",
    "roll",
    "split",
    "stack",
    "tile",
    "unbind",
    "unstack",
]


def _first_shape(op: str, tensors: Sequence[Tensor]) -> tuple[int, ...]:
    if not isinstance(tensors, list | tuple):
        raise invalid(op, "a list of Tensors", type(tensors).__name__)
    if not tensors:
        raise invalid(op, "at least one tensor", "none")
    return shape_of(op, tensors[0])


def _require_one_dtype(op: str, tensors: Sequence[Tensor]) -> None:
    # A ValueError, as in Paddle.
    if len(found := frozenset([dtype_of(op, part) for part in tensors])) > 1:
        raise invalid(op, "tensors of one dtype", dtypes.describe(found))


def concat(
    x: Sequence[Tensor], axis: Int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The tensors one after another along `axis`."""
    position = axis_of("concat", axis, len(_first_shape("concat", x)))
    _require_one_dtype("concat", x)
    return delivered("concat", joining.concat(tuple(x), position), out)


cat = concat


def stack(
    x: Sequence[Tensor], axis: Int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    shape = _first_shape("stack", x)
    position = axis_of("stack", axis, len(shape) + 1)
    for part in x:
        if differ("stack", shape_of("stack", part), shape):
            raise invalid("stack", "tensors of one shape", f"{list(shape)} and {list(part.shape)}")
    _require_one_dtype("stack", x)
    slabs = [views.reshaped(part, (*shape[:position], 1, *shape[position:])) for part in x]
    return delivered("stack", joining.concat(slabs, position), out)


@method
def split(x: Tensor, num_or_sections: Ints, axis: Int = 0, name: str | None = None) -> list[Tensor]:
    """Copies of a number of equal parts, or of parts of given sizes, of which one may be -1."""
    axis, size = axis_and_size("split", x, axis)
    sections = list(integers("split", "the sections", num_or_sections))
    if not isinstance(num_or_sections, list | tuple) and not getattr(num_or_sections, "ndim", 0):
        parts = int(sections[0])
        if parts <= 0 or differ("split", (size % parts,), (0,)):
            raise invalid("split", f"a number of parts that divides {size}", parts)
        sections = [size // parts] * parts
    else:
        rest = [i for i, length in enumerate(sections) if type(length) is int and length == -1]
        if len(rest) == 1:
            sections[rest[0]] = size - sum(sections) - 1
        if any(map(is_negative, sections)) or differ("split", (sum(sections),), (size,)):
            raise invalid("split", f"sizes that add up to {size}", num_or_sections)
    pieces, start = [], 0
    for length in sections:
        pieces.append(memory.clone(narrowed(x, axis, Span(start, length))))
        start += length
    return pieces


@method
def chunk(x: Tensor, chunks: int, axis: Int = 0, name: str | None = None) -> list[Tensor]:
    """`split` into `chunks` equal parts."""
    return split(x, integer("chunk", "chunks", chunks), axis)


@method
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each position along `axis`, without that axis."""
    axis, size = axis_and_size("unbind", input, axis)
    return [narrowed(input, axis, position) for position in range(size)]


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """A copy of each position along `axis`, without that axis."""
    parts = unbind(x, axis)
    if num is not None and num != len(parts):
        raise invalid("unstack", f"num to be the size of the axis, {len(parts)}", num)
    return [memory.clone(part) for part in parts]


@method
@accepts_loose_sizes(1)
def expand(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """A copy of `x` repeated to fill `shape`, in which -1 keeps a size."""
    old, sizes = shape_of("expand", x), list(integers("expand", "a size", shape))
    for axis in range(-min(len(old), len(sizes)), 0):
        if type(sizes[axis]) is int and sizes[axis] == -1:
            sizes[axis] = old[axis]
    return memory.broadcast(x, tuple(sizes))


@method
def broadcast_to(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """The same as `expand`."""
    return expand(x, shape)


@method
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """A copy of `x` repeated to fill the shape of `y`."""
    return memory.broadcast(x, shape_of("expand_as", y))


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Copies of the tensors, repeated to fill one shape."""
    _first_shape("broadcast_tensors", input)
    shapes = [shape_of("broadcast_tensors", x) for x in input]
    return [memory.broadcast(x, broadcast_shapes("broadcast_tensors", *shapes)) for x in input]


@method
@accepts_loose_sizes(1)
def tile(x: Tensor, repeat_times: Ints, name: str | None = None) -> Tensor:
    """`x` repeated along each axis. Whichever of shape and counts is shorter gets leading ones."""
    shape, counts = shape_of("tile", x), integers("tile", "a count", repeat_times)
    if any(map(is_negative, counts)):
        raise invalid("tile", "counts that are not negative", list(counts))
    ndim = max(len(shape), len(counts))
    shape, counts = (1,) * (ndim - len(shape)) + shape, (1,) * (ndim - len(counts)) + counts
    spaced = views.reshaped(x, tuple(n for size in shape for n in (1, size)))
    pairs = list(zip(counts, shape, strict=True))
    repeated = memory.broadcast(spaced, tuple(n for pair in pairs for n in pair))
    return views.reshaped(repeated, tuple(count * size for count, size in pairs))


@method
def repeat_interleave(
    x: Tensor,
    repeats: Int,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each position along `axis`, or each element, repeated: equally, or by a count for each."""
    if axis is None:
        x, axis = views.reshaped(x, (math.prod(shape_of("repeat_interleave", x)),)), 0
    axis, size = axis_and_size("repeat_interleave", x, axis)
    counts = integers("repeat_interleave", "repeats", repeats)
    if len(counts) not in (1, size) or any(map(is_negative, counts)):
        raise invalid("repeat_interleave", f"1 or {size} counts from 0 up", list(counts))
    length = counts[0] * size if len(counts) == 1 else sum(counts)
    if output_size not in (None, -1, length):
        raise invalid("repeat_interleave", f"output_size to be {length}", output_size)
    if len(counts) == 1:
        steps = memory.count(length, 0, 1, dtypes.INT64)
        return index_select(x, steps // largest(counts[0], 1), axis)
    positions = [position for position, count in enumerate(counts) for _ in range(count)]
    return index_select(x, to_tensor(positions, dtypes.INT64), axis)


@method
def flip(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """A copy that runs backwards along the given axes."""
    ndim, given = len(shape_of("flip", x)), integers("flip", "the axis", axis)
    for position in axes_of("flip", given, ndim) if given else ():
        x = views.reversed_along(x, position)
    return memory.clone(x)


@method
def roll(x: Tensor, shifts: Ints, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """A copy rotated along the given axes, or as if it were flat."""
    shape, steps = shape_of("roll", x), integers("roll", "a shift", shifts)
    axes = () if axis is None else integers("roll", "the axis", axis)
    if not axes:
        return views.reshaped(roll(views.reshaped(x, (x.size,)), steps, 0), shape)
    if len(steps) != len(axes):
        raise invalid("roll", f"a shift for each of the axes {list(axes)}", list(steps))
    for step, given in zip(steps, axes, strict=True):
        position, size = axis_and_size("roll", x, given)
        wrapped = step % largest(size, 1)
        tail = narrowed(x, position, Span(size - wrapped, wrapped))
        x = joining.concat([tail, narrowed(x, position, Span(0, size - wrapped))], position)
    return x


attach("reverse", flip)
