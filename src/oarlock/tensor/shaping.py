"""A tensor's shape, and views of it in another."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Shape, same
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.ops import memory, shape_rules, views
from oarlock.tensor.arguments import (
    Ints,
    accepts_loose_sizes,
    axes_of,
    axis_of,
    integers,
    shape_of,
)
from oarlock.tensor.binding import attach, in_place_twin, method
from oarlock.tensor.strides import reinterpreted

__all__ = [
    "broadcast_shape",
    "broadcast_shapes",
    "flatten",
    "flatten_",
    "is_empty",
    "moveaxis",
    "numel",
    "permute",
    "rank",
    "ravel",
    "reshape",
    "reshape_",
    "shape",
    "squeeze",
    "squeeze_",
    "swapaxes",
    "swapdims",
    "t",
    "t_",
    "transpose",
    "transpose_",
    "unflatten",
    "unsqueeze",
    "unsqueeze_",
    "view",
    "view_as",
]


@beside_inputs
def shape(input: Tensor) -> Tensor:
    """The size of each axis, as an int64 tensor."""
    sizes = tuple(shape_of("shape", input))
    return memory.listed(sizes, (len(sizes),), dtypes.INT64)


@method
@beside_inputs
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a 0-d tensor."""
    return memory.full((), math.prod(shape_of("numel", x)), dtypes.INT64)


@method
@beside_inputs
def rank(input: Tensor) -> Tensor:
    """The number of axes, as a 0-d tensor."""
    return memory.full((), len(shape_of("rank", input)), dtypes.INT32)


@method
def broadcast_shape(x_shape: Ints, y_shape: Ints) -> list[int]:
    """The shape that two shapes broadcast to."""
    return broadcast_shapes(x_shape, y_shape)


@method
def broadcast_shapes(*shapes: Ints) -> list[int]:
    """The shape that any number of shapes broadcast to."""
    given = (integers("broadcast_shape", "a size", shape) for shape in shapes)
    return list(shape_rules.broadcast_shapes("broadcast_shape", (), *given))


@method
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` has no elements, as a 0-d tensor."""
    return numel(x) == 0


@method
def is_same_shape(self: Tensor, y: Tensor, /) -> bool:
    """Whether `y` has this tensor's shape."""
    return self.shape == shape_of("is_same_shape", y)


@method
@accepts_loose_sizes(1)
def reshape(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """`x` in another shape, as a view if possible. 0 keeps a size, and one -1 takes the rest."""
    return views.reshaped(
        x, _resolved(shape_of("reshape", x), integers("reshape", "a size", shape))
    )


def _resolved(old: Shape, wanted: Shape) -> Shape:
    """`wanted` with its 0s and its -1 worked out. Symbolic sizes are taken as they are."""
    sizes, unknown, is_empty = list(wanted), [], _count_zeros(old) > 0
    for axis, size in enumerate(wanted):
        if type(size) is not int:
            continue
        if size == -1:
            unknown.append(axis)
        elif size == 0 and not is_empty:
            if axis >= len(old):
                raise invalid("reshape", f"each 0 to stand for an axis of {list(old)}", sizes)
            sizes[axis] = old[axis]
    if not unknown:
        return tuple(sizes)
    present, others = list(old), sizes[: unknown[0]] + sizes[unknown[0] + 1 :]
    if is_empty and _count_zeros(wanted) == _count_zeros(old):
        # The zeros cancel, so that an empty batch reshapes like any other.
        present, others = _without_zeros(present), _without_zeros(others)
    total, known = math.prod(present), math.prod(others)
    if isinstance(known, Dim):
        total, known = _cancelled(present, others)
    leaves_over = type(known) is int and (known <= 0 or (type(total) is int and total % known))
    if len(unknown) > 1 or leaves_over:
        raise invalid("reshape", f"a shape for the elements of {list(old)}", list(wanted))
    sizes[unknown[0]] = total // known
    return tuple(sizes)


def _cancelled(old: Sequence[int], new: Sequence[int]) -> tuple[int, int]:
    """The products of two shapes, without the symbolic sizes that both have, which may be 0."""
    left, right = list(old), []
    for size in new:
        twins = [axis for axis, other in enumerate(left) if same(size, other)]
        if isinstance(size, Dim) and twins:
            del left[twins[0]]
        else:
            right.append(size)
    return math.prod(left), math.prod(right)


def _without_zeros(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if type(size) is not int or size]


def _count_zeros(shape: Shape) -> int:
    return len([size for size in shape if type(size) is int and not size])


@method
@accepts_loose_sizes(1)
def view(x: Tensor, shape_or_dtype: Ints | DTypeLike, name: str | None = None) -> Tensor:
    """`reshape`, or a view of the same bytes as another dtype, which has no gradient."""
    if isinstance(shape_or_dtype, str | dtypes.DType | np.dtype | type):
        return reinterpreted(x, dtypes.numpy_dtype(shape_or_dtype, "view"))
    return reshape(x, shape_or_dtype)


@method
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """`x` in the shape of `other`."""
    return views.reshaped(x, shape_of("view_as", other))


@method
def ravel(input: Tensor) -> Tensor:
    """`input` as a vector."""
    return flatten(input)


@method
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis`, both included, merged into one."""
    old = shape_of("flatten", x)
    start, last = axis_of("flatten", start_axis, len(old)), axis_of("flatten", stop_axis, len(old))
    if start > last:
        raise invalid("flatten", "start_axis not to come after stop_axis", f"{start} and {last}")
    return views.reshaped(x, (*old[:start], math.prod(old[start : last + 1]), *old[last + 1 :]))


@method
def unflatten(x: Tensor, axis: int, shape: Ints, name: str | None = None) -> Tensor:
    """`x` with `axis` split into several, of which one may have the size -1."""
    old = shape_of("unflatten", x)
    axis = axis_of("unflatten", axis, len(old))
    sizes = _resolved(old[axis : axis + 1], integers("unflatten", "a size", shape))
    return views.reshaped(x, (*old[:axis], *sizes, *old[axis + 1 :]))


@method
def squeeze(x: Tensor, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """A view without those of the given axes, or of all axes, that have size 1."""
    old = shape_of("squeeze", x)
    if type(axis) is int and 0 <= axis < len(old) and old[axis] == 1:  # The usual call.
        return views.reshaped(x, (*old[:axis], *old[axis + 1 :]))
    axes = axes_of("squeeze", axis, len(old))
    return views.reshaped(x, tuple(n for i, n in enumerate(old) if i not in axes or n != 1))


@method
def unsqueeze(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """A view with an axis of size 1 inserted at each position in turn."""
    old = shape_of("unsqueeze", x)
    if type(axis) is int and 0 <= axis <= len(old):  # The usual call.
        return views.reshaped(x, (*old[:axis], 1, *old[axis:]))
    sizes = list(old)
    for position in integers("unsqueeze", "the axis", axis):
        sizes.insert(axis_of("unsqueeze", position, len(sizes) + 1), 1)
    return views.reshaped(x, tuple(sizes))


@method
def transpose(x: Tensor, perm: Ints, name: str | int | None = None) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`. `transpose(x, i, j)` swaps two axes."""
    ndim = len(shape_of("transpose", x))
    if isinstance(perm, int) and isinstance(name, int):
        order = list(range(ndim or 1))
        first, second = axis_of("transpose", perm, ndim), axis_of("transpose", name, ndim)
        order[first], order[second] = second, first
        return views.transpose(x, tuple(order[:ndim]))
    axes = integers("transpose", "an axis", perm)
    return views.transpose(x, tuple([axis_of("transpose", axis, ndim) for axis in axes]))


