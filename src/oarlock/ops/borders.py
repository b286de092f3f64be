"""Padding a tensor with its own elements. The op and its adjoint are each other's gradient."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock.backends.cpu import copies
from oarlock.backends.shared.borders import Style as Style
from oarlock.backends.shared.borders import copied_positions
from oarlock.backends.shared.precision import widening_halves
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape, same
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_sizes, shared_dtype


def _padded_shape(shape: Shape, before: Shape, after: Shape, style: Style) -> Shape:
    if not len(shape) == len(before) == len(after):
        raise invalid("pad", f"amounts for each of {len(shape)} axes", [before, after])
    require_sizes("pad", (*shape, *before, *after))
    for size, *sides in zip(shape, before, after, strict=True):
        for side in sides:
            if not same(side, 0) and side > 0 and size <= (side if style == "reflect" else 0):
                needs = (
                    "amounts smaller than the axis"
                    if style == "reflect"
                    else "an axis with elements"
                )
                raise invalid("pad", f"{needs} in mode {style!r}", f"{sides} for a size of {size}")
    return tuple(map(sum, zip(before, shape, after, strict=True)))


def _interior(shape: Shape, before: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(before, shape, strict=True))


def _borders(
    padded: Array, shape: Shape, before: Shape, style: Style
) -> Iterator[tuple[Array, Array, Array]]:
    """For each padded axis: a view with it first, its border's positions, and those they copy."""
    for axis, (size, start) in enumerate(zip(shape, before, strict=True)):
        if padded.shape[axis] == size:
            continue
        offsets = np.r_[-start:0, size : padded.shape[axis] - start]
        sources = copied_positions(offsets, size, style)
        yield padded.swapaxes(0, axis), offsets + start, sources + start


def _add_kernel(x: Array, before: Shape, after: Shape, style: Style) -> Array:
    padded = np.empty_like(x, shape=_padded_shape(x.shape, before, after, style))
    padded[_interior(x.shape, before)] = x
    # Each axis copies whole slices, so the later ones put the corners right.
    for view, positions, sources in _borders(padded, x.shape, before, style):
        view[positions] = view[sources]
    return padded


@primitive(
    infer=lambda x, before, after, style: TensorType(
        _padded_shape(x.shape, before, after, style), x.dtype
    ),
    kernel=_add_kernel,
    grads={"x": lambda grad, before, after, style: fold_borders(grad, before, after, style)},
)
def add_borders(x: Tensor, before: Shape, after: Shape, style: Style) -> Tensor:
    """`x` extended at both ends of each axis, by mirroring, repeating its edge, or wrapping."""


def _infer_fold_borders(x: Typed, before: Shape, after: Shape, style: Style) -> TensorType:
    shape = tuple(size - a - b for size, a, b in zip(x.shape, before, after, strict=True))
    _padded_shape(shape, before, after, style)
    return TensorType(shape, shared_dtype("fold_borders", dtypes.FLOATING | dtypes.COMPLEX, x))


@widening_halves
def _fold_kernel(x: Array, before: Shape, after: Shape, style: Style) -> Array:
    shape, padded = _infer_fold_borders(x, before, after, style).shape, x.copy("K")
    for view, positions, sources in _borders(padded, shape, before, style):
        # One slice at a time, since several may have the same source.
        for position, source in zip(positions, sources, strict=True):
            view[source] += view[position]
    return copies.clone(padded[_interior(shape, before)])


@primitive(
    infer=_infer_fold_borders,
    kernel=_fold_kernel,
    grads={"x": lambda grad, before, after, style: add_borders(grad, before, after, style)},
)
def fold_borders(x: Tensor, before: Shape, after: Shape, style: Style) -> Tensor:
    """`x` without its borders, each of whose elements is added to the one that it would copy."""
