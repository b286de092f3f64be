"""Views that read memory in ways that slices cannot: windows, free strides, another dtype."""

from __future__ import annotations

from oarlock.backends.shared.arrays import restrided
from oarlock.core.declare import primitive
from oarlock.core.op import Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.core.views import Step
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_sizes
from oarlock.ops.views import embed


def _infer_windows(x: Typed, size: int, step: int) -> TensorType:
    if not x.ndim or not 0 <= size <= x.shape[-1] or step < 1:
        needs = f"a positive step, and a size that fits the last axis of {list(x.shape)}"
        raise invalid("unfold", needs, f"step {step} and size {size}")
    return TensorType((*x.shape[:-1], (x.shape[-1] - size) // step + 1, size), x.dtype)


def _window_strides(shape: Shape, strides: Shape, size: int, step: int) -> Shape:
    return (*strides[:-1], strides[-1] * step, strides[-1])


def _windows_kernel(x: Array, size: int, step: int) -> Array:
    shape = _infer_windows(x, size, step).shape
    return restrided(x, shape, _window_strides(x.shape, x.strides, size, step))


@primitive(
    infer=_infer_windows,
    kernel=_windows_kernel,
    grads={
        "x": lambda grad, x_shape, size, step: embed(
            grad, x_shape, (Step("windows", (size, step)),)
        )
    },
    fusion=Fusion.VIEW,
    view_strides=_window_strides,
    may_overlap=True,
)
def windows(x: Tensor, size: int, step: int) -> Tensor:
    """A view of the last axis as windows of `size` that start `step` apart."""


def extent(shape: Shape, strides: Shape) -> int:
    """How many elements lie from the first that strides reach to the last."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def _infer_strided(x: Typed, shape: Shape, strides: Shape, offset: int) -> TensorType:
    op = "as_strided"
    require_sizes(op, shape)
    if x.ndim != 1 or len(strides) != len(shape) or min(0, offset, *strides) < 0:
        needs = "an offset and a stride for each axis, none of them negative"
        raise invalid(op, needs, f"{offset} and {list(strides)} for shape {list(shape)}")
    if (reach := offset + extent(shape, strides)) > x.shape[0]:
        raise invalid(op, f"a view within the {x.shape[0]} elements in memory", f"one of {reach}")
    return TensorType(shape, x.dtype)


def _scaled_strides(old: Shape, unit: Shape, shape: Shape, strides: Shape, offset: int) -> Shape:
    return tuple(stride * unit[0] for stride in strides)


def _strided_kernel(x: Array, shape: Shape, strides: Shape, offset: int) -> Array:
    steps = _scaled_strides(x.shape, x.strides, shape, strides, offset)
    return restrided(x[offset:], shape, steps)


@primitive(
    infer=_infer_strided,
    kernel=_strided_kernel,
    grads={
        "x": lambda grad, x_shape, shape, strides, offset: embed(
            grad, x_shape, (Step("strided", (shape, strides, offset)),)
        )
    },
    fusion=Fusion.VIEW,
    view_strides=_scaled_strides,
    may_overlap=True,
)
def strided(x: Tensor, shape: Shape, strides: Shape, offset: int) -> Tensor:
    """A view of a vector, with any strides and offset, in elements, that stay within it."""


def _infer_reinterpret(x: Typed, dtype: NumpyDType, itemsize: int) -> TensorType:
    if itemsize != x.dtype.itemsize:
        raise invalid("view", f"elements of {itemsize} bytes", x.dtype)
    if itemsize == dtype.itemsize:
        return TensorType(x.shape, dtype)
    if not x.ndim or x.shape[-1] * itemsize % dtype.itemsize:
        raise invalid("view", f"a last axis of whole {dtype} elements", f"{x.dtype}{list(x.shape)}")
    return TensorType((*x.shape[:-1], x.shape[-1] * itemsize // dtype.itemsize), dtype)


def _reinterpreted_strides(shape: Shape, strides: Shape, dtype: NumpyDType, itemsize: int) -> Shape:
    if itemsize == dtype.itemsize:
        return strides
    return (*(stride * itemsize // dtype.itemsize for stride in strides[:-1]), 1)


@primitive(
    infer=_infer_reinterpret,
    kernel=lambda x, dtype, itemsize: x.view(dtype),
    grads=None,
    fusion=Fusion.VIEW,
    view_strides=_reinterpreted_strides,
)
def reinterpret(x: Tensor, dtype: NumpyDType, itemsize: int) -> Tensor:
    """A view of the bytes of `x`, whose elements have `itemsize` of them, as another dtype."""
