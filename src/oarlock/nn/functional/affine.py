"""Affine and bilinear maps."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.ops import matmul as ops
from oarlock.ops.size_checks import differ
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor.arguments import shape_of

__all__ = ["bilinear", "linear"]


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`, for a weight shaped [in, out]."""
    shape = shape_of("linear", weight)
    if len(shape) == 2 and (bias is None or shape_of("linear", bias) == shape[1:]):
        return ops.linear(x, weight, bias)
    product = x @ weight
    return product if bias is None else product + bias


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x1[n] @ weight[k] @ x2[n] + bias[0, k]` for each row `n` and each output `k`."""
    op = "bilinear"
    shapes = [shape_of(op, x) for x in (x1, x2, weight)]
    if [len(shape) for shape in shapes] != [2, 2, 3] or differ(
        op, shapes[0] + shapes[1], (shapes[0][0], shapes[2][1], shapes[0][0], shapes[2][2])
    ):
        got = ", ".join(str(list(shape)) for shape in shapes)
        raise invalid(op, "inputs [n, in1] and [n, in2], and a weight [out, in1, in2]", got)
    rows, (outputs, left, right) = shapes[0][0], shapes[2]
    if bias is not None and differ(op, shape_of(op, bias), (1, outputs)):
        raise invalid(op, f"a bias of shape [1, {outputs}]", list(bias.shape))
    halfway = ops.linear(x1, reshaped(transpose(weight, (1, 0, 2)), (left, outputs * right)), None)
    matrices, vectors = reshaped(halfway, (rows, outputs, right)), reshaped(x2, (rows, right, 1))
    product = reshaped(ops.matmul(matrices, vectors, False, False), (rows, outputs))
    return product if bias is None else product + bias
