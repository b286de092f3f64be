"""Scalar expressions as straight-line code on float32 numbers and conditions, and its LLVM IR."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from oarlock.backends.cpu.native import vector_math
from oarlock.backends.cpu.runtime.builder import Builder, Type, Value
from oarlock.backends.shared.expressions import NoFormula, arguments_first
from oarlock.foundation.dtypes import BOOL, FLOAT32, NumpyDType
from oarlock.foundation.scalar import Expr

LANES = 16

_Table: TypeAlias = dict[str, Callable[..., Value]]


def _is_nan(x: Value) -> Value:
    return ~x.equals(x)


def _sign(x: Value) -> Value:
    return x.builder.select(x > 0, 1, x.builder.select(x < 0, -1, abs(x)))


# These round exactly as NumPy's functions of the same names do.
ARITHMETIC: _Table = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sqrt": lambda x: x.builder.intrinsic("sqrt", x),
    "absolute": abs,
    "sign": _sign,
    "maximum": lambda x, y: x.builder.select((x > y) | _is_nan(x), x, y),
    "minimum": lambda x, y: x.builder.select((x < y) | _is_nan(x), x, y),
    "rint": vector_math.rint,
    "floor": vector_math.floor,
    "ceil": vector_math.ceil,
    "trunc": vector_math.trunc,
}
_APPROXIMATIONS: _Table = {
    "exp": vector_math.exp,
    "expm1": vector_math.expm1,
    "log": vector_math.log,
    "log1p": vector_math.log1p,
    "log2": functools.partial(vector_math.log_to_base, 2),
    "log10": functools.partial(vector_math.log_to_base, 10),
    "tanh": vector_math.tanh,
    "erf": vector_math.erf,
    "ndtr": vector_math.ndtr,
    "gaussian": vector_math.gaussian,
    "sin": vector_math.sin,
    "cos": vector_math.cos,
}
COMPARISONS: _Table = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Value.equals,
    "not_equal": lambda x, y: ~x.equals(y),
    "isnan": _is_nan,
    "isinf": lambda x: abs(x).equals(math.inf),
    "isfinite": lambda x: abs(x) < math.inf,
}
_LOGIC: _Table = {
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
    "logical_not": operator.invert,
}
# What NumPy's other functions mean when all their arguments are conditions.
_AS_LOGIC = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
    "multiply": "logical_and",
    "add": "logical_or",
    "not_equal": "logical_xor",
}
_FUNCTIONS: _Table = {
    **ARITHMETIC,
    **_APPROXIMATIONS,
    **COMPARISONS,
    **_LOGIC,
    "where": lambda condition, x, y: condition.builder.select(condition, x, y),
    "to_number": lambda x: x.to("uitofp", "float"),
    "to_condition": lambda x: ~x.equals(0),
}


class Step(NamedTuple):
    function: str
    dtype: NumpyDType
    # The numbers of earlier steps.
    arguments: tuple[int, ...] = ()
    # An input's position; or a constant or an exponent in hexadecimal, where -0 differs from 0.
    literal: Any = None


@dataclass(frozen=True)
class Formula:
    """Equal expressions give equal formulas, and so share their machine code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @property
    def result_dtypes(self) -> list[NumpyDType]:
        return [self.steps[result].dtype for result in self.results]

    @property
    def is_exact(self) -> bool:
        """Whether the results have NumPy's bits."""
        return not any(step.function in (*_APPROXIMATIONS, "power") for step in self.steps)

    def emit(self, b: Builder, inputs: Sequence[Value]) -> list[Value]:
        """The results, as vectors of floats or of conditions like the inputs."""
        values: list[Value] = []
        for step in self.steps:
            arguments = [values[number] for number in step.arguments]
            if step.function == "input":
                value = inputs[step.literal]
            elif step.function == "constant":
                value = b.constant(float.fromhex(step.literal), Type("float", LANES))
            elif step.function == "power":
                value = vector_math.power(arguments[0], float.fromhex(step.literal))
            else:
                value = _FUNCTIONS[step.function](*arguments)
            values.append(value)
        return [values[result] for result in self.results]

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        """Every launch looks its formula up."""
        return hash((self.steps, self.results))


