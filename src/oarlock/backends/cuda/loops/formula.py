"""Scalar expressions as a CUDA C function, with the types that NumPy would give them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cuda.loops import functions
from oarlock.backends.cuda.runtime.prelude import C_TYPES, computed_as
from oarlock.backends.shared.expressions import NoFormula, arguments_first
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import BOOL, FLOAT32, FLOAT64, NumpyDType
from oarlock.foundation.scalar import Expr

# The widest elements are only ever moved.
STORED_TYPES = {**C_TYPES, dtypes.COMPLEX128: "complex128"}


class Formula(NamedTuple):
    """Equal expressions give equal formulas, and so share their kernels."""

    input_dtypes: tuple[NumpyDType, ...]
    result_dtypes: tuple[NumpyDType, ...]
    # Statements that read `x0`, `x1`..., and then an expression for each result.
    steps: tuple[str, ...]
    results: tuple[str, ...]

    def function(self, name: str) -> str:
        """A function of the inputs, and then of a reference to each result."""
        parameters = [f"{STORED_TYPES[x]} x{n}" for n, x in enumerate(self.input_dtypes)]
        parameters += [f"{STORED_TYPES[x]}& y{n}" for n, x in enumerate(self.result_dtypes)]
        lines = [*self.steps, *(f"y{n} = {text};" for n, text in enumerate(self.results))]
        body = "".join(f"    {line}\n" for line in lines)
        return f"__device__ __forceinline__ void {name}({', '.join(parameters)}) {{\n{body}}}\n"


def copying(dtype: NumpyDType) -> Formula:
    return Formula((dtype,), (dtype,), (), ("x0",))


def formula_of(results: Sequence[Expr], input_dtypes: Sequence[NumpyDType]) -> Formula:
    """Raises NoFormula if there is none.

    Halves are computed as float32. They are rounded only where an expression is `converted`.
    """
    if any(dtype not in C_TYPES for dtype in input_dtypes):
        raise NoFormula(input_dtypes)
    writer = _Writer(input_dtypes)
    terms: dict[int, _Term] = {}
    for expr in arguments_first(results):
        terms[id(expr)] = writer.write(expr, [terms[id(each)] for each in expr.arguments])
    ends = [writer.stored(terms[id(result)]) for result in results]
    return Formula(
        tuple(input_dtypes),
        tuple(end.dtype for end in ends),
        tuple(f"const {C_TYPES[term.dtype]} {term.text} = {x};" for x, term in writer.steps()),
        tuple(end.text for end in ends),
    )


def literal(value: Any, dtype: NumpyDType) -> str:
    """`value` as a C expression of `dtype`, which is no half."""
    try:
        with np.errstate(over="ignore"):
            number = np.array(value, dtype).item()
    except (OverflowError, ValueError):
        raise NoFormula(value) from None
    if dtype in dtypes.EXACT:
        digits = str(int(number)) if abs(number) < 2**31 else f"{number % 2**64:#x}ULL"
    elif math.isfinite(number):
        digits = repr(number)
    else:
        digits = f"__uint_as_float({int(np.float32(number).view(np.uint32)):#x})"
    return f"(({C_TYPES[dtype]}){digits})"


class _Term(NamedTuple):
    text: str
    dtype: NumpyDType
    # A constant's value. One of Python's numbers takes on the type of what it meets.
    value: Any = None

    @property
    def is_weak(self) -> bool:
        return type(self.value) in (int, float)


class _Writer:
    """Names the distinct steps, and spells out the conversions that NumPy would make."""

    def __init__(self, input_dtypes: Sequence[NumpyDType]) -> None:
        self._input_dtypes = input_dtypes
        self._steps: dict[tuple[str, NumpyDType], _Term] = {}

    def steps(self) -> list[tuple[str, _Term]]:
        return [(text, term) for (text, _), term in self._steps.items()]

    def stored(self, term: _Term) -> _Term:
        return term if term.value is None else self._as(term.dtype, term)

    def write(self, expr: Expr, arguments: list[_Term]) -> _Term:
        function = expr.function
        if function == "input":
            return _Term(f"x{expr.value}", self._input_dtypes[expr.value])
        if function == "constant":
            if not isinstance(expr.value, int | float | np.number | np.bool_):
                raise NoFormula(expr)
            return _Term("", _supported(np.dtype(type(expr.value))), expr.value)
        if function == "astype":
            return self._as(_supported(expr.value), arguments[0])
        if function == "where" and len(arguments) == 3:
            return self._choice(*arguments)
        return self._call(function, arguments)

    def _choice(self, condition: _Term, *choices: _Term) -> _Term:
        kinds = [x.value if x.is_weak else computed_as(x.dtype) for x in choices]
        dtype = _supported(np.result_type(*kinds))
        test, x, y = self._as(BOOL, condition), *(self._as(dtype, each) for each in choices)
        return self._step(f"{test.text} ? {x.text} : {y.text}", dtype)

    def _call(self, function: str, arguments: list[_Term]) -> _Term:
        *taken, given = _loop_dtypes(function, arguments)
        dtype = taken[0]
        if dtype in dtypes.FLOATING:
            text = functions.ON_FLOATS.get(function)
            if function == "power":
                text = functions.POWERS.get(arguments[1].value, text)
        else:
            text = (functions.ON_BOOLS if dtype == BOOL else functions.ON_INTEGERS).get(function)
        if text is None:
            raise NoFormula(function)
        call = text.format(
            *(self._as(each, x).text for each, x in zip(taken, arguments, strict=True)),
            T=C_TYPES[dtype],
            U="uint64" if dtype.itemsize == 8 else "uint32",
            f="f" if dtype == FLOAT32 else "",
        )
        return self._step(call, given)

    def _as(self, dtype: NumpyDType, term: _Term) -> _Term:
        if term.value is not None:
            own = computed_as(dtype if term.is_weak else term.dtype)
            term = _Term(literal(term.value, own), own)
        if term.dtype == dtype:
            return term
        if term.dtype in dtypes.HALF:
            return self._as(dtype, self._step(f"(float){term.text}", FLOAT32))
        if dtype in dtypes.HALF:
            is_wider = (term.dtype, dtype) == (FLOAT64, dtypes.FLOAT16)
            narrowing = "rounded_to_odd" if is_wider else "(float)"
            return self._step(f"{C_TYPES[dtype]}({narrowing}({term.text}))", dtype)
        if dtype == BOOL:
            return self._step(f"{term.text} != 0", dtype)
        # By way of an int, a float wraps into a narrow integer as it does on the CPU.
        wraps = term.dtype in dtypes.FLOATING and dtype.itemsize < 4
        return self._step(f"({C_TYPES[dtype]}){'(int)' * wraps}{term.text}", dtype)

    def _step(self, text: str, dtype: NumpyDType) -> _Term:
        return self._steps.setdefault((text, dtype), _Term(f"t{len(self._steps)}", dtype))


def _loop_dtypes(function: str, arguments: list[_Term]) -> list[NumpyDType]:
    """The dtypes of the arguments and the result in NumPy's loop. SciPy's are like `exp`'s."""
    ufunc = getattr(np, function, np.exp)
    kinds = [type(x.value) if x.is_weak else computed_as(x.dtype) for x in arguments]
    if not isinstance(ufunc, np.ufunc) or (ufunc.nin, ufunc.nout) != (len(arguments), 1):
        raise NoFormula(function)
    try:
        return [computed_as(_supported(x)) for x in ufunc.resolve_dtypes((*kinds, None))]
    except TypeError:
        raise NoFormula(function) from None


def _supported(dtype: NumpyDType) -> NumpyDType:
    if dtype not in C_TYPES:
        raise NoFormula(dtype)
    return dtypes.numpy_dtype(dtype)
