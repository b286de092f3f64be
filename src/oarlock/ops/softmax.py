"""Softmax and its logarithm. Their gradients need only the result, so the input can be freed."""

from __future__ import annotations

from oarlock.backends.cpu import softmax as kernels
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, Function, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.ops import reduction
from oarlock.ops.shape_rules import require_axes, require_dtype, require_shape, shared_dtype
from oarlock.ops.transcendental import exp


def _along_axis(op: str) -> Function:
    def infer(x: Typed, axis: int) -> TensorType:
        require_axes(op, (axis,), x.ndim)
        require_dtype(op, "a tensor", x, dtypes.FLOATING)
        return TensorType(x.shape, x.dtype)

    return infer


def _gradient_along_axis(op: str) -> Function:
    def infer(upstream: Typed, result: Typed, axis: int) -> TensorType:
        require_axes(op, (axis,), result.ndim)
        require_shape(op, "a gradient", upstream, result.shape)
        return TensorType(result.shape, shared_dtype(op, dtypes.FLOATING, upstream, result))

    return infer


def _sum(x: Tensor, axis: int) -> Tensor:
    return reduction.sum(x, (axis,), True)


@primitive(
    infer=_along_axis("softmax"),
    kernel=kernels.softmax,
    grads={"x": lambda grad, out, axis: softmax_grad(grad, out, axis)},
    autocast=Autocast.FULL,
)
def softmax(x: Tensor, axis: int) -> Tensor:
    """The exponentials of `x`, scaled to add up to one along `axis`."""


@primitive(
    infer=_gradient_along_axis("softmax_grad"),
    kernel=kernels.softmax_grad,
    grads={
        "upstream": lambda grad, result, axis: softmax_grad(grad, result, axis),
        "result": lambda grad, upstream, result, axis: (
            grad * (upstream - _sum(upstream * result, axis)) - upstream * _sum(grad * result, axis)
        ),
    },
    autocast=Autocast.FULL,
)
def softmax_grad(upstream: Tensor, result: Tensor, axis: int) -> Tensor:
    """`result * (upstream - sum(upstream * result))`: the gradient of a softmax's input."""


@primitive(
    infer=_along_axis("log_softmax"),
    kernel=kernels.log_softmax,
    grads={"x": lambda grad, out, axis: log_softmax_grad(grad, out, axis)},
    autocast=Autocast.FULL,
)
def log_softmax(x: Tensor, axis: int) -> Tensor:
    """The logarithm of `softmax`, exact even where the softmax itself would round to zero."""


@primitive(
    infer=_gradient_along_axis("log_softmax_grad"),
    kernel=kernels.log_softmax_grad,
    grads={
        "upstream": lambda grad, result, axis: grad - _sum(grad * exp(result), axis),
        "result": lambda grad, upstream, result, axis: -grad * exp(result) * _sum(upstream, axis),
    },
    autocast=Autocast.FULL,
)
def log_softmax_grad(upstream: Tensor, result: Tensor, axis: int) -> Tensor:
    """`upstream - exp(result) * sum(upstream)`: the gradient of a log-softmax's input."""
