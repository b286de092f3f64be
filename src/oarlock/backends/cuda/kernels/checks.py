"""Ops that only look at values, or at sizes."""

from __future__ import annotations

from typing import Any

from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.memory import download, empty
from oarlock.backends.cuda.runtime.walk import Walk
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import BOOL, EXACT, Array
from oarlock.foundation.errors import invalid

_report_outside = Walk(
    "report_outside",
    "const T& x, double low, double high, int is_exact, int64* faults, int site",
    """
    const double value = Work<T>(x);
    if (low <= value && value <= high) return;
    if (is_exact) report(faults, site, Work<T>(x), 0); else report_real(faults, site, value);
    """,
)


def report_outside(x: Array, low: float, high: float, op: str, needs: str) -> None:
    """Report any element that is not from `low` to `high`, which NaN is not."""
    _report_outside(x.shape, x, low, high, x.dtype in EXACT, *faults.watch(invalid, op, needs))


_report_negative = Walk(
    "report_negative",
    "const T& x, int is_exact, int64* faults, int site",
    """
    const Work<T> value = x;
    if (!(value < 0)) return;
    if (is_exact) report(faults, site, value, 0); else report_real(faults, site, value);
    """,
)


def report_negative(x: Array, op: str, needs: str) -> None:
    """Unlike `report_outside`, this lets NaN pass."""
    _report_negative(x.shape, x, x.dtype in EXACT, *faults.watch(invalid, op, needs))


@kernel_for("check_values")
def check_values(x: Array, low: float, high: float, caller: str) -> Array:
    report_outside(x, low, high, caller, f"elements from {low} to {high}")
    return empty((0,), BOOL)


@kernel_for("check_sizes")
def check_sizes(*_: Any) -> Array:
    """The shape rule has made the check."""
    return empty((0,), BOOL)


@kernel_for("check")
def check(condition: Array, message: str) -> Array:
    if not download(condition):
        raise AssertionError(message)
    return empty((0,), BOOL)


@kernel_for("empty_rows")
def empty_rows(count: Array) -> Array:
    return empty((max(int(download(count)), 0), 0), BOOL)
