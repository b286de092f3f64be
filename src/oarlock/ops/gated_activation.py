"""Activations of the form `x * gate(x)`. Each has a fused first derivative and a plain body."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.cpu.elementwise import generated_kernel
from oarlock.core.declare import F, composite
from oarlock.core.op import Function, Fusion, TensorType
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOATING, Array
from oarlock.foundation.scalar import ScalarRule, gaussian
from oarlock.ops.activation import relu6, softplus
from oarlock.ops.comparison import greater_than, less_than, where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.transcendental import erf, sigmoid, tanh

# Every gate is exactly 0 or 1 this far out. Stopping here keeps `inf * 0` out of the formulas.
_SATURATED = 1000
# GELU's gates get there sooner, while a cube still fits in float16.
_GELU_SATURATED = 40
# Mish's gate is 1 from here on, while the fourth power of `exp(x)` still fits in float32.
_MISH_SATURATED = 20
# The tanh form of GELU is `x * sigmoid(x * (_LINEAR + _CUBIC * x**2))`.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _gated(rule: ScalarRule, gradient: Function) -> Callable[[F], F]:
    return composite(
        infer=lambda x: TensorType(x.shape, x.dtype),
        kernel=generated_kernel(rule),
        grads={"x": gradient},
        fusion=Fusion.ELEMENTWISE,
        scalar=rule,
        operand_dtypes=FLOATING,
    )


def _slope(rule: ScalarRule) -> Callable[[F], F]:
    return elementwise(rule, grads=None, kernel=generated_kernel(rule), operand_dtypes=FLOATING)


def _plainly_gated(x: Operand, gate: Callable[[Tensor], Tensor], saturated: int) -> Tensor:
    """`x * gate(x)`, with no `inf * 0` in any of its derivatives."""
    above = greater_than(x, saturated)
    bounded = where(above | less_than(x, -saturated), 0, x)
    return where(above, x, bounded * gate(bounded))


def _above_floor(x: Array) -> Any:
    return np.where(x < -_SATURATED, -_SATURATED, x)  # In a loop, one instruction.


def _bounded(x: Array) -> Any:
    return np.where(x > _SATURATED, _SATURATED, _above_floor(x))


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _silu_grad(upstream: Array, x: Array) -> Any:
    x = _bounded(x)
    gate = _sigmoid(x)
    return upstream * gate * (1 + x * (1 - gate))


@_slope(_silu_grad)
def silu_grad(upstream: Operand, x: Operand) -> Tensor:
    """`upstream` times the slope of `silu` at `x`."""


@_gated(lambda x: _above_floor(x) / (1 + np.exp(-x)), lambda grad, x: silu_grad(grad, x))
def silu(x: Operand) -> Tensor:
    """`x` times its sigmoid."""
    return _plainly_gated(x, sigmoid, _SATURATED)


def _normal_distribution(x: Array) -> Any:
    from scipy.special import ndtr  # Slow to import, so only on first use.

    return ndtr(x)


def _gelu_grad(upstream: Array, x: Array) -> Any:
    x = _bounded(x)
    density = gaussian(x) * (1 / math.sqrt(2 * math.pi))
    return upstream * (_normal_distribution(x) + x * density)


@_slope(_gelu_grad)
def gelu_grad(upstream: Operand, x: Operand) -> Tensor:
    """`upstream` times the slope of `gelu` at `x`."""


@_gated(lambda x: _above_floor(x) * _normal_distribution(x), lambda grad, x: gelu_grad(grad, x))
def gelu(x: Operand) -> Tensor:
    """`x` times the probability that a standard normal variable is below it."""
    return _plainly_gated(x, lambda x: 0.5 + 0.5 * erf(x * math.sqrt(0.5)), _GELU_SATURATED)


def _gelu_tanh(x: Array) -> Any:
    return _above_floor(x) / (1 + np.exp(x * (-_LINEAR - _CUBIC * x * x)))


def _gelu_tanh_grad(upstream: Array, x: Array) -> Any:
    x = _bounded(x)
    cubic = _CUBIC * x * x
    gate = _sigmoid(x * (_LINEAR + cubic))
    return upstream * gate * (1 + x * (1 - gate) * (_LINEAR + 3 * cubic))


@_slope(_gelu_tanh_grad)
def gelu_tanh_grad(upstream: Operand, x: Operand) -> Tensor:
    """`upstream` times the slope of `gelu_tanh` at `x`."""


@_gated(_gelu_tanh, lambda grad, x: gelu_tanh_grad(grad, x))
def gelu_tanh(x: Operand) -> Tensor:
    """`gelu`, with the normal distribution function approximated by a tanh."""
    return _plainly_gated(x, lambda x: sigmoid(x * (_LINEAR + _CUBIC * x * x)), _GELU_SATURATED)


@elementwise(
    lambda upstream, x: np.where(x <= -3, 0, np.where(x >= 3, upstream, upstream * (x / 3 + 0.5))),
    grads=None,
    operand_dtypes=FLOATING,
)
def hardswish_grad(upstream: Operand, x: Operand) -> Tensor:
    """`upstream` times the slope of `hardswish` at `x`."""


@_gated(
    lambda x: _above_floor(x) * (np.minimum(np.maximum(x + 3, 0), 6) / 6),
    lambda grad, x: hardswish_grad(grad, x),
)
def hardswish(x: Operand) -> Tensor:
    """`silu` with its gate replaced by a ramp from -3 to 3."""
    return _plainly_gated(x, lambda x: relu6(x + 3) / 6, _SATURATED)


def _mish(x: Array) -> Any:
    growth = np.exp(np.minimum(x, _MISH_SATURATED))
    lifted = growth * (growth + 2)
    return _above_floor(x) * (lifted / (lifted + 2))


def _mish_grad(upstream: Array, x: Array) -> Any:
    x = np.minimum(_above_floor(x), _MISH_SATURATED)
    growth = np.exp(x)
    lifted = growth * (growth + 2)
    return upstream * ((lifted + 4 * x * growth * (growth + 1) / (lifted + 2)) / (lifted + 2))


@_slope(_mish_grad)
def mish_grad(upstream: Operand, x: Operand) -> Tensor:
    """`upstream` times the slope of `mish` at `x`."""


@_gated(_mish, lambda grad, x: mish_grad(grad, x))
def mish(x: Operand) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return _plainly_gated(x, lambda x: tanh(softplus(x, 1.0, _MISH_SATURATED)), _SATURATED)
