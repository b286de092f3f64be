"""Running results along an axis. As on the CPU, they are carried in 64 bits."""

from __future__ import annotations

import math

import numpy as np

from oarlock.backends.cuda.copies import empty_like, full
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, dense_steps, only, replaced, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import COMPLEX, EXACT, FLOAT64, INT64, Array

# A thread serves a whole line if that is short, or if there are lines enough to fill the GPU.
_LONGEST_WHOLE = 128
_MANY_LINES = 2**15
# The largest `State`, in int64 words.
_STATE_WORDS = 4

# A long line is cut into chunks. Phase 0 totals each, 1 scans the totals, and 2 scans the chunks.
_SCAN = """
    State* const totals = (State*)memory + slot;
    if (phase == 1) {
        State state = totals[0];
        for (int64 k = 1; k < chunks; ++k) totals[k] = state = combined(state, totals[k]);
        return;
    }
    const bool continues = phase == 2 && begin > 0;
    const int64 count = length - begin < chunk ? length - begin : chunk;
    State state = {};
    if (continues) state = totals[-1];
    for (int64 k = 0; k < count; ++k) {
        Work<T> other = {};
        if (has_y) other = beyond(y, k * y_step);
        const State next = loaded(beyond(x, k * x_step), other, begin + k);
        state = k > 0 || continues ? combined(state, next) : next;
        const bool is_wanted = out_step != 0 || begin + k == length - 1;
        if (phase == 2 && is_wanted) beyond(out, k * out_step) = R(Work<R>(result(state)));
    }
    if (phase == 0) totals[0] = state;
"""


def _scanning(name: str, state: str, loaded: str, combined: str, result: str = "a") -> Walk:
    """C for a `State`: from the elements `x` and `y` at `place`, from `a` then `b`, and of `a`."""
    return Walk(
        name,
        "const T& x, const T& y, R& out, at begin, at slot, int64* memory, int64 x_step, "
        "int64 y_step, int64 out_step, int64 length, int64 chunk, int64 chunks, int phase",
        _SCAN,
        f"""
        typedef {state} State;
        __device__ State loaded(Work<T> x, Work<T> y, int64 place) {{ return {loaded}; }}
        __device__ State combined(State a, State b) {{ return {combined}; }}
        __device__ auto result(State a) {{ return {result}; }}
        """,
    )


def _scan(walk: Walk, out: Array, axis: int, x: Array, y: Array | None = None) -> Array:
    """If `out` has one element along `axis`, it gets the last result."""
    length = x.shape[axis]
    if not x.size:
        return out
    is_whole = length <= _LONGEST_WHOLE or x.size // length >= _MANY_LINES
    chunk = length if is_whole else math.isqrt(length)
    chunks, lines = -(-length // chunk), replaced(x.shape, axis)
    memory = empty((0 if is_whole else math.prod(lines) * chunks * _STATE_WORDS,), INT64)
    arrays: list[Along | None] = []
    steps = []
    for array in (x, y, out):
        step = 0 if array is None or array.shape[axis] == 1 else steps_of(array)[axis]
        steps.append(step)
        arrays.append(
            None if array is None else Along(array, replaced(steps_of(array), axis, step * chunk))
        )
    *line_slots, _ = dense_steps((*lines, chunks))
    counters = only(axis, x.ndim, chunk), (*line_slots[:axis], 1, *line_slots[axis:])
    wide = "uint64" if x.dtype in EXACT else "Parts<double>" if x.dtype in COMPLEX else "double"
    for phase in (2,) if is_whole else (0, 1, 2):
        shape = replaced(x.shape, axis, 1 if phase == 1 else chunks)
        walk(shape, *arrays, *counters, memory, *steps, length, chunk, chunks, phase, WIDE=wide)
    return out


_sums = _scanning("cumsum", "WIDE", "State(x)", "a + b")
_products = _scanning("cumprod", "WIDE", "State(x)", "a * b")
_log_sums = _scanning(
    "logcumsumexp",
    "double",
    "x",
    "(a > b ? a : b) + log1p(exp(a == b ? 0.0 : -fabs(a - b)))",
)
_recurrence = _scanning(
    "recurrence",
    "struct { WIDE total, gain; }",
    "{WIDE(x), WIDE(y)}",
    "{b.total + b.gain * a.total, b.gain * a.gain}",
    "a.total",
)
_record_holders = {
    largest: _scanning(
        "record_holders",
        "struct { Work<T> value; int64 place; }",
        "{x, place}",
        f"b.value != b.value || b.value {'>=' if largest else '<='} a.value ? b : a",
        "a.place",
    )
    for largest in (False, True)
}


@kernel_for("cumsum")
def cumsum(x: Array, axis: int) -> Array:
    return _scan(_sums, empty_like(x), axis, x)


def wide_cumsum(x: Array, axis: int) -> Array:
    """The running totals of integers in int64, and of floats in float64."""
    return _scan(_sums, empty(x.shape, INT64 if x.dtype in EXACT else FLOAT64), axis, x)


@kernel_for("cumprod")
def cumprod(x: Array, axis: int) -> Array:
    return _scan(_products, empty_like(x), axis, x)


@kernel_for("product")
def product(x: Array, axis: int) -> Array:
    shape = replaced(x.shape, axis, 1)
    out = empty(shape, x.dtype) if x.shape[axis] else full(shape, np.ones((), x.dtype))
    return _scan(_products, out, axis, x).reshape(replaced(x.shape, axis))


@kernel_for("logcumsumexp")
def logcumsumexp(x: Array, axis: int) -> Array:
    return _scan(_log_sums, empty_like(x), axis, x)


@kernel_for("recurrence")
def recurrence(factors: Array, terms: Array, axis: int) -> Array:
    return _scan(_recurrence, empty_like(terms), axis, terms, factors)


@kernel_for("record_holders")
def record_holders(x: Array, axis: int, largest: bool) -> Array:
    return _scan(_record_holders[largest], empty_like(x, dtype=INT64), axis, x)
