"""From bin numbers to counts, and from counts to positions."""

from __future__ import annotations

import cupy
import numpy as np

from oarlock.backends.cuda.copies import cast, full
from oarlock.backends.cuda.kernels.assembling import count
from oarlock.backends.cuda.kernels.checks import report_negative
from oarlock.backends.cuda.kernels.ordering import search_sorted
from oarlock.backends.cuda.kernels.scans import wide_cumsum
from oarlock.backends.cuda.kernels.scatters import ADD, scatter
from oarlock.backends.cuda.reductions import extreme_over
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.addressing import Indices
from oarlock.backends.cuda.runtime.memory import download, empty
from oarlock.backends.cuda.runtime.walk import Walk
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import FLOAT64, INT64, Array
from oarlock.foundation.errors import invalid


@kernel_for("tally")
def tally(x: Array, weights: Array | None, length: int, grows: bool) -> Array:
    report_negative(x, "bincount", "bin numbers that are not negative")
    if grows and x.size:
        length = max(length, int(download(extreme_over(np.maximum, x, (0,), False))) + 1)
    shares = full((), np.ones((), INT64)) if weights is None else cast(weights, FLOAT64)
    totals = cupy.zeros(length, shares.dtype)
    return scatter(ADD, totals, Indices([x], (length,), (1,), None), shares)


@kernel_for("repeat_positions")
def repeat_positions(counts: Array) -> Array:
    if not counts.size:
        return empty((0,), INT64)
    report_negative(counts, "repeat_interleave", "counts from 0 to inf")
    ends = wide_cumsum(counts, 0)
    return search_sorted(ends, count(int(download(ends[-1])), 0, 1, INT64), True)


_check_total = Walk(
    "check_total",
    "const int64& found, int64 total, int64* faults, int site",
    "if (found != total) report(faults, site, found, total);",
)


@kernel_for("box_owners")
def box_owners(counts: Array, total: int, caller: str) -> Array:
    report_negative(counts, caller, "counts of boxes that are not negative")
    ends = wide_cumsum(counts, 0)
    fault = faults.watch(invalid, caller, "counts of boxes that add up to {limit}")
    _check_total(ends[-1:].shape, ends[-1:], total, *fault)
    # Without the last end, every owner is an image even if the counts are wrong.
    return search_sorted(ends[:-1], count(total, 0, 1, INT64), True)
