"""Activations that have standard nodes, and arithmetic that has no scalar expression."""

from __future__ import annotations

import math

from oarlock.foundation import dtypes
from oarlock.foundation.dims import same
from oarlock.foundation.dtypes import FLOAT64, INT64
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.sizes import floor_divided
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


def _number(x: Wire) -> float:
    """An operand that a node takes as a float32 attribute. Any other is left to the formula."""
    if x.array is None or x.ndim or x.dtype == FLOAT64:
        raise Unexportable
    return float(x.array)


def _holds(x: Wire, number: float) -> bool:
    return x.array is not None and not x.ndim and bool(x.array == number)


@maps("relu")
def _relu(g: Translator, x: Wire) -> Wire:
    return g.node("Relu", x)


@maps("relu6")
def _relu6(g: Translator, x: Wire) -> Wire:
    return g.node("Clip", x, min=0.0, max=6.0)


@maps("clip")
def _clip(g: Translator, x: Wire, low: Wire, high: Wire) -> Wire:
    if x.dtype not in dtypes.FLOATING or not _number(low) <= _number(high):
        raise Unexportable
    return g.node("Clip", x, min=_number(low), max=_number(high))


@maps("sigmoid")
def _sigmoid(g: Translator, x: Wire) -> Wire:
    return g.node("Sigmoid", x)


@maps("silu")
def _silu(g: Translator, x: Wire) -> Wire:
    return x * g.node("Sigmoid", x)


@maps("hardsigmoid")
def _hardsigmoid(g: Translator, x: Wire, slope: Wire, offset: Wire) -> Wire:
    return g.node("HardSigmoid", x, alpha=_number(slope), beta=_number(offset))


@maps("hardswish")
def _hardswish(g: Translator, x: Wire) -> Wire:
    if x.dtype == FLOAT64:
        raise Unexportable
    if g.opset >= 14:
        return g.node("HardSwish", x)
    return x * g.node("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@maps("leaky_relu")
def _leaky_relu(g: Translator, x: Wire, slope: Wire) -> Wire:
    return g.node("LeakyRelu", x, alpha=_number(slope))


@maps("prelu")
def _prelu(g: Translator, x: Wire, slope: Wire) -> Wire:
    pairs = zip(slope.shape[::-1], x.shape[::-1], strict=False)
    if slope.ndim > x.ndim or not all(same(own, 1) or same(own, size) for own, size in pairs):
        raise Unexportable
    return g.node("PRelu", x, slope)


@maps("elu")
def _elu(g: Translator, x: Wire, alpha: Wire) -> Wire:
    return g.node("Elu", x, alpha=_number(alpha))


@maps("gelu")
def _gelu(g: Translator, x: Wire) -> Wire:
    if g.opset >= 20:
        return g.node("Gelu", x)
    return x * (g.node("Erf", x / math.sqrt(2)) + 1) * 0.5  # In the order that runtimes fuse.


@maps("gelu_tanh")
def _gelu_tanh(g: Translator, x: Wire) -> Wire:
    if g.opset < 20:
        raise Unexportable
    return g.node("Gelu", x, approximate="tanh")


@maps("scale")
def _scale(g: Translator, x: Wire, factor: Wire, bias: Wire) -> Wire:
    scaled = x if _holds(factor, 1) else x * factor
    return scaled if _holds(bias, 0) else scaled + bias


@maps("pow")
def _pow(g: Translator, x: Wire, y: Wire) -> Wire:
    return g.node("Pow", x, y)


@maps("remainder")
def _remainder(g: Translator, x: Wire, y: Wire) -> Wire:
    if x.dtype in dtypes.INTEGER:
        return g.node("Mod", x, y)
    rest = g.node("Mod", x, y, fmod=1)
    return g.where(rest * g.node("Sign", y) < 0, rest + y, rest)


@maps("floor_divide")
def _floor_divide(g: Translator, x: Wire, y: Wire) -> Wire:
    if x.dtype in dtypes.INTEGER:
        return floor_divided(g, g.cast(x, INT64), g.cast(y, INT64))
    # Flooring `x / y` would be one too high where the division rounds up to an integer.
    rest = g.node("Mod", x, y, fmod=1)
    whole = g.node("Round", (x - rest) / y) - g.cast(rest * g.node("Sign", y) < 0, x.dtype)
    return g.where(g.node("Equal", y, 0), x / y, whole)
