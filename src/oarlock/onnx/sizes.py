"""Symbolic size arithmetic as nodes: integers in int64, and floats in float64 as in Python."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock.foundation import size_algebra as algebra
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, INT64
from oarlock.foundation.size_algebra import Call, Integer, Polynomial
from oarlock.onnx.wires import Wire

if TYPE_CHECKING:
    from oarlock.onnx.builder import Builder

_ARITHMETIC = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "**": "Pow", "sqrt": "Sqrt"}
_ROUNDINGS = {"floor": "Floor", "ceil": "Ceil", "round": "Round"}
# With `Where`, since old opsets have `Min` and `Max` for floats alone.
_CHOICES: dict[str, Callable[[Wire, Wire], Wire]] = {
    "min": lambda x, y: x.builder.where(x < y, x, y),
    "max": lambda x, y: x.builder.where(x < y, y, x),
    "broadcast": lambda x, y: x.builder.where(x.builder.node("Equal", x, 1), y, x),
}


def computed(g: Builder, expression: Any) -> Wire:
    """A size expression as a 0-d value."""
    if isinstance(expression, int | float):
        return g.wire(expression, INT64 if isinstance(expression, int) else FLOAT64)
    if isinstance(expression, Polynomial):
        terms = (_term(g, *term) for term in sorted(expression.terms, key=str))
        return functools.reduce(operator.add, terms)
    if isinstance(expression, Call):
        return _call(g, expression)
    wire, axis = g.symbols[expression]
    return g.node("Gather", g.node("Shape", wire), axis)


def floor_divided(g: Builder, x: Wire, y: Wire) -> Wire:
    """`x // y` for signed integers."""
    quotient = x / y
    return quotient - g.cast((x - quotient * y) * g.node("Sign", y) < 0, x.dtype)


def _term(g: Builder, product: algebra.Product, weight: int) -> Wire:
    factors = product if product and weight == 1 else (*product, weight)
    return functools.reduce(operator.mul, (computed(g, factor) for factor in factors))


def _call(g: Builder, call: Call) -> Wire:
    function, operands = call.function, [computed(g, each) for each in call.arguments]
    if function == "//":
        x, y = operands
        is_natural = all(map(algebra.never_negative, call.arguments))
        return x / y if is_natural else floor_divided(g, x, y)
    if function in _CHOICES:
        return functools.reduce(_CHOICES[function], operands)
    if function == "if_negative":
        dtype = INT64 if all(isinstance(each, Integer) for each in call.arguments[1:]) else FLOAT64
        return g.where(operands[0] < 0, *(g.cast(each, dtype) for each in operands[1:]))
    operands = [g.cast(each, FLOAT64) for each in operands]
    if function == "float32":
        return g.cast(g.cast(operands[0], FLOAT32), FLOAT64)
    if function == "trunc":
        return g.cast(operands[0], INT64)
    if function in _ROUNDINGS:
        return g.cast(g.node(_ROUNDINGS[function], *operands), INT64)
    return g.node(_ARITHMETIC[function], *operands)
