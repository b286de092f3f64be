"""Ops that combine the elements along some axes."""

from __future__ import annotations

import functools
import math

import numpy as np

from oarlock.backends.cpu.reductions import extreme_over, in_double, mean_over, sum_over
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.foundation.promotion import widest
from oarlock.foundation.scalar import averaging
from oarlock.ops.comparison import equal, where
from oarlock.ops.memory import broadcast, cast, full
from oarlock.ops.shape_rules import require_axes, require_dtype
from oarlock.ops.views import reshaped, reversed_along


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdim: bool) -> Shape:
    if keepdim:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def unreduce(reduced: Tensor, shape: Shape, axes: tuple[int, ...]) -> Tensor:
    """A reduction's result, or its gradient, in a shape that broadcasts against the input."""
    if reduced.ndim == len(shape) or axes == tuple(range(len(axes))):
        return reduced
    return reshaped(reduced, reduced_shape(shape, axes, keepdim=True))


def _infer_sum(x: Typed, axes: tuple[int, ...], keepdim: bool) -> TensorType:
    require_axes("sum", axes, x.ndim)
    require_dtype("sum", "a tensor", x, dtypes.NUMERIC)
    return TensorType(reduced_shape(x.shape, axes, keepdim), x.dtype)


@primitive(
    infer=_infer_sum,
    kernel=sum_over,
    grads={"x": lambda grad, x_shape, axes: broadcast(unreduce(grad, x_shape, axes), x_shape)},
    fusion=Fusion.REDUCTION,
    scalar=np.add,
    autocast=Autocast.FULL,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def sum(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The sum over `axes`, in the dtype of `x`."""


def _infer_mean(x: Typed, axes: tuple[int, ...], keepdim: bool) -> TensorType:
    require_axes("mean", axes, x.ndim)
    require_dtype("mean", "a tensor", x, dtypes.INEXACT)
    return TensorType(reduced_shape(x.shape, axes, keepdim), x.dtype)


def _mean_grad(grad: Tensor, x_shape: Shape, axes: tuple[int, ...]) -> Tensor:
    if grad._data.dtype in dtypes.HALF:
        grad = cast(grad, dtypes.FLOAT32)
    count = full((), math.prod(x_shape[axis] for axis in axes), grad._data.dtype)
    return broadcast(unreduce(grad / count, x_shape, axes), x_shape)


@primitive(
    infer=_infer_mean,
    kernel=mean_over,
    grads={"x": _mean_grad},
    fusion=Fusion.REDUCTION,
    scalar=averaging,
    autocast=Autocast.FULL,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def mean(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The average over `axes`."""


def _infer_extreme(op: str, x: Typed, axes: tuple[int, ...], keepdim: bool) -> TensorType:
    require_axes(op, axes, x.ndim)
    require_dtype(op, "a tensor", x, dtypes.REAL | {dtypes.BOOL})
    require_elements(op, x, axes)
    return TensorType(reduced_shape(x.shape, axes, keepdim), x.dtype)


def require_elements(op: str, x: Typed, axes: tuple[int, ...]) -> None:
    """There is no largest of nothing. Symbolic sizes are checked when the graph runs."""
    if any(isinstance(x.shape[axis], int) and x.shape[axis] == 0 for axis in axes):
        raise invalid(op, f"at least one element along axes {list(axes)}", list(x.shape))


def _extreme_grad(grad: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...]) -> Tensor:
    shape = x._data.shape
    is_extreme = equal(x, unreduce(out, shape, axes))
    # A half cannot count far.
    ties = sum(cast(is_extreme, widest(grad._data.dtype, dtypes.FLOAT32)), axes, True)
    return where(is_extreme, unreduce(grad, shape, axes) / ties, 0)


@primitive(
    infer=lambda *arguments: _infer_extreme("reduce_max", *arguments),
    kernel=functools.partial(extreme_over, np.maximum),
    grads={"x": _extreme_grad},
    fusion=Fusion.REDUCTION,
    scalar=np.maximum,
)
def reduce_max(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The largest element over `axes`. Ties share the gradient equally."""


@primitive(
    infer=lambda *arguments: _infer_extreme("reduce_min", *arguments),
    kernel=functools.partial(extreme_over, np.minimum),
    grads={"x": _extreme_grad},
    fusion=Fusion.REDUCTION,
    scalar=np.minimum,
)
def reduce_min(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The smallest element over `axes`. Ties share the gradient equally."""


def _infer_reduce_any(x: Typed, axes: tuple[int, ...], keepdim: bool) -> TensorType:
    require_axes("reduce_any", axes, x.ndim)
    return TensorType(reduced_shape(x.shape, axes, keepdim), dtypes.BOOL)


@primitive(
    infer=_infer_reduce_any,
    kernel=lambda x, axes, keepdim: x.any(axes, keepdims=keepdim),
    grads=None,
    fusion=Fusion.REDUCTION,
    scalar=np.logical_or,
)
def reduce_any(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """Whether any element over `axes` is not zero."""


def _infer_cumsum(x: Typed, axis: int) -> TensorType:
    require_axes("cumsum", (axis,), x.ndim)
    require_dtype("cumsum", "a tensor", x, dtypes.NUMERIC)
    return TensorType(x.shape, x.dtype)


def _cumsum_kernel(x: Array, axis: int) -> Array:
    # A running total is never added pairwise, so a narrow one would drift.
    return x.cumsum(axis, in_double(x.dtype)).astype(x.dtype, copy=False)


@primitive(
    infer=_infer_cumsum,
    kernel=_cumsum_kernel,
    grads={"x": lambda grad, axis: reversed_along(cumsum(reversed_along(grad, axis), axis), axis)},
    autocast=Autocast.FULL,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def cumsum(x: Tensor, axis: int) -> Tensor:
    """The running total along `axis`."""
