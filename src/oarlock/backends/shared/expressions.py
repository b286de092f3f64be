"""What both back ends need in order to turn scalar expressions into loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, NumpyDType
from oarlock.foundation.scalar import Expr, ScalarRule


class NoFormula(Exception):
    """An expression has a function, a constant or a dtype that loops lack."""


class Reduced(NamedTuple):
    """A result that is `expr`, reduced by a rule that passes `can_reduce`."""

    expr: Expr
    rule: ScalarRule
    shape: Shape
    dtype: NumpyDType = FLOAT32


def converted(expr: Expr, dtype: NumpyDType) -> Expr:
    """`expr.astype(dtype)`"""
    return Expr("astype", (expr,), dtype)


def arguments_first(results: Sequence[Expr]) -> Iterator[Expr]:
    """Each expression once. A fused chain can be too deep for recursion."""
    seen: set[int] = set()
    pending = [(result, False) for result in reversed(results)]
    while pending:
        expr, is_ready = pending.pop()
        if is_ready:
            yield expr
        elif id(expr) not in seen:
            seen.add(id(expr))
            pending += [(expr, True), *((each, False) for each in reversed(expr.arguments))]