@method
@accepts_loose_sizes(1)
def permute(input: Tensor, dims: Ints) -> Tensor:
    """`transpose` with a permutation."""
    return transpose(input, dims)


@method
def moveaxis(x: Tensor, source: Ints, destination: Ints, name: str | None = None) -> Tensor:
    """A view with the `source` axes at `destination`, and the others in their order."""
    ndim = len(shape_of("moveaxis", x))
    sources, targets = (
        [axis_of("moveaxis", axis, ndim) for axis in integers("moveaxis", "an axis", axes)]
        for axes in (source, destination)
    )
    if not len(sources) == len(set(sources)) == len(set(targets)) == len(targets):
        raise invalid("moveaxis", "as many distinct sources as destinations", (sources, targets))
    order = [axis for axis in range(ndim) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return views.transpose(x, tuple(order))


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a 0-d tensor stays as it is."""
    if len(shape_of("t", input)) > 2:
        raise invalid("t", "a tensor with at most 2 dimensions", list(input.shape))
    return _reversed_axes(input)


def _reversed_axes(self: Tensor) -> Tensor:
    """A view with the axes in reverse order."""
    return views.transpose(self, tuple(reversed(range(self.ndim))))


def _transposed_matrices(self: Tensor) -> Tensor:
    """A view with the last two axes swapped."""
    return transpose(self, -2, -1)


def _dimensions(self: Tensor) -> int:
    """The number of axes."""
    return self.ndim


reshape_ = in_place_twin(reshape, of_view=True)
flatten_ = in_place_twin(flatten, of_view=True)
squeeze_ = in_place_twin(squeeze, of_view=True)
unsqueeze_ = in_place_twin(unsqueeze, of_view=True)
t_ = in_place_twin(t, of_view=True)
transpose_ = in_place_twin(transpose, of_view=True)

swapaxes = swapdims = transpose
attach("swapaxes", transpose)
attach("swapdims", transpose)
attach("T", property(_reversed_axes))
attach("mT", property(_transposed_matrices))
attach("dim", _dimensions)
attach("ndimension", _dimensions)
