"""Elementwise arithmetic."""

from __future__ import annotations

import numpy as np

from oarlock.core.op import Api, ComplexGrads
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import COMPLEX, INEXACT, NUMERIC, REAL, real_dtype
from oarlock.ops.comparison import where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.rounding import sign


@elementwise(
    np.add,
    grads={"x": lambda grad: grad, "y": lambda grad: grad},
    api=Api(operator="add", function=False),
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def add(x: Operand, y: Operand) -> Tensor:
    """The sum of `x` and `y`, element by element."""


@elementwise(
    np.subtract,
    grads={"x": lambda grad: grad, "y": lambda grad: -grad},
    operand_dtypes=NUMERIC,
    api=Api(operator="sub", function=False),
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def subtract(x: Operand, y: Operand) -> Tensor:
    """`x` minus `y`, element by element."""


@elementwise(
    np.multiply,
    grads={"x": lambda grad, y: grad * y, "y": lambda grad, x: grad * x},
    api=Api(operator="mul", in_place=True, out=True),
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def multiply(x: Operand, y: Operand) -> Tensor:
    """The product of `x` and `y`, element by element."""


@elementwise(
    np.divide,
    grads={"x": lambda grad, y: grad / y, "y": lambda grad, x, y: -grad * (x / y) / y},
    operand_dtypes=INEXACT,
    api=Api(operator="truediv", function=False),
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def divide(x: Operand, y: Operand) -> Tensor:
    """`x` over `y`, element by element. Integers give floats."""


@elementwise(
    np.negative,
    grads={"x": lambda grad: -grad},
    operand_dtypes=NUMERIC,
    api=Api(operator="neg", in_place=True),
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def neg(x: Operand) -> Tensor:
    """Each element with its sign flipped."""


@elementwise(
    lambda x, factor, bias: x * factor + bias,
    grads={
        "x": lambda grad, factor: grad * factor,
        "factor": lambda grad, x: grad * x,
        "bias": lambda grad: grad,
    },
    operand_dtypes=NUMERIC,
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def scale(x: Operand, factor: Operand, bias: Operand) -> Tensor:
    """`x * factor + bias`, element by element."""


@elementwise(
    lambda x: x * x,
    grads={"x": lambda grad, x: grad * (x + x)},
    operand_dtypes=NUMERIC,
    api=Api(in_place=True),
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def square(x: Operand) -> Tensor:
    """Each element times itself."""


@elementwise(
    lambda x: 1 / x,
    grads={"x": lambda grad, out: -grad * out * out},
    operand_dtypes=INEXACT,
    api=Api(in_place=True),
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def reciprocal(x: Operand) -> Tensor:
    """One over each element."""


def direction(x: Tensor) -> Tensor:
    """`x` over its magnitude, or zero. Unlike `sign`, it has a gradient if `x` is complex."""
    if x._data.dtype not in COMPLEX:
        return sign(x)
    is_zero = x == 0
    return where(is_zero, 0, x / where(is_zero, 1, abs(x)))


@elementwise(
    np.absolute,
    grads={"x": lambda grad, x: grad * direction(x)},
    result_dtype=real_dtype,
    operand_dtypes=NUMERIC,
    api=Api(operator="abs", in_place=True, out=True),
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def abs(x: Operand) -> Tensor:
    """The magnitude of each element."""


def _share(grad: Tensor, wins: Tensor, ties: Tensor) -> Tensor:
    """An operand's part of the gradient of a choice between two."""
    return where(wins, grad, where(ties, grad * 0.5, 0))


@elementwise(
    np.maximum,
    grads={
        "x": lambda grad, x, y: _share(grad, x > y, x == y),
        "y": lambda grad, x, y: _share(grad, y > x, x == y),
    },
    operand_dtypes=REAL,
    api=Api(out=True),
)
def maximum(x: Operand, y: Operand) -> Tensor:
    """The larger of each pair of elements; NaN if either is. A tie splits the gradient."""


@elementwise(
    np.minimum,
    grads={
        "x": lambda grad, x, y: _share(grad, x < y, x == y),
        "y": lambda grad, x, y: _share(grad, y < x, x == y),
    },
    operand_dtypes=REAL,
    api=Api(out=True),
)
def minimum(x: Operand, y: Operand) -> Tensor:
    """The smaller of each pair of elements; NaN if either is. A tie splits the gradient."""


@elementwise(
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    grads={
        "x": lambda grad, x, low, high: where((x >= low) & (x <= high), grad, 0),
        "low": lambda grad, x, low, high: where((x < low) & (low <= high), grad, 0),
        "high": lambda grad, x, low, high: where((x > high) | (low > high), grad, 0),
    },
    operand_dtypes=REAL,
)
def clip(x: Operand, low: Operand, high: Operand) -> Tensor:
    """Each element raised to at least `low`, then lowered to at most `high`."""
