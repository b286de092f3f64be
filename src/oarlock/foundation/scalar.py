"""Scalar expressions: what an elementwise op does to one element.

A scalar rule is ordinary NumPy code, such as `lambda x: np.maximum(x, 0)`. Called on arrays it is
the op's kernel. Called on `Expr` objects it returns its own expression, for code generators.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

ScalarRule: TypeAlias = Callable[..., Any]


class Expr(NDArrayOperatorsMixin):
    """A NumPy function applied to expressions; or "input" or "constant", with a `value`."""

    __slots__ = ("function", "arguments", "value")

    def __init__(self, function: str, arguments: tuple[Expr, ...] = (), value: Any = None) -> None:
        self.function = function
        self.arguments = arguments
        self.value = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        return Expr(ufunc.__name__, tuple(map(_lift, inputs)))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is not np.where or kwargs:
            return NotImplemented
        return Expr("where", tuple(map(_lift, args)))

    def __bool__(self) -> bool:
        raise TypeError("a scalar rule cannot branch on its input: use np.where")

    def __repr__(self) -> str:
        if self.function == "input":
            return f"x{self.value}"
        if self.function == "constant":
            return repr(self.value)
        return f"{self.function}({', '.join(map(repr, self.arguments))})"


def expressions(rule: ScalarRule, arity: int) -> tuple[Expr, ...]:
    """The expression of each result of `rule`."""
    return applied(rule, *(Expr("input", value=position) for position in range(arity)))


def applied(rule: ScalarRule, *arguments: Any) -> tuple[Expr, ...]:
    """The results of `rule` on expressions and numbers."""
    results = rule(*arguments)
    return tuple(map(_lift, results if isinstance(results, tuple) else (results,)))


def gaussian(x: Any) -> Any:
    """`exp(-x**2 / 2)`. A loop gets it for nothing beside the normal distribution function."""
    return Expr("gaussian", (x,)) if isinstance(x, Expr) else np.exp(-0.5 * x * x)


def averaging(total: Any, x: Any) -> Any:
    """The rule of a reduction that adds its elements, and then divides by their number."""
    return total + x


def _lift(value: Any) -> Expr:
    return value if isinstance(value, Expr) else Expr("constant", value=value)
