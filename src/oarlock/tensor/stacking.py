"""NumPy's families of joins and splits, which name the axis by its role."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import Shape, is_negative
from oarlock.foundation.errors import invalid
from oarlock.ops import views
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import Ints, axis_and_size, integer, integers, is_listing, shape_of
from oarlock.tensor.binding import method
from oarlock.tensor.creation import to_tensor
from oarlock.tensor.indexing import span_of
from oarlock.tensor.manipulation import concat, split

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "column_stack",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "row_stack",
    "tensor_split",
    "vsplit",
    "vstack",
]


def _padded(items: Sequence[Any], ndim: int, pad: Callable[[Shape], Shape]) -> list[Tensor]:
    """The items as tensors. Those with fewer than `ndim` axes get the shape that `pad` gives."""
    tensors = [item if isinstance(item, Tensor) else to_tensor(item) for item in items]
    return [x if x.ndim >= ndim else views.reshaped(x, pad(x._data.shape)) for x in tensors]


def _vectors(items: Sequence[Any]) -> list[Tensor]:
    return _padded(items, 1, lambda shape: (1,))


def _rows(items: Sequence[Any]) -> list[Tensor]:
    return _padded(items, 2, lambda shape: (1, 1, *shape)[-2:])


def _planes(items: Sequence[Any]) -> list[Tensor]:
    return _padded(items, 3, lambda shape: (1, 1, *shape, 1)[-3:])


def _each(convert: Callable[[Sequence[Any]], list[Tensor]], inputs: Sequence[Any]) -> Any:
    # A lone list is several inputs if it holds a Tensor, and otherwise the data of one.
    is_list = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
    if is_list and any(isinstance(item, Tensor) for item in inputs[0]):
        inputs = inputs[0]
    results = convert(inputs)
    return results[0] if len(results) == 1 else results


@method
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least one axis. Several inputs give a list."""
    return _each(_vectors, inputs)


@method
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least two axes: a vector becomes a row. Several give a list."""
    return _each(_rows, inputs)


@method
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least three axes: [n] becomes [1, n, 1], and [m, n] becomes [m, n, 1]."""
    return _each(_planes, inputs)


@beside_inputs
def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along their second axis, or vectors end to end."""
    parts = _vectors(x)
    return concat(parts, 0 if parts and parts[0].ndim == 1 else 1)


@beside_inputs
def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along their first axis, with vectors as rows."""
    return concat(_rows(x), 0)


row_stack = vstack


@beside_inputs
def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along their third axis, after `atleast_3d`."""
    return concat(_planes(x), 2)


@beside_inputs
def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The tensors joined along their second axis, with vectors as columns."""
    return concat(_padded(x, 2, lambda shape: (*shape, 1, 1)[:2]), 1)


@method
def tensor_split(
    x: Tensor, num_or_indices: Ints, axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of a number of nearly equal parts, or views of the parts between listed positions."""
    op = "tensor_split"
    axis, size = axis_and_size(op, x, axis)
    if is_listing(num_or_indices):
        bounds = itertools.pairwise([0, *integers(op, "a position", num_or_indices), None])
        spans = [span_of(slice(start, stop), size) for start, stop in bounds]
        return [views.narrowed(x, axis, span) for span in spans if span is not None]
    parts = int(integer(op, "the number of parts", num_or_indices))
    if parts <= 0:
        raise invalid(op, "a positive number of parts", parts)
    return split(x, [(size + later) // parts for later in reversed(range(parts))], axis)


def _split_along(op: str, x: Tensor, num_or_indices: Ints, axis: int, ndim: int) -> list[Tensor]:
    if len(shape_of(op, x)) < ndim:
        raise invalid(op, f"a tensor with at least {ndim} dimensions", list(x.shape))
    return tensor_split(x, num_or_indices, min(axis, x.ndim - 1))


@method
def hsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the second axis, or along a vector."""
    return _split_along("hsplit", x, num_or_indices, axis=1, ndim=1)


@method
def vsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the first axis."""
    return _split_along("vsplit", x, num_or_indices, axis=0, ndim=2)


@method
def dsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the third axis."""
    return _split_along("dsplit", x, num_or_indices, axis=2, ndim=3)


@method
def split_with_sizes(self: Tensor, split_sizes: Ints, dim: int = 0) -> list[Tensor]:
    """Views of consecutive parts of the given sizes."""
    op = "split_with_sizes"
    (axis, size), lengths = axis_and_size(op, self, dim), integers(op, "a size", split_sizes)
    if any(map(is_negative, lengths)) or differ(op, (sum(lengths),), (size,)):
        raise invalid(op, f"sizes that add up to {size}", list(lengths))
    starts = itertools.accumulate(lengths, initial=0)
    spans = map(views.Span, starts, lengths)
    return [views.narrowed(self, axis, span) for span in spans]
