"""Layer normalisation, as the ops call it."""

from __future__ import annotations

import math

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import layer_norm as native
from oarlock.backends.cpu.reference import layer_norm as reference
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array


def _rows(x: Array, axis: int) -> Array:
    return row_major(x).reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _dense(vector: Array | None) -> Array | None:
    return None if vector is None else row_major(vector)


@widening_halves
def layer_norm(
    x: Array, weight: Array | None, bias: Array | None, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    kernel = native.layer_norm if x.dtype == FLOAT32 and x.size else reference.layer_norm
    out, centre, scale = kernel(_rows(x, axis), _dense(weight), _dense(bias), epsilon)
    return out.reshape(x.shape), centre, scale


@widening_halves
def layer_norm_grad(
    upstream: Array, x: Array, weight: Array | None, centre: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    kernel = native.layer_norm_grad if x.dtype == FLOAT32 and x.size else reference.layer_norm_grad
    centre, scale = np.asarray(centre, FLOAT64, "C"), np.asarray(scale, FLOAT64, "C")
    x_grad, weight_grad, bias_grad = kernel(
        _rows(upstream, axis), _rows(x, axis), _dense(weight), centre, scale
    )
    return x_grad.reshape(x.shape), weight_grad, bias_grad
