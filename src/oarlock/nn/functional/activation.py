"""Activation functions."""

from __future__ import annotations

import math

from oarlock.core.mutation import apply_in_place
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops import activation as ops
from oarlock.ops import gated_activation as gated
from oarlock.ops import softmax as softmax_ops
from oarlock.ops.comparison import where
from oarlock.ops.memory import cast
from oarlock.ops.random import random_uniform
from oarlock.ops.shape_rules import is_one
from oarlock.ops.size_checks import differ
from oarlock.ops.views import reshaped
from oarlock.tensor import sigmoid, tanh, tanh_
from oarlock.tensor.arguments import accepts_aliases, delivered, dtype_of, shape_of
from oarlock.tensor.probabilities import along_axis

__all__ = [
    "celu",
    "elu",
    "elu_",
    "gelu",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_sigmoid",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softmax_",
    "softplus",
    "softshrink",
    "softsign",
    "swish",
    "tanh",
    "tanh_",
    "tanhshrink",
    "thresholded_relu",
    "thresholded_relu_",
]

SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772
_CHANNELS_FIRST = ("NC", "NCL", "NCHW", "NCDHW")
_CHANNELS_LAST = ("NLC", "NHWC", "NDHWC")


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`max(x, 0)`."""
    return ops.relu(x)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    """`relu`, written into `x`."""
    return apply_in_place("relu_", ops.relu, x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x` limited to `[0, 6]`."""
    return ops.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, times `negative_slope` where it is negative."""
    return ops.leaky_relu(x, float(negative_slope))


def leaky_relu_(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`leaky_relu`, written into `x`."""
    return apply_in_place("leaky_relu_", leaky_relu, x, negative_slope)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`x`, times `weight` where it is negative. `weight` has one slope, or one per channel."""
    shape, slopes = shape_of("prelu", x), shape_of("prelu", weight)
    if len(slopes) > 1:
        raise failed_assertion(
            "prelu", "a weight with at most one dimension", f"shape {list(slopes)}"
        )
    if not slopes or is_one(slopes[0]):
        return ops.prelu(x, reshaped(weight, ()))
    if data_format not in _CHANNELS_FIRST + _CHANNELS_LAST:
        needs = f"a data_format among {', '.join(_CHANNELS_FIRST + _CHANNELS_LAST)}"
        raise invalid("prelu", needs, repr(data_format))
    axis = 1 if data_format in _CHANNELS_FIRST else len(shape) - 1
    if len(shape) < 2 or differ("prelu", slopes, (shape[axis],)):
        needs = f"one slope, or one per channel of a {data_format} tensor of shape {list(shape)}"
        raise failed_assertion("prelu", needs, slopes[0])
    return ops.prelu(x, reshaped(weight, (*slopes, *(1,) * (len(shape) - axis - 1))))


@beside_inputs
def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with a slope per element drawn from `[lower, upper)`, or else their mean."""
    if not 0 <= lower <= upper <= 1:
        raise invalid("rrelu", "0 <= lower <= upper <= 1", f"{lower} and {upper}")
    if not training:
        return leaky_relu(x, (lower + upper) / 2)
    shape, dtype = shape_of("rrelu", x), _floating("rrelu", x)._data.dtype
    return ops.leaky_relu(x, random_uniform(shape, dtype, float(lower), float(upper), None))


def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`x` where it exceeds `threshold`, and `value` elsewhere."""
    x = _floating("thresholded_relu", x)
    return where(x <= threshold, value, x)


def thresholded_relu_(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`thresholded_relu`, written into `x`."""
    return apply_in_place("thresholded_relu_", thresholded_relu, x, threshold, value)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return ops.elu(x, float(alpha))


def elu_(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`elu`, written into `x`."""
    return apply_in_place("elu_", elu, x, alpha)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("celu: needs an alpha that is not zero, got 0")
    return ops.celu(_floating("celu", x), float(alpha))


def selu(
    x: Tensor, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
) -> Tensor:
    """`scale * elu(x, alpha)`. The defaults keep a mean of zero and a variance of one."""
    if scale <= 1 or alpha < 0:
        needs = "a scale above 1 and an alpha that is not negative"
        raise invalid("selu", needs, f"{scale} and {alpha}")
    return elu(x, alpha) * scale


@accepts_aliases(input="x")
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function at `x`. True or "tanh" approximates that."""
    if approximate not in (False, True, "none", "tanh"):
        raise invalid("gelu", "True, False, 'tanh' or 'none' for 'approximate'", repr(approximate))
    return gated.gelu_tanh(x) if approximate in (True, "tanh") else gated.gelu(x)


@accepts_aliases(input="x")
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return apply_in_place("silu", gated.silu, x) if inplace else gated.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """Another name for `silu`."""
    return gated.silu(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return gated.mish(x)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * relu6(x + 3) / 6`."""
    return gated.hardswish(x)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """`slope * x + offset`, limited to `[0, 1]`."""
    return ops.hardsigmoid(x, float(slope), float(offset))


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x` limited to `[min, max]`. Unlike `clip`, it has no gradient at the limits."""
    return ops.hardtanh(_floating("hardtanh", x), float(min), float(max))


def hardtanh_(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`hardtanh`, written into `x`."""
    return apply_in_place("hardtanh_", hardtanh, x, min, max)


@accepts_aliases(input="x", lambd="threshold")
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x`, or zero where its magnitude is below `threshold`."""
    return ops.hardshrink(_floating("hardshrink", x), float(threshold))


@accepts_aliases(input="x", lambd="threshold")
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards zero by `threshold`, and no further than zero."""
    if threshold < 0:
        raise invalid("softshrink", "a threshold that is not negative", threshold)
    return ops.softshrink(_floating("softshrink", x), float(threshold))


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x - tanh(x)`."""
    return _floating("tanhshrink", x) - tanh(x)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / (1 + abs(x))`."""
    x = _floating("softsign", x)
    return x / (1 + x.abs())


@accepts_aliases(input="x")
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `sigmoid`, computed without overflow or underflow."""
    return ops.softplus(x, -1.0, math.inf)


logsigmoid = log_sigmoid


@accepts_aliases(input="x")
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds `threshold`."""
    return ops.softplus(x, float(beta), float(threshold))


@accepts_aliases(input="x", dim="axis")
def softmax(
    x: Tensor,
    axis: int = -1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The exponentials of `x`, scaled to add up to one along `axis`. `dtype` casts `x` first."""
    return delivered("softmax", along_axis(softmax_ops.softmax, x, axis, dtype), out)


def softmax_(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`softmax`, written into `x`."""
    return apply_in_place("softmax_", softmax, x, axis, dtype)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, computed without overflow or underflow."""
    return along_axis(softmax_ops.log_softmax, x, axis, dtype)


def _floating(op: str, x: Tensor) -> Tensor:
    """`x` itself, or as floats if it holds integers, which is how the ops take them."""
    return x if dtype_of(op, x) in dtypes.INEXACT else cast(x, dtypes.default_float())
