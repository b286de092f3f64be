"""Special functions that CUDA's own library lacks. All are computed in float64."""

from __future__ import annotations

import functools
import importlib
import math
from typing import Any

import cupy

from oarlock.backends.cuda.copies import cast, empty_like
from oarlock.backends.cuda.kernels.checks import report_negative
from oarlock.backends.cuda.runtime.walk import Walk
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.gamma import gammainc_slope
from oarlock.foundation.dtypes import FLOAT64, Array

_LARGEST_FINITE_FACTORIAL = 170


def _special() -> Any:
    """CuPy's counterpart of `scipy.special`, which is slow to import."""
    return importlib.import_module("cupyx.scipy.special")


@kernel_for("polygamma")
def polygamma(x: Array, order: int) -> Array:
    wide = cast(x, FLOAT64)
    if not order:
        return cast(_special().psi(wide), x.dtype)
    factorial = float(math.factorial(order)) if order <= _LARGEST_FINITE_FACTORIAL else math.inf
    return cast(_special().zeta(order + 1.0, wide) * (factorial * (-1) ** (order + 1)), x.dtype)


def _incomplete_gamma(name: str, x: Array, y: Array) -> Array:
    for argument in (x, y):
        report_negative(argument, "incomplete gamma function", "arguments that are not negative")
    return cast(getattr(_special(), name)(cast(x, FLOAT64), cast(y, FLOAT64)), x.dtype)


for _name in ("gammainc", "gammaincc"):
    kernel_for(_name)(functools.partial(_incomplete_gamma, _name))


@kernel_for("gammainc_slope")
def _slope(x: Array, y: Array) -> Array:
    return cast(gammainc_slope(cast(x, FLOAT64), cast(y, FLOAT64), cupy, _special()), x.dtype)


# The power series, whose terms are all positive, until the asymptotic one is as accurate.
_bessel = Walk(
    "bessel",
    "T& out, const T& given, double order, int scaled",
    """
    const double signed_x = Work<T>(given), x = fabs(signed_x);
    double total = 1, term = 1;
    if (x <= 25 + order * order / 2) {
        const double square = x * x / 4;
        for (double k = 1; term > 1e-17 * total; ++k) total += term *= square / (k * (k + order));
        for (double k = 1; k <= order; ++k) total *= x / 2 / k;
        if (scaled) total *= exp(-x);
    } else {
        for (double k = 1; k < 40 && fabs(term) > 1e-17; ++k) {
            total += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k * x);
        }
        total /= sqrt(6.283185307179586 * x);
        if (!scaled) total *= exp(x);
    }
    out = T(Work<T>(signed_x < 0 && (int64)order % 2 ? -total : total));
    """,
)


@kernel_for("bessel")
def bessel(x: Array, order: int, scaled: bool) -> Array:
    _bessel(x.shape, out := empty_like(x), x, order, scaled)
    return out
