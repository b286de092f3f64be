"""Matrix products."""

from __future__ import annotations

import math

from oarlock.backends.cpu import matmul as kernels
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import broadcast_shapes, require_shape, shared_dtype
from oarlock.ops.views import reshaped


def _infer_matmul(x: Typed, y: Typed, transpose_x: bool, transpose_y: bool) -> TensorType:
    if x.ndim < 2 or y.ndim < 2:
        raise invalid("matmul", "at least two axes on each side", _shapes(x, y))
    rows, x_depth = x.shape[:-3:-1] if transpose_x else x.shape[-2:]
    y_depth, columns = y.shape[:-3:-1] if transpose_y else y.shape[-2:]
    if x_depth != y_depth:
        got = f"{x_depth} and {y_depth} from {_shapes(x, y)}"
        raise invalid("matmul", "inner sizes that agree", got)
    batch = broadcast_shapes("matmul", x.shape[:-2], y.shape[:-2])
    return TensorType((*batch, rows, columns), shared_dtype("matmul", dtypes.NUMERIC, x, y))


def _shapes(x: Typed, y: Typed) -> str:
    return f"{list(x.shape)} and {list(y.shape)}"


def _as_matrix(x: Tensor) -> Tensor:
    """All leading axes as rows, so that one product also sums over the batch."""
    shape = x._data.shape
    return x if len(shape) == 2 else reshaped(x, (math.prod(shape[:-1]), shape[-1]))


def _x_grad(grad: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    if transpose_x:
        return matmul(y, grad, transpose_y, True)
    return matmul(grad, y, False, not transpose_y)


def _y_grad(
    grad: Tensor, x: Tensor, y_shape: Shape, transpose_x: bool, transpose_y: bool
) -> Tensor:
    if len(y_shape) == 2 and not transpose_x:
        grad, x = _as_matrix(grad), _as_matrix(x)
    if transpose_y:
        return matmul(grad, x, True, transpose_x)
    return matmul(x, grad, not transpose_x, False)


@primitive(
    infer=_infer_matmul,
    kernel=kernels.matmul,
    grads={"x": _x_grad, "y": _y_grad},
    fusion=Fusion.CONTRACTION,
    autocast=Autocast.LOW,
    flops=lambda out, x, transpose_x: 2 * out.size * x.shape[-2 if transpose_x else -1],
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    """The product of the matrices in the last two axes. The other axes broadcast."""


def _infer_linear(x: Typed, weight: Typed, bias: Typed | None) -> TensorType:
    if weight.ndim != 2 or not x.ndim or x.shape[-1] != weight.shape[0]:
        raise invalid("linear", "an input [..., in] and a weight [in, out]", _shapes(x, weight))
    if bias is not None:
        require_shape("linear", "a bias", bias, weight.shape[1:])
    dtype = shared_dtype("linear", dtypes.NUMERIC, x, weight, bias)
    return TensorType((*x.shape[:-1], weight.shape[1]), dtype)


def _linear_x_grad(grad: Tensor, weight: Tensor, x_shape: Shape) -> Tensor:
    if grad.ndim == 1:
        return reshaped(matmul(_as_matrix(grad), weight, False, True), x_shape)
    return matmul(grad, weight, False, True)


@primitive(
    infer=_infer_linear,
    kernel=kernels.linear,
    grads={
        "x": _linear_x_grad,
        "weight": lambda grad, x: matmul(_as_matrix(x), _as_matrix(grad), True, False),
        "bias": lambda grad: grad,
    },
    fusion=Fusion.CONTRACTION,
    autocast=Autocast.LOW,
    flops=lambda out, weight: 2 * out.size * len(weight),
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x @ weight + bias`, with the bias added while the product is still in registers."""
