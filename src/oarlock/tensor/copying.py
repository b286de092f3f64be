"""Copying, converting and overwriting whole tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core import mutation
from oarlock.core.convert import to_array
from oarlock.core.graph import SymbolicShape
from oarlock.core.possible_views import note_possible_view
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import beside
from oarlock.core.views import detach, logical_strides, row_major_strides
from oarlock.foundation import dtypes
from oarlock.foundation.assumptions import assuming_distinct
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, unmet_precondition, wrong_type
from oarlock.ops import memory
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import (
    Number,
    as_dtype,
    dtype_of,
    dtype_or,
    scalar,
    shape_of,
)
from oarlock.tensor.assembly import assembled
from oarlock.tensor.binding import attach, method
from oarlock.tensor.devices import Device, Place, moved_to

__all__ = ["assign", "cast", "cast_", "clone", "increment"]

_DEVICE_KINDS = ("cpu", "gpu", "cuda", "xpu")


@method
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype."""
    return memory.cast(x, dtypes.numpy_dtype(dtype, "cast"))


@method
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    """`cast`, or this tensor itself if it has that dtype."""
    return as_dtype(self, dtypes.numpy_dtype(dtype, "astype"))


@method
def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Give `x` another dtype. Its earlier views keep the old memory."""
    return mutation.become_view("cast_", astype, x, dtype)


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """`astype` with the dtype of `other`."""
    return as_dtype(self, dtype_of("type_as", other))


def _attach_conversion(name: str, dtype: NumpyDType) -> None:
    def convert(self: Tensor) -> Tensor:
        return as_dtype(self, dtype)

    convert.__name__ = convert.__qualname__ = name
    convert.__doc__ = f'`astype("{dtype.name}")`.'
    attach(name, convert)


for _name, _dtype in {
    **{dtype.name: dtype for dtype in dtypes.ANY},
    "byte": dtypes.UINT8,
    "char": dtypes.INT8,
    "short": dtypes.INT16,
    "int": dtypes.INT32,
    "long": dtypes.INT64,
    "half": dtypes.FLOAT16,
    "float": dtypes.FLOAT32,
    "double": dtypes.FLOAT64,
    "cfloat": dtypes.COMPLEX64,
    "cdouble": dtypes.COMPLEX128,
}.items():
    _attach_conversion(_name, _dtype)


@method
def to(
    self: Tensor,
    *targets: Any,
    device: Device = None,
    dtype: DTypeLike | None = None,
    other: Tensor | None = None,
    blocking: bool | None = None,
    non_blocking: bool | None = None,
    copy: bool = False,
) -> Tensor:
    """This tensor on a device, in a dtype, or like another tensor. See `cuda` for `blocking`."""
    for target in (*targets, other):
        if isinstance(target, Tensor):
            device, dtype = target.place, target.dtype
        elif isinstance(target, Place) or str(target).lower().startswith(_DEVICE_KINDS):
            device = target
        elif isinstance(target, bool):
            blocking = target
        elif target is not None:
            dtype = target
    chosen = dtype_or("to", dtype, self._data.dtype)
    waits = blocking is not False and not non_blocking
    moved = self if device is None else moved_to("to", self, device, blocking=waits)
    return memory.cast(moved, chosen) if copy and moved is self else as_dtype(moved, chosen)


@method
def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy through which gradients flow."""
    return memory.clone(x)


@method
def is_contiguous(self: Tensor) -> bool:
    """Whether this tensor is row-major, as a fresh one counts as being."""
    return _is_row_major(self._data.shape, logical_strides(self))


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    axes = zip(shape, strides, row_major_strides(shape), strict=True)
    return all(stride == dense or size == 1 for size, stride, dense in axes) or 0 in shape


@method
def contiguous(self: Tensor) -> Tensor:
    """This tensor if it is row-major, and otherwise a copy that is."""
    shape, strides = self._data.shape, logical_strides(self)
    if type(shape) is not SymbolicShape:
        return self if _is_row_major(shape, strides) else memory.contiguous(self)
    if assuming_distinct(_is_row_major, shape, strides):
        return self
    copy = memory.contiguous(self)
    note_possible_view("contiguous", self, copy, lambda: _is_row_major(shape, strides))
    return copy


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of a Tensor, an array, a list or a number. `output`, if given, becomes that copy."""
    if isinstance(x, Tensor):
        copy = memory.clone(x)
    else:
        copy = assembled("assign", [x] if np.isscalar(x) else x, keep_precision=True)
        if output is None:
            copy = moved_to("assign", copy, None)
    return copy if output is None else _replace("assign", output, copy)


@method
def copy_(self: Tensor, other: Tensor, blocking: bool = True) -> Tensor:
    """Take on the shape and the values of `other`, at once. No gradient flows to `other`."""
    if dtype_of("copy_", other) != self._data.dtype:
        raise wrong_type("copy_", f"a tensor of dtype {self._data.dtype}", other._data.dtype)
    return _replace("copy_", self, detach(other))


def _replace(op: str, target: Tensor, value: Tensor) -> Tensor:
    """Write with gradients, but let a leaf be given new values, as initialisers do."""
    shape, dtype = value._data.shape, value._data.dtype
    is_alike = (shape_of(op, target), target._data.dtype) == (shape, dtype)
    value = beside(op, value, target)
    if not is_alike:
        with devices.using(devices.device_of(target._data)):
            adopt_memory(op, target, memory.zeros(shape, dtype))
    is_trainable_leaf = target.is_leaf and not target.stop_gradient
    (mutation.overwrite if is_trainable_leaf else mutation.write)(op, target, value)
    return target


@method
def set_value(self: Tensor, value: Any) -> None:
    """Overwrite the data with an array or Tensor of the same shape and dtype, outside the graph."""
    if isinstance(value, np.ndarray | np.generic):
        value = wrap(to_array("set_value", value))
    if not isinstance(value, Tensor):
        raise wrong_type("set_value", "a Tensor or a NumPy array", type(value).__name__)
    mine, given = self._data, value._data
    if (given.shape, given.dtype) != (mine.shape, mine.dtype):
        # An AssertionError, as in Paddle.
        raise AssertionError(
            f"set_value: needs a value like {mine.dtype}{list(mine.shape)} for {self.name}, "
            f"got {given.dtype}{list(given.shape)}"
        )
    mutation.overwrite("set_value", self, value)


@method
def fill_(x: Tensor, value: Number) -> Tensor:
    """Set every element to `value`."""
    mutation.write("fill_", x, scalar("fill_", "the value", value, x._data.dtype))
    return x


@method
def zero_(x: Tensor) -> Tensor:
    """Set every element to zero."""
    return fill_(x, 0)


@method
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to the only element of `x`, in place and outside the graph."""
    if differ("increment", (math.prod(shape_of("increment", x)),), (1,)):
        raise invalid("increment", "a tensor with one element", f"shape {list(x.shape)}")
    step = scalar("increment", "the value", value, x._data.dtype)
    mutation.overwrite("increment", x, detach(x) + step)
    return x


@method
def apply(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`func` of a copy of this tensor, which must need no gradient."""
    if not self.stop_gradient:
        raise unmet_precondition("apply", "a tensor with stop_gradient=True", "one without")
    return func(memory.clone(self))


@method
def apply_(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`apply`, written into this tensor."""
    return assign(apply(self, func), self)
