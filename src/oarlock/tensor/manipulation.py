"""Joining, splitting, repeating and reordering."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.autocast import current_policy
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative, largest, same
from oarlock.foundation.errors import invalid
from oarlock.ops import gather, joining, memory, views
from oarlock.ops.shape_rules import broadcast_shapes, require_broadcasts_to
from oarlock.ops.size_checks import check_early, differ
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
    is_listing,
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
    "concatenate",
    "expand",
    "expand_as",
    "flip",
    "repeat_interleave",
    "reverse",
    "roll",
    "rot90",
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


def require_one_dtype(op: str, tensors: Sequence[Tensor]) -> None:
    # A ValueError, as in Paddle.
    if len(found := frozenset([dtype_of(op, part) for part in tensors])) > 1:
        if current_policy() is not None and found <= dtypes.HALF | {dtypes.FLOAT32}:
            return  # Under auto_cast the op widens them.
        raise invalid(op, "tensors of one dtype", dtypes.describe(found))


@method
def concat(
    x: Sequence[Tensor], axis: Int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The tensors one after another along `axis`."""
    position = axis_of("concat", axis, len(_first_shape("concat", x)))
    require_one_dtype("concat", x)
    return delivered("concat", joining.concat(tuple(x), position), out)


cat = concatenate = concat


@method
def stack(
    x: Sequence[Tensor], axis: Int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    shape = _first_shape("stack", x)
    position = axis_of("stack", axis, len(shape) + 1)
    for part in x:
        if differ("stack", shape_of("stack", part), shape):
            raise invalid("stack", "tensors of one shape", f"{list(shape)} and {list(part.shape)}")
    require_one_dtype("stack", x)
    slabs = [views.reshaped(part, (*shape[:position], 1, *shape[position:])) for part in x]
    return delivered("stack", joining.concat(slabs, position), out)


@method
def split(x: Tensor, num_or_sections: Ints, axis: Int = 0, name: str | None = None) -> list[Tensor]:
    """Copies of a number of equal parts, or of parts of given sizes, of which one may be -1."""
    axis, size = axis_and_size("split", x, axis)
    sections = list(integers("split", "the sections", num_or_sections))
    if not is_listing(num_or_sections):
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


@method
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
@accepts_loose_sizes(1)
def repeat(input: Tensor, repeats: Ints) -> Tensor:
    """The same as `tile`."""
    return tile(input, repeats)


@method
@beside_inputs
def repeat_interleave(
    x: Tensor,
    repeats: Int,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each position along `axis`, or each element, repeated: equally, or by a count for each."""
    op = "repeat_interleave"
    if axis is None:
        x, axis = views.reshaped(x, (math.prod(shape_of(op, x)),)), 0
    axis, size = axis_and_size(op, x, axis)
    positions = _repeated_positions(repeats, size)
    wanted = -1 if output_size is None else integer(op, "output_size", output_size)
    if not same(wanted, -1) and differ(op, positions._data.shape, (wanted,)):
        raise invalid(op, f"output_size to be {positions.shape[0]}", wanted)
    return index_select(x, positions, axis)


def _repeated_positions(repeats: Ints, size: int) -> Tensor:
    op = "repeat_interleave"
    if is_listing(repeats) and not isinstance(repeats, Tensor):
        repeats = to_tensor(integers(op, "repeats", repeats), dtypes.INT64)
    if isinstance(repeats, Tensor):
        check_early(require_broadcasts_to, op, "counts", repeats._data.shape, (size,))
        return gather.repeat_positions(memory.broadcast(repeats, (size,)))
    count = integer(op, "repeats", repeats)
    if is_negative(count):
        raise invalid(op, "a count that is not negative", count)
    divisor: int = largest(count, 1)
    return memory.count(count * size, 0, 1, dtypes.INT64) // divisor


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


@method
def rot90(
    x: Tensor,
    k: int = 1,
    axes: Ints = [0, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """`x` turned by `k` quarter turns, from the first of two axes towards the second."""
    ndim = len(shape_of("rot90", x))
    plane = [axis_of("rot90", axis, ndim) for axis in integers("rot90", "an axis", axes)]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise invalid("rot90", "two different axes", plane)
    turns = integer("rot90", "k", k) % 4
    if turns % 2:
        return flip(x.moveaxis(plane, plane[::-1]), plane[0 if turns == 1 else 1])
    return flip(x, plane) if turns else x


reverse = flip
attach("reverse", flip)
