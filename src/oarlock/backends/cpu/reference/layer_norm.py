"""Layer normalisation of a matrix's rows, in NumPy."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.reductions import sum_along
from oarlock.foundation.dtypes import FLOAT64, Array


def _row_means(rows: Array) -> Array:
    means: Array = sum_along(rows, 1) / rows.shape[1]
    return means


def layer_norm(
    x: Array, weight: Array | None, bias: Array | None, epsilon: float
) -> tuple[Array, Array, Array]:
    mean = _row_means(x)
    out = x - mean
    inverse_spread = 1 / np.sqrt(_row_means(out * out) + epsilon)
    out *= inverse_spread
    if weight is not None:
        out *= weight
    if bias is not None:
        out += bias
    return out, mean.astype(FLOAT64), inverse_spread.astype(FLOAT64)


def layer_norm_grad(
    upstream: Array, x: Array, weight: Array | None, centre: Array, scale: Array
) -> tuple[Array, Array, Array]:
    unit = (x - centre) * scale
    grad = upstream if weight is None else upstream * weight
    x_grad = (grad - _row_means(grad) - unit * _row_means(grad * unit)) * scale
    grads = x_grad, sum_along(upstream * unit, 0)[0], sum_along(upstream, 0)[0]
    x_grad, weight_grad, bias_grad = (each.astype(x.dtype, copy=False) for each in grads)
    return x_grad, weight_grad, bias_grad