def formula_of(results: Sequence[Expr], input_dtypes: Sequence[NumpyDType]) -> Formula:
    """Raises NoFormula if there is none."""
    writer = _Writer(input_dtypes)
    numbers: dict[int, int] = {}
    for expr in arguments_first(results):
        numbers[id(expr)] = writer.write(expr, [numbers[id(each)] for each in expr.arguments])
    return Formula(tuple(writer.steps), tuple(numbers[id(result)] for result in results))


class _Writer:
    """Numbers the distinct steps, and spells out the conversions that NumPy would make."""

    def __init__(self, input_dtypes: Sequence[NumpyDType]) -> None:
        self.steps: list[Step] = []
        self._numbers: dict[Step, int] = {}
        self._input_dtypes = input_dtypes

    def write(self, expr: Expr, arguments: list[int]) -> int:
        function = expr.function
        if function == "input":
            return self._add(
                Step(function, _loop_dtype(self._input_dtypes[expr.value]), (), expr.value)
            )
        if function == "constant":
            # NumPy's own scalars would change the dtype.
            if type(expr.value) not in (int, float):
                raise NoFormula(expr)
            return self._add(Step(function, FLOAT32, (), float(expr.value).hex()))
        if function == "astype":
            return self._as(_loop_dtype(expr.value), arguments[0])
        if function == "where" and len(arguments) == 3:
            condition, *choices = arguments
            dtype = self._common_dtype(choices)
            choices = [self._as(dtype, choice) for choice in choices]
            return self._add(Step(function, dtype, (self._as(BOOL, condition), *choices)))
        if self._common_dtype(arguments) == BOOL:
            function = _AS_LOGIC.get(function, function)
            if function not in _LOGIC:
                raise NoFormula(function)
        if function in _LOGIC:
            return self._add(Step(function, BOOL, tuple(self._as(BOOL, x) for x in arguments)))
        return self._on_numbers(function, tuple(self._as(FLOAT32, x) for x in arguments))

    def _on_numbers(self, function: str, arguments: tuple[int, ...]) -> int:
        if function in COMPARISONS:
            return self._add(Step(function, BOOL, arguments))
        if function in ARITHMETIC or function in _APPROXIMATIONS:
            return self._add(Step(function, FLOAT32, arguments))
        if function == "power":
            exponent = self.steps[arguments[1]]
            is_constant = exponent.function == "constant"
            if is_constant and vector_math.has_power(float.fromhex(exponent.literal)):
                return self._add(Step(function, FLOAT32, arguments[:1], exponent.literal))
        raise NoFormula(function)

    def _common_dtype(self, arguments: Sequence[int]) -> NumpyDType:
        steps = [self.steps[number] for number in arguments]
        if all(step.dtype == BOOL for step in steps):
            return BOOL
        # With nothing but Python's numbers beside it, a condition becomes an int64 or a float64.
        if {step.dtype for step in steps if step.function != "constant"} == {BOOL}:
            raise NoFormula("arithmetic on a condition")
        return FLOAT32

    def _as(self, dtype: NumpyDType, number: int) -> int:
        if self.steps[number].dtype == dtype:
            return number
        return self._add(Step("to_condition" if dtype == BOOL else "to_number", dtype, (number,)))

    def _add(self, step: Step) -> int:
        if step not in self._numbers:
            self._numbers[step] = len(self.steps)
            self.steps.append(step)
        return self._numbers[step]


def _loop_dtype(dtype: NumpyDType) -> NumpyDType:
    if dtype not in (FLOAT32, BOOL):
        raise NoFormula(dtype)
    return dtype
