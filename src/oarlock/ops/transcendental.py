"""Exponentials, logarithms, roots and trigonometry."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.core.op import Api, Autocast, ComplexGrads, Options
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOATING, INEXACT
from oarlock.ops.comparison import where
from oarlock.ops.elementwise import elementwise

_ANALYTIC = Options(
    operand_dtypes=INEXACT, complex_grads=ComplexGrads.HOLOMORPHIC, api=Api(in_place=True, out=True)
)
_ANALYTIC_IN_FULL = _ANALYTIC | Options(autocast=Autocast.FULL)


@elementwise(np.tanh, grads={"x": lambda grad, out: grad * (1 - out * out)}, **_ANALYTIC)
def tanh(x: Operand) -> Tensor:
    """The hyperbolic tangent of each element."""


@elementwise(np.sqrt, grads={"x": lambda grad, out: grad / (2 * out)}, **_ANALYTIC)
def sqrt(x: Operand) -> Tensor:
    """The square root of each element."""


@elementwise(
    lambda x: 1 / np.sqrt(x),
    grads={"x": lambda grad, out: grad * -0.5 * out * out * out},
    **_ANALYTIC,
)
def rsqrt(x: Operand) -> Tensor:
    """One over the square root of each element."""


@elementwise(np.exp, grads={"x": lambda grad, out: grad * out}, **_ANALYTIC_IN_FULL)
def exp(x: Operand) -> Tensor:
    """e to the power of each element."""


@elementwise(np.expm1, grads={"x": lambda grad, x: grad * exp(x)}, **_ANALYTIC_IN_FULL)
def expm1(x: Operand) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""


@elementwise(np.log, grads={"x": lambda grad, x: grad / x}, **_ANALYTIC_IN_FULL)
def log(x: Operand) -> Tensor:
    """The natural logarithm of each element."""


@elementwise(np.log2, grads={"x": lambda grad, x: grad / (x * math.log(2))}, **_ANALYTIC_IN_FULL)
def log2(x: Operand) -> Tensor:
    """The base-2 logarithm of each element."""


@elementwise(np.log10, grads={"x": lambda grad, x: grad / (x * math.log(10))}, **_ANALYTIC_IN_FULL)
def log10(x: Operand) -> Tensor:
    """The base-10 logarithm of each element."""


@elementwise(np.log1p, grads={"x": lambda grad, x: grad / (1 + x)}, **_ANALYTIC_IN_FULL)
def log1p(x: Operand) -> Tensor:
    """`log(1 + x)`, accurate near zero."""


@elementwise(
    lambda x: 1 / (1 + np.exp(-x)),
    grads={"x": lambda grad, out: grad * out * (1 - out)},
    **_ANALYTIC,
)
def sigmoid(x: Operand) -> Tensor:
    """The logistic function of each element."""


@elementwise(np.sin, grads={"x": lambda grad, x: grad * cos(x)}, **_ANALYTIC)
def sin(x: Operand) -> Tensor:
    """The sine of each element."""


@elementwise(np.cos, grads={"x": lambda grad, x: -grad * sin(x)}, **_ANALYTIC)
def cos(x: Operand) -> Tensor:
    """The cosine of each element."""


@elementwise(np.tan, grads={"x": lambda grad, out: grad * (1 + out * out)}, **_ANALYTIC)
def tan(x: Operand) -> Tensor:
    """The tangent of each element."""


@elementwise(np.arcsin, grads={"x": lambda grad, x: grad * rsqrt((1 - x) * (1 + x))}, **_ANALYTIC)
def asin(x: Operand) -> Tensor:
    """The inverse sine of each element."""


@elementwise(np.arccos, grads={"x": lambda grad, x: -grad * rsqrt((1 - x) * (1 + x))}, **_ANALYTIC)
def acos(x: Operand) -> Tensor:
    """The inverse cosine of each element."""


@elementwise(np.arctan, grads={"x": lambda grad, x: grad / (1 + x * x)}, **_ANALYTIC)
def atan(x: Operand) -> Tensor:
    """The inverse tangent of each element."""


@elementwise(np.sinh, grads={"x": lambda grad, x: grad * cosh(x)}, **_ANALYTIC)
def sinh(x: Operand) -> Tensor:
    """The hyperbolic sine of each element."""


@elementwise(np.cosh, grads={"x": lambda grad, x: grad * sinh(x)}, **_ANALYTIC)
def cosh(x: Operand) -> Tensor:
    """The hyperbolic cosine of each element."""


@elementwise(np.arcsinh, grads={"x": lambda grad, out: grad / cosh(out)}, **_ANALYTIC)
def asinh(x: Operand) -> Tensor:
    """The inverse hyperbolic sine of each element."""


@elementwise(np.arccosh, grads={"x": lambda grad, out: grad / sinh(out)}, **_ANALYTIC)
def acosh(x: Operand) -> Tensor:
    """The inverse hyperbolic cosine of each element."""


@elementwise(np.arctanh, grads={"x": lambda grad, x: grad / ((1 - x) * (1 + x))}, **_ANALYTIC)
def atanh(x: Operand) -> Tensor:
    """The inverse hyperbolic tangent of each element."""


@elementwise(
    np.arctan2,
    grads={
        "x": lambda grad, x, y: grad * y / _squared_radius(x, y),
        "y": lambda grad, x, y: -grad * x / _squared_radius(x, y),
    },
    operand_dtypes=FLOATING,
    api=Api(),
)
def atan2(x: Operand, y: Operand) -> Tensor:
    """The angle of the point that is `x` up and `y` across. At the origin its gradient is zero."""


def _squared_radius(x: Tensor, y: Tensor) -> Tensor:
    squared = x * x + y * y
    return where(squared == 0, 1, squared)


def _erf(x: Any) -> Any:
    from scipy import special  # Takes longer to import than all of Oarlock.

    return special.erf(x)


@elementwise(
    _erf,
    grads={"x": lambda grad, x: grad * exp(-x * x) * (2 / math.sqrt(math.pi))},
    operand_dtypes=FLOATING,
    api=Api(in_place=True),
)
def erf(x: Operand) -> Tensor:
    """The error function of each element."""
