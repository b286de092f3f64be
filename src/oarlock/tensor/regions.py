"""Reading and replacing evenly spaced regions of a tensor: slices, boxes and diagonals."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core import mutation
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import Step
from oarlock.foundation.dims import if_negative, is_negative
from oarlock.foundation.errors import failed_assertion, invalid, out_of_range, unmet_precondition
from oarlock.ops import memory, views
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import Span
from oarlock.tensor.arguments import (
    Int,
    Ints,
    axis_and_size,
    axis_of,
    dtype_of,
    integer,
    integers,
    shape_of,
)
from oarlock.tensor.binding import in_place_twin, method
from oarlock.tensor.copying import assign
from oarlock.tensor.gathering import strided_slice
from oarlock.tensor.manipulation import require_one_dtype
from oarlock.tensor.matrices import diag, diagonal
from oarlock.tensor.shaping import flatten, moveaxis

__all__ = [
    "block_diag",
    "crop",
    "diag_embed",
    "diagflat",
    "diagonal_scatter",
    "narrow",
    "select_scatter",
    "slice_scatter",
]


@method
def narrow(input: Tensor, dim: int, start: Int, length: int) -> Tensor:
    """A view of `length` positions along `dim`, from `start`."""
    shape = shape_of("narrow", input)
    if not shape:
        raise failed_assertion("narrow", "a tensor with at least one axis", "a 0-d tensor")
    if not -len(shape) <= dim < len(shape):
        raise out_of_range("narrow", f"an axis of shape {list(shape)}", dim)
    axis, size = axis_and_size("narrow", input, dim)
    given, length = integer("narrow", "start", start), integer("narrow", "length", length)
    first = if_negative(given, given + size, given)
    if is_negative(first) or is_negative(length) or exceeds("narrow", first + length, size):
        raise failed_assertion("narrow", f"a span within {size}", f"{length} from {given}")
    return views.narrowed(input, axis, Span(first, length))


def crop(
    x: Tensor, shape: Ints | None = None, offsets: Ints | None = None, name: str | None = None
) -> Tensor:
    """A copy of the box of `shape` that starts at `offsets`. A size of -1 takes the rest."""
    old = shape_of("crop", x)
    sizes = old if shape is None else integers("crop", "a size", shape)
    starts = (0,) * len(old) if offsets is None else integers("crop", "an offset", offsets)
    if not len(sizes) == len(starts) == len(old):
        raise invalid("crop", f"a size and an offset for each of {len(old)} axes", (sizes, starts))
    spans = []
    for limit, size, start in zip(old, sizes, starts, strict=True):
        length = limit - start if type(size) is int and size == -1 else size
        if is_negative(start) or is_negative(length) or exceeds("crop", start + length, limit):
            raise invalid("crop", f"a box within {list(old)}", f"{list(sizes)} at {list(starts)}")
        spans.append(Span(start, length))
    return memory.clone(views.select(x, tuple(spans)))


def _replaced(op: str, x: Tensor, region: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
    """A copy of `x` with `value` written into the view that `region` takes."""
    dtype, copy = dtype_of(op, x), memory.clone(x)
    mutation.write(op, region(copy), value if dtype_of(op, value) == dtype else value.cast(dtype))
    return copy


@method
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: str | None = None,
) -> Tensor:
    """`x` with `value` broadcast into what `strided_slice` would read."""
    return _replaced(
        "slice_scatter", x, lambda copy: strided_slice(copy, axes, starts, ends, strides), value
    )


@method
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """`x` with `values` at one position along `axis`."""
    op = "select_scatter"
    (axis, size), index = axis_and_size(op, x, axis), integer(op, "the index", index)
    slab = x._data.shape[:axis] + x._data.shape[axis + 1 :]
    if differ(op, shape_of(op, values), slab):
        raise unmet_precondition(op, f"values of shape {list(slab)}", list(values.shape))
    position = if_negative(index, index + size, index)
    return _replaced(op, x, lambda copy: views.narrowed(copy, axis, position), values)


@method
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """`x` with `y` in place of what `diagonal` would read."""
    op = "diagonal_scatter"

    def region(copy: Tensor) -> Tensor:
        view = diagonal(copy, offset, axis1, axis2)
        if differ(op, shape_of(op, y), view._data.shape):
            raise failed_assertion(op, f"a diagonal of shape {list(view.shape)}", list(y.shape))
        return view

    return _replaced(op, x, region, y)


@method
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """The same as `diagonal_scatter`."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


in_place_twin(fill_diagonal_tensor)


@method
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """A matrix with all the elements of `x` on a diagonal."""
    return diag(flatten(x), offset)


@method
@beside_inputs
def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices over the axes `dim1` and `dim2`, with the last axis of `input` on a diagonal."""
    op, x = "diag_embed", input if isinstance(input, Tensor) else assign(input)
    (_, length), offset = axis_and_size(op, x, -1), integer(op, "the offset", offset)
    axes = [axis_of(op, axis, x.ndim + 1) for axis in (dim1, dim2)]
    if axes[0] == axes[1]:
        raise invalid(op, "two different axes", f"{dim1} and {dim2}")
    side = length + abs(offset)
    matrices = views.embed(x, (*x._data.shape[:-1], side, side), (Step("diagonal", (offset,)),))
    if axes == [x.ndim - 1, x.ndim]:
        return matrices
    return memory.contiguous(moveaxis(matrices, (-2, -1), axes))


@method
@beside_inputs
def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """A matrix with the inputs along its diagonal. A vector counts as a row."""
    shapes = [(1, 1, *shape_of("block_diag", x))[-max(x.ndim, 2) :] for x in inputs]
    if not shapes or any(len(shape) > 2 for shape in shapes):
        raise invalid("block_diag", "tensors with at most two axes", [list(s) for s in shapes])
    require_one_dtype("block_diag", inputs)
    tops, lefts = (list(itertools.accumulate(s, initial=0)) for s in zip(*shapes, strict=True))
    matrix = memory.full((tops[-1], lefts[-1]), 0, inputs[0]._data.dtype)
    for block, (height, width), top, left in zip(inputs, shapes, tops, lefts, strict=False):
        region = views.select(matrix, (Span(top, height), Span(left, width)))
        mutation.write("block_diag", region, block)
    return matrix
