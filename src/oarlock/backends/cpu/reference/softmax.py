"""Softmax and its logarithm in NumPy."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.reductions import sum_along
from oarlock.foundation.dtypes import Array


def below_maximum(x: Array, axis: int) -> Array:
    """A fresh array with the same softmax as `x`, whose exponentials cannot overflow."""
    shifted: Array = x - np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)
    return shifted


def softmax(x: Array, axis: int) -> Array:
    out = below_maximum(x, axis)
    np.exp(out, out)
    out /= sum_along(out, axis)
    return out


def softmax_grad(upstream: Array, result: Array, axis: int) -> Array:
    out: Array = upstream * result
    np.subtract(upstream, sum_along(out, axis), out)
    out *= result
    return out


def log_softmax(x: Array, axis: int) -> Array:
    out = below_maximum(x, axis)
    out -= np.log(sum_along(np.exp(out), axis))
    return out


def log_softmax_grad(upstream: Array, result: Array, axis: int) -> Array:
    out: Array = np.exp(result)
    out *= sum_along(upstream, axis)
    np.subtract(upstream, out, out)
    return out
