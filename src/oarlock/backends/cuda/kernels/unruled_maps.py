"""Ops on single elements that have no scalar rule to make a loop from."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cuda.copies import empty_like
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.walk import Walk
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import INT32, Array
from oarlock.foundation.errors import invalid


def _like_both(x: Array, y: Array) -> Array:
    return empty_like(x, np.broadcast_shapes(x.shape, y.shape))


_nextafter = Walk(
    "next_after",
    "B& out, const B& bits, const T& x, const T& y, const B& y_bits",
    """
    const Work<T> from = x, to = y;
    if (from != from) out = bits;
    else if (to != to || from == to) out = y_bits;
    else if (from == 0) out = (uint64)(to < 0) << (8 * sizeof(B) - 1) | 1;
    else out = bits + ((from < to) == (from > 0) ? 1 : -1);
    """,
)


@kernel_for("nextafter")
def nextafter(x: Array, y: Array) -> Array:
    out = _like_both(x, y)
    _nextafter(out.shape, out, x, x, y, y)
    return out


_exponent = Walk(
    "binary_exponent",
    "int& out, const T& x",
    """
    const double value = Work<T>(x);
    int exponent = 0;
    if (value - value == 0) frexp(value, &exponent);
    out = exponent;
    """,
)


@kernel_for("binary_exponent")
def binary_exponent(x: Array) -> Array:
    out = empty_like(x, dtype=INT32)
    _exponent(x.shape, out, x)
    return out


_shift = Walk(
    "unsigned_right_shift",
    "T& out, const T& x, const T& y",
    """
    constexpr int BITS = 8 * sizeof(T);
    out = (uint64)y < BITS ? ((uint64)x & (~0ULL >> (64 - BITS))) >> y : 0;
    """,
)


@kernel_for("unsigned_right_shift")
def unsigned_right_shift(x: Array, y: Array) -> Array:
    out = _like_both(x, y)
    _shift(out.shape, out, x, y)
    return out


_binary_cross_entropy = Walk(
    "binary_cross_entropy",
    "T& out, const T& x, const T& label, int64* faults, int site",
    """
    const Work<T> p = x, truth = label, lowest = -100;
    if (!(p >= 0 && p <= 1)) report_real(faults, site, p);
    out = T((truth - 1) * fmax(log1p(-p), lowest) - truth * fmax(log(p), lowest));
    """,
)


@kernel_for("binary_cross_entropy")
def binary_cross_entropy(x: Array, label: Array) -> Array:
    fault = faults.watch(invalid, "binary_cross_entropy", "probabilities in [0, 1]")
    _binary_cross_entropy(x.shape, out := empty_like(x), x, label, *fault)
    return out
