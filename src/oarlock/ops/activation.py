"""Activation functions that are ops of their own."""

from __future__ import annotations

import numpy as np

from oarlock.core.operands import constant
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOATING, Array
from oarlock.ops.comparison import where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.transcendental import exp, sigmoid


@elementwise(
    lambda x: np.maximum(x, 0),
    grads={"x": lambda grad, out: where_positive(grad, out)},
    operand_dtypes=FLOATING,
)
def relu(x: Operand) -> Tensor:
    """Each element, or zero if that is larger."""


@elementwise(
    lambda x, gate: np.where(gate > 0, x, 0),
    grads={"x": lambda grad, gate: where_positive(grad, gate), "gate": None},
    operand_dtypes=FLOATING,
)
def where_positive(x: Operand, gate: Operand) -> Tensor:
    """`x` where `gate` is positive, and zero elsewhere."""


@elementwise(
    lambda x: np.minimum(np.maximum(x, 0), 6),
    grads={"x": lambda grad, out: where_inside(grad, out, constant(6, out._data.dtype))},
    operand_dtypes=FLOATING,
)
def relu6(x: Operand) -> Tensor:
    """Each element limited to the range from 0 to 6."""


@elementwise(
    lambda x, slope, offset: np.minimum(np.maximum(slope * x + offset, 0), 1),
    grads={
        "x": lambda grad, out, slope: where_inside(grad * slope, out, constant(1, out._data.dtype)),
        "slope": None,
        "offset": None,
    },
    operand_dtypes=FLOATING,
)
def hardsigmoid(x: Operand, slope: Operand, offset: Operand) -> Tensor:
    """`slope * x + offset`, limited to the range from 0 to 1."""


@elementwise(
    lambda x, gate, top: np.where((gate > 0) & (gate < top), x, 0),
    grads={"x": lambda grad, gate, top: where_inside(grad, gate, top), "gate": None, "top": None},
    operand_dtypes=FLOATING,
)
def where_inside(x: Operand, gate: Operand, top: Operand) -> Tensor:
    """`x` where `gate` lies strictly between zero and `top`, and zero elsewhere."""


@elementwise(
    lambda x, slope: np.where(x < 0, x * slope, x),
    grads={"x": lambda grad, x, slope: scale_where_negative(grad, x, slope), "slope": None},
    operand_dtypes=FLOATING,
)
def leaky_relu(x: Operand, slope: Operand) -> Tensor:
    """Each element, times `slope` if it is negative."""


@elementwise(
    lambda x, gate, factor: np.where(gate < 0, x * factor, x),
    grads={
        "x": lambda grad, gate, factor: scale_where_negative(grad, gate, factor),
        "gate": None,
        "factor": None,
    },
    operand_dtypes=FLOATING,
)
def scale_where_negative(x: Operand, gate: Operand, factor: Operand) -> Tensor:
    """`x`, times `factor` where `gate` is negative."""


@elementwise(
    lambda x, slope: np.where(x > 0, x, x * slope),
    grads={
        "x": lambda grad, x, slope: where(x > 0, grad, grad * slope),
        "slope": lambda grad, x: -(grad * relu(-x)),
    },
    operand_dtypes=FLOATING,
)
def prelu(x: Operand, slope: Operand) -> Tensor:
    """`leaky_relu` with a slope that is learnt, and that also holds at zero."""


@elementwise(
    lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    grads={
        "x": lambda grad, x, out, alpha: where(x > 0, grad, grad * (out + alpha)),
        "alpha": None,
    },
    operand_dtypes=FLOATING,
)
def elu(x: Operand, alpha: Operand) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""


def _softplus(x: Array, beta: Array, threshold: Array) -> Array:
    scaled = x * beta
    smooth = np.maximum(scaled, 0) + np.log1p(np.exp(-np.abs(scaled)))
    return np.where(scaled > threshold, x, smooth / beta)


def _softplus_rule(grad: Tensor, x: Tensor, beta: Tensor, threshold: Tensor) -> Tensor:
    scaled = x * beta
    return where(scaled > threshold, grad, grad * sigmoid(scaled))


@elementwise(
    _softplus, grads={"x": _softplus_rule, "beta": None, "threshold": None}, operand_dtypes=FLOATING
)
def softplus(x: Operand, beta: Operand, threshold: Operand) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds `threshold`."""


def _celu_rule(grad: Tensor, x: Tensor, alpha: Tensor) -> Tensor:
    return grad * exp(where(x > 0, 0, x) / alpha)


@elementwise(
    lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
    grads={"x": _celu_rule, "alpha": None},
    operand_dtypes=FLOATING,
)
def celu(x: Operand, alpha: Operand) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""


@elementwise(
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    grads={
        "x": lambda grad, x, low, high: where((x > low) & (x < high), grad, 0),
        "low": None,
        "high": None,
    },
    operand_dtypes=FLOATING,
)
def hardtanh(x: Operand, low: Operand, high: Operand) -> Tensor:
    """`clip`, with no gradient at the limits."""


@elementwise(
    lambda x, width: np.where(np.abs(x) < width, 0, x),
    grads={"x": lambda grad, x, width: where(abs(x) < width, 0, grad), "width": None},
    operand_dtypes=FLOATING,
)
def hardshrink(x: Operand, width: Operand) -> Tensor:
    """`x`, or zero where its magnitude is below `width`."""


@elementwise(
    lambda x, width: x - np.minimum(np.maximum(x, -width), width),
    grads={"x": lambda grad, x, width: where(abs(x) <= width, 0, grad), "width": None},
    operand_dtypes=FLOATING,
)
def softshrink(x: Operand, width: Operand) -> Tensor:
    """`x` moved towards zero by `width`, and no further than zero."""
