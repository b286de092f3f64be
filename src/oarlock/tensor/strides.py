"""A tensor's place in its memory, and views that are described in those terms.

The memory counts as row-major, as it is in Paddle, whatever order it really has.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.backends.shared.arrays import restrided
from oarlock.core.known_values import require_eager
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import (
    Alias,
    alias_of,
    base_of,
    detach,
    follow,
    join,
    logical_strides,
    path_to,
    row_major_strides,
)
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import invalid, out_of_range, unsupported
from oarlock.ops import joining, memory, strided_views, views
from oarlock.ops.shape_rules import require_sizes
from oarlock.tensor.arguments import Ints, axis_of, dtype_of, integer, integers, shape_of
from oarlock.tensor.binding import attach, method

__all__ = ["as_strided", "unfold"]


@method
def stride(self: Tensor, dim: int | None = None, /) -> Any:
    """How many elements apart neighbours are along each axis, or along one."""
    strides = list(logical_strides(self))
    if dim is not None and not -len(strides) <= dim < len(strides):
        raise out_of_range("stride", f"an axis of shape {list(self.shape)}", dim)
    return strides if dim is None else strides[dim]


@method
def get_strides(self: Tensor, /) -> list[int]:
    """How many elements apart neighbours are along each axis."""
    return list(logical_strides(self))


def _offset(self: Tensor) -> int:
    """How many bytes of this tensor's memory come before its first element."""
    require_eager("offset")
    root = alias_of(self).family.root
    strides = tuple(step * root.itemsize for step in row_major_strides(root.shape))
    # Views of this array only do arithmetic on its address.
    phantom = restrided(np.empty(1, root.dtype), root.shape, strides)
    return int(follow(path_to(self), phantom).ctypes.data - phantom.ctypes.data)


def _whole_memory(op: str, x: Tensor) -> Tensor:
    """All the memory that `x` is a view of, as a vector, through which gradients flow."""
    require_eager(op)
    dtype, whole = dtype_of(op, x), base_of(x)
    alias = alias_of(whole)
    if alias.route is not None:
        if whole._edge is not None or alias.family.root.dtype != dtype:
            raise unsupported(op, "a view that was detached and given a gradient, or a dtype,")
        whole = wrap(alias.family.root)
        join(whole, Alias(alias.family, None, None, True), x)
    return views.reshape(whole, (math.prod(whole._data.shape),))


@method
def as_strided(
    x: Tensor, shape: Ints, stride: Ints, offset: int = 0, name: str | None = None
) -> Tensor:
    """A view of the memory of `x`. `offset` counts bytes from the memory's start, not from `x`."""
    op = "as_strided"
    start, spare = divmod(integer(op, "the offset", offset), dtype_of(op, x).itemsize)
    if spare:
        raise invalid(op, f"an offset in bytes that is a whole number of {x._data.dtype}", offset)
    sizes, strides = integers(op, "a size", shape), integers(op, "a stride", stride)
    return strided_views.strided(_whole_memory(op, x), sizes, strides, start)


@method
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of windows `step` apart along `axis`. A new last axis runs through each window."""
    size, step = integer("unfold", "the size", size), integer("unfold", "the step", step)
    axis = axis_of("unfold", axis, len(shape_of("unfold", x)))
    if not x.ndim:
        return unfold(views.reshaped(x, (1,)), 0, size, step)[0]
    return strided_views.windows(x.moveaxis(axis, -1), size, step).moveaxis(-2, axis)


def reinterpreted(x: Tensor, dtype: NumpyDType) -> Tensor:
    """A view of the same bytes as `dtype`, outside the graph."""
    old = dtype_of("view", x)
    if old == dtype:
        return x
    require_eager("view as another dtype")
    if old.itemsize != dtype.itemsize and x.ndim and 0 not in x.shape:
        *outer, last = logical_strides(x)
        starts = [_offset(x), *(stride * old.itemsize for stride in outer)]
        if last != 1 or any(start % dtype.itemsize for start in starts):
            needs = f"rows that are dense, and aligned for {dtype}"
            raise invalid("view", needs, f"strides {x.stride()} and offset {starts[0]}")
    if dtype.kind == "b":
        raise unsupported("view", "reading other bytes as bool, which holds only 0 and 1,")
    return strided_views.reinterpret(detach(x), dtype, old.itemsize)


@method
@beside_inputs
def set_(
    x: Tensor,
    source: Tensor | None = None,
    shape: Ints | None = None,
    stride: Ints | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Tensor:
    """Make `x` an `as_strided` view of `source`, outside the graph. With no source, empty it."""
    if not x.stop_gradient:
        raise invalid("set_", "a tensor with stop_gradient=True", "one that needs a gradient")
    if source is None:
        source = memory.full((0,), 0, x._data.dtype)
    if dtype_of("set_", source) != x._data.dtype:
        raise invalid("set_", f"a source of dtype {x._data.dtype}", source._data.dtype)
    if shape is None and stride is None and not offset:
        view = source
    else:
        sizes = source._data.shape if shape is None else integers("set_", "a size", shape)
        usual = logical_strides(source) if shape is None else row_major_strides(sizes)
        view = as_strided(detach(source), sizes, usual if stride is None else stride, offset)
    adopt_memory("set_", x, view)
    return x


@method
def _is_shared_buffer_with(self: Tensor, other: Tensor, /) -> bool:
    """Whether both lie in one allocation, even if they have no element in common."""
    dtype_of("_is_shared_buffer_with", other)
    return alias_of(self).family is alias_of(other).family


@method
@beside_inputs
def resize_(x: Tensor, shape: Ints, fill_zero: bool = False, name: str | None = None) -> Tensor:
    """Give `x` any shape, keeping its leading elements. New ones are always zero."""
    sizes, flat = integers("resize_", "a size", shape), detach(x).flatten()
    require_sizes("resize_", sizes)
    if (missing := math.prod(sizes) - flat.shape[0]) > 0:
        flat = joining.concat([flat, memory.zeros((missing,), x._data.dtype)], 0)
    return set_(x, views.reshaped(flat[: math.prod(sizes)], sizes))


attach("offset", property(_offset))
attach("strides", property(get_strides))
