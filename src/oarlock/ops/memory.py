"""Ops that make, copy, convert or repeat data."""

from __future__ import annotations

import math

import numpy as np

from oarlock.backends.cpu import copies
from oarlock.backends.cpu.elementwise import map_kernel, update_kernel
from oarlock.core.declare import primitive
from oarlock.core.op import ComplexGrads, Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import (
    require_broadcasts_to,
    require_shape,
    require_sizes,
    shared_dtype,
)


def _same_type(x: Typed) -> TensorType:
    return TensorType(x.shape, x.dtype)


@primitive(
    infer=_same_type,
    kernel=copies.clone,
    grads={"x": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x: x,
    only_moves=True,
)
def clone(x: Tensor) -> Tensor:
    """A copy that keeps the order of the data in memory."""


@primitive(
    infer=_same_type,
    kernel=copies.row_major_copy,
    grads={"x": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x: x,
    only_moves=True,
)
def contiguous(x: Tensor) -> Tensor:
    """A copy in row-major memory."""


_choose_kernel = map_kernel(np.where)


def _cast_kernel(x: Array, dtype: NumpyDType) -> Array:
    if x.size >= copies.LARGE and (x.dtype, dtype) == (dtypes.BOOL, dtypes.FLOAT32):
        return _choose_kernel(x, np.ones((), dtype), np.zeros((), dtype))
    drops_imaginary_part = x.dtype in dtypes.COMPLEX and dtype in dtypes.REAL
    return (x.real if drops_imaginary_part else x).astype(dtype)


@primitive(
    infer=lambda x, dtype: TensorType(x.shape, dtype),
    kernel=_cast_kernel,
    grads={"x": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x: x,
    only_moves=True,
)
def cast(x: Tensor, dtype: NumpyDType) -> Tensor:
    """A copy in another dtype."""


def _infer_broadcast(x: Typed, shape: Shape) -> TensorType:
    require_sizes("broadcast", shape)
    require_broadcasts_to("broadcast", "a tensor", x.shape, shape)
    return TensorType(shape, x.dtype)


@primitive(
    infer=_infer_broadcast,
    # The repeats take no memory until something writes to them.
    kernel=lambda x, shape: np.broadcast_to(copies.clone(x), shape),
    grads={"x": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x: x,
    only_moves=True,
)
def broadcast(x: Tensor, shape: Shape) -> Tensor:
    """A copy of `x`, repeated to fill `shape`."""


def _infer_full(shape: Shape, value: complex, dtype: NumpyDType) -> TensorType:
    require_sizes("full", shape)
    return TensorType(shape, dtype)


def _full_kernel(shape: Shape, value: complex, dtype: NumpyDType) -> Array:
    try:
        return copies.full(shape, np.array(value, dtype))
    except (OverflowError, TypeError, ValueError):
        raise invalid(
            "full", f"a value and a size that fit {dtype}", f"{value!r} and {list(shape)}"
        ) from None


@primitive(infer=_infer_full, kernel=_full_kernel, grads=None, only_moves=True)
def full(shape: Shape, value: complex, dtype: NumpyDType) -> Tensor:
    """A tensor in which every element is `value`."""


def _infer_listed(values: tuple[complex, ...], shape: Shape, dtype: NumpyDType) -> TensorType:
    require_sizes("listed", shape)
    if len(values) != math.prod(shape):
        raise invalid("listed", f"a value for each element of {list(shape)}", len(values))
    return TensorType(shape, dtype)


@primitive(
    infer=_infer_listed,
    kernel=lambda values, shape, dtype: np.array(values).astype(dtype).reshape(shape),
    grads=None,
    only_moves=True,
)
def listed(values: tuple[complex, ...], shape: Shape, dtype: NumpyDType) -> Tensor:
    """A small tensor whose elements are `values`, in row-major order."""


def zeros(shape: Shape, dtype: NumpyDType) -> Tensor:
    """Zeros that take no memory, for gradient rules."""
    return broadcast(full((), 0, dtype), shape)


def _infer_count(length: int, start: float, step: float, dtype: NumpyDType) -> TensorType:
    require_sizes("count", (length,))
    return TensorType((length,), dtype)


def _count_kernel(length: int, start: float, step: float, dtype: NumpyDType) -> Array:
    if type(start) is type(step) is int and step and abs(start) + abs(step) * length < 2**53:
        return np.arange(start, start + length * step, step).astype(dtype, copy=False)
    numbers: Array = np.arange(length) * step + start
    return numbers.astype(dtype, copy=False)


@primitive(infer=_infer_count, kernel=_count_kernel, grads=None)
def count(length: int, start: float, step: float, dtype: NumpyDType) -> Tensor:
    """`length` numbers from `start`, `step` apart, worked out in 64 bits."""


def _infer_add_to(total: Typed, addend: Typed) -> TensorType:
    require_shape("add_to", "an addend", addend, total.shape)
    return TensorType(total.shape, shared_dtype("add_to", dtypes.INEXACT, total, addend))


@primitive(
    infer=_infer_add_to,
    kernel=update_kernel(np.add, 1),
    grads={"total": lambda grad: grad, "addend": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=np.add,
    overwrites=1,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def add_to(total: Tensor, addend: Tensor) -> Tensor:
    """`total + addend`, with a kernel that needs no new memory. Leaves accumulate with it."""
