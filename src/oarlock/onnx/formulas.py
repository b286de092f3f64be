"""Scalar expressions as nodes. This exports every elementwise op that has no mapping."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import BOOL, NumpyDType
from oarlock.foundation.scalar import Expr, ScalarRule, expressions
from oarlock.onnx.builder import Builder
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.wires import Wire

# NumPy's name for each ONNX operator.
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "absolute": "Abs",
    "sign": "Sign",
    "maximum": "Max",
    "minimum": "Min",
    "floor": "Floor",
    "ceil": "Ceil",
    "rint": "Round",
    "sqrt": "Sqrt",
    "erf": "Erf",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "cos": "Cos",
    "tan": "Tan",
    "sinh": "Sinh",
    "cosh": "Cosh",
    "tanh": "Tanh",
    "isnan": "IsNaN",
    "isinf": "IsInf",
    "arcsin": "Asin",
    "arccos": "Acos",
    "arctan": "Atan",
    "arcsinh": "Asinh",
    "arccosh": "Acosh",
    "arctanh": "Atanh",
    "equal": "Equal",
    "less": "Less",
    "greater": "Greater",
    "invert": "BitwiseNot",
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
}
_ON_TRUTHS = {
    **dict.fromkeys(["bitwise_and", "multiply", "minimum"], "And"),
    **dict.fromkeys(["bitwise_or", "add", "maximum"], "Or"),
    "bitwise_xor": "Xor",
    "not_equal": "Xor",
    "invert": "Not",
    "equal": "Equal",
}
_ROUNDINGS = ("floor", "ceil", "rint", "trunc")


def evaluate(g: Builder, rule: ScalarRule, arguments: Sequence[Any]) -> list[Wire]:
    """The results of `rule` on wires and numbers."""
    working = [x.dtype for x in arguments if isinstance(x, Wire)][-1]
    done: dict[int, Any] = {}

    def value_of(expression: Expr) -> Any:
        if expression.function == "input":
            return arguments[expression.value]
        if expression.function == "constant":
            return expression.value
        if id(expression) not in done:
            operands = list(map(value_of, expression.arguments))
            done[id(expression)] = _applied(g, expression.function, operands, working)
        return done[id(expression)]

    return list(map(value_of, expressions(rule, len(arguments))))


def apply(g: Builder, function: str, *operands: Any) -> Wire:
    """One of NumPy's functions, on operands of which the first is a wire."""
    return _applied(g, function, list(operands), operands[0].dtype)


def _applied(g: Builder, function: str, operands: list[Any], working: NumpyDType) -> Wire:
    conditions = [g.wire(operands.pop(0), BOOL)] if function == "where" else []
    present = {x.dtype for x in operands if isinstance(x, Wire)}
    dtype = next(iter(present - {BOOL} or present or [working]))
    wires = [g.wire(x, dtype) for x in operands]
    if conditions:
        return g.where(*conditions, *wires)
    if dtype == BOOL:
        if function in _ON_TRUTHS:
            return g.node(_ON_TRUTHS[function], *wires)
        wires = [g.cast(x, dtypes.INT32) for x in wires]
    if dtype in dtypes.EXACT:
        if function in _ROUNDINGS:
            return wires[0]
        if function in ("isnan", "isinf"):
            return wires[0] < wires[0]
    if function in _OPERATORS:
        return g.node(_OPERATORS[function], *wires)
    if function not in _SPELLED_OUT:
        raise Unexportable(f"ONNX has no {function}")
    return _SPELLED_OUT[function](g, *wires)


def _at_most(g: Builder, x: Wire, y: Wire) -> Wire:
    return g.node("LessOrEqual", x, y) if g.opset >= 12 else (x < y) | g.node("Equal", x, y)


def _log1p(g: Builder, x: Wire) -> Wire:
    total = x + 1
    rough = g.node("Log", total)
    # Take off the effect of what the sum rounded away.
    return g.where(g.node("Abs", x) < 0.5, rough - (total - 1 - x) / total, rough)


def _sign_bit(g: Builder, x: Wire) -> Wire:
    return x < 0 if x.dtype in dtypes.EXACT else (x < 0) | (1 / x < 0)


def _arctan2(g: Builder, y: Wire, x: Wire) -> Wire:
    rise, run = g.node("Abs", y), g.node("Abs", x)
    # Two zeros, or two infinities, have no ratio.
    ratio = g.where(g.node("Equal", rise, run), g.cast(rise > 0, x.dtype), rise / run)
    angle = g.node("Atan", ratio)
    angle = g.where(_sign_bit(g, x), math.pi - angle, angle)
    return g.where(_sign_bit(g, y), g.node("Neg", angle), angle)


def _hypot(g: Builder, x: Wire, y: Wire) -> Wire:
    wide_x, wide_y = g.cast(x, dtypes.FLOAT64), g.cast(y, dtypes.FLOAT64)
    return g.cast(g.node("Sqrt", wide_x * wide_x + wide_y * wide_y), x.dtype)


_SPELLED_OUT: dict[str, Callable[..., Wire]] = {
    "not_equal": lambda g, x, y: ~g.node("Equal", x, y),
    "less_equal": _at_most,
    "greater_equal": lambda g, x, y: _at_most(g, y, x),
    "isfinite": lambda g, x: ~(apply(g, "isnan", x) | apply(g, "isinf", x)),
    "trunc": lambda g, x: g.where(x < 0, g.node("Ceil", x), g.node("Floor", x)),
    "conjugate": lambda g, x: x,
    "log1p": _log1p,
    "log2": lambda g, x: g.node("Log", x) / math.log(2),
    "log10": lambda g, x: g.node("Log", x) / math.log(10),
    # Unlike exp(x) - 1, this keeps its digits near zero.
    "expm1": lambda g, x: g.node("Tanh", x * 0.5) * (g.node("Exp", x) + 1),
    "ndtr": lambda g, x: (g.node("Erf", x / math.sqrt(2)) + 1) * 0.5,
    "signbit": _sign_bit,
    "arctan2": _arctan2,
    "hypot": _hypot,
}
