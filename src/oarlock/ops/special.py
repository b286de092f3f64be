"""Special functions. SciPy computes them, and is imported when the first one runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.shared import gamma
from oarlock.core.declare import primitive
from oarlock.core.op import Api, Autocast, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, FLOATING, HALF, Array
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import isinf, where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.graph_marks import without_derivative
from oarlock.ops.powers import pow
from oarlock.ops.rounding import sign
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype
from oarlock.ops.transcendental import exp, log, sigmoid


def _scipy(name: str) -> Callable[..., Any]:
    from scipy import special  # Takes longer to import than all of Oarlock.

    function: Callable[..., Any] = getattr(special, name)
    return function


def _infer_ordered(op: str, x: Typed, order: int) -> TensorType:
    require_dtype(op, "a tensor", x, FLOATING)
    if order < 0:
        raise invalid(op, "an order that is not negative", order)
    return TensorType(x.shape, x.dtype)


@elementwise(
    lambda x: _scipy("gammaln")(x),
    grads={"x": lambda grad, x: grad * polygamma(x, 0)},
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
    api=Api(in_place=True),
)
def lgamma(x: Operand) -> Tensor:
    """The logarithm of the magnitude of the gamma function of each element."""


def _polygamma_kernel(x: Array, order: int) -> Any:
    wide = x.astype(FLOAT64)
    return (_scipy("polygamma")(order, wide) if order else _scipy("psi")(wide)).astype(x.dtype)


@primitive(
    infer=lambda x, order: _infer_ordered("polygamma", x, order),
    kernel=_polygamma_kernel,
    grads={"x": lambda grad, x, order: grad * polygamma(x, order + 1)},
    autocast=Autocast.FULL,
)
def polygamma(x: Tensor, order: int) -> Tensor:
    """Derivative number `order + 1` of `lgamma`."""


def _gamma_density(x: Tensor, y: Tensor) -> Tensor:
    at_zero = y == 0  # There `(x - 1) * log(y)` may be 0 * inf.
    inside = exp((x - 1) * log(where(at_zero, 1, y)) - y - lgamma(x))
    return where(at_zero, pow(0, where(at_zero, x - 1, 1)), inside)


def _shape_slope_kernel(x: Array, y: Array) -> Any:
    from scipy import special

    return gamma.gammainc_slope(x.astype(FLOAT64), y.astype(FLOAT64), np, special).astype(x.dtype)


@primitive(
    infer=lambda x, y: TensorType(broadcast_shapes("gammainc", x.shape, y.shape), x.dtype),
    kernel=_shape_slope_kernel,
    grads=None,
    operand_dtypes=FLOATING,
)
def gammainc_slope(x: Operand, y: Operand) -> Tensor:
    """The derivative of `gammainc` in its first argument."""


def _shape_grad(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    reason = "gammainc: a second derivative in its first argument is not supported"
    return grad * without_derivative(gammainc_slope(x, y), [x, y], reason)


def _check_gamma_arguments(x: Array, y: Array) -> None:
    for argument in (x, y):
        if (argument < 0).any():
            got = argument[argument < 0].min()
            raise invalid("incomplete gamma function", "arguments that are not negative", got)


@elementwise(
    lambda x, y: _scipy("gammainc")(x, y),
    grads={"x": _shape_grad, "y": lambda grad, x, y: grad * _gamma_density(x, y)},
    check=_check_gamma_arguments,
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
    api=Api(in_place=True),
)
def gammainc(x: Operand, y: Operand) -> Tensor:
    """The probability that a gamma variable of shape `x` and scale 1 is below `y`."""


@elementwise(
    lambda x, y: _scipy("gammaincc")(x, y),
    grads={
        "x": lambda grad, x, y: -_shape_grad(grad, x, y),
        "y": lambda grad, x, y: -grad * _gamma_density(x, y),
    },
    check=_check_gamma_arguments,
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
    api=Api(in_place=True),
)
def gammaincc(x: Operand, y: Operand) -> Tensor:
    """`1 - gammainc(x, y)`, accurate where that is small."""


@elementwise(
    lambda x: _scipy("erfinv")(x),
    grads={"x": lambda grad, out: grad * exp(out * out) * (math.sqrt(math.pi) / 2)},
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
    api=Api(in_place=True),
)
def erfinv(x: Operand) -> Tensor:
    """The inverse of `erf`."""


def _bessel_kernel(x: Array, order: int, scaled: bool) -> Any:
    wide, suffix = x.astype(FLOAT32) if x.dtype in HALF else x, "e" if scaled else ""
    result = _scipy(f"i{order}{suffix}")(wide) if order < 2 else _scipy(f"iv{suffix}")(order, wide)
    return result.astype(x.dtype, copy=False)


def _bessel_grad(grad: Tensor, x: Tensor, order: int, scaled: bool) -> Tensor:
    slope = bessel(x, order + 1, scaled)
    if order:
        slope = (slope + bessel(x, order - 1, scaled)) * 0.5
    return grad * (slope - sign(x) * bessel(x, order, scaled) if scaled else slope)


@primitive(
    infer=lambda x, order, scaled: _infer_ordered("bessel", x, order),
    kernel=_bessel_kernel,
    grads={"x": _bessel_grad},
    autocast=Autocast.FULL,
)
def bessel(x: Tensor, order: int, scaled: bool) -> Tensor:
    """The modified Bessel function of the first kind, times `exp(-abs(x))` if `scaled`."""


@elementwise(
    lambda x: np.log(x / (1 - x)),
    grads={"x": lambda grad, x: grad / (x * (1 - x))},
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
)
def log_odds(x: Operand) -> Tensor:
    """The inverse of `sigmoid`."""


def difference_of_logs(x: Tensor, y: Tensor) -> Tensor:
    """`x - y`, except that equal infinities differ by zero."""
    return where(isinf(x) & (x == y), 0, x - y)


@elementwise(
    # `np.logaddexp` is not vectorised, and several times slower.
    lambda x, y: np.maximum(x, y) + np.log1p(np.exp(np.where(x == y, 0, -np.abs(x - y)))),
    grads={
        "x": lambda grad, x, y: grad * sigmoid(difference_of_logs(x, y)),
        "y": lambda grad, x, y: grad * sigmoid(difference_of_logs(y, x)),
    },
    operand_dtypes=FLOATING,
    autocast=Autocast.FULL,
    api=Api(),
)
def logaddexp(x: Operand, y: Operand) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow."""
