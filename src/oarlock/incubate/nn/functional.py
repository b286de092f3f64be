"""Paddle's fused functions. Here the ordinary ones fuse too, so these only pass arguments on."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.functional.affine import linear
from oarlock.nn.functional.gating import swiglu

__all__ = ["fused_linear", "fused_matmul_bias", "swiglu"]


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x @ y + bias`, with either matrix transposed first."""
    return linear(x.mT if transpose_x else x, y.mT if transpose_y else y, bias)


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """`linear`. With `transpose_weight` the weight is shaped [out, in]."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)
