"""Kernels over *links*: pairs of a target row and a source row, as in a sparse matrix."""

from __future__ import annotations

import numpy as np

from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.errors import out_of_range

# Gathered rows are used a block at a time, while they are still in the cache.
_BLOCK_ELEMENTS = 1 << 15


def _check_rows(op: str, rows: Array, count: int) -> None:
    for extreme in (int(rows.min()), int(rows.max())) if rows.size else ():
        if not 0 <= extreme < count:
            raise out_of_range(op, f"rows from 0 to {count - 1}", extreme)


@widening_halves
def mix_rows(x: Array, weights: Array, targets: Array, sources: Array, size: int) -> Array:
    from scipy import sparse  # Slow to import, so only on first use.

    _check_rows("mix_rows", targets, size)
    _check_rows("mix_rows", sources, len(x))
    links = sparse.csr_array((weights, (targets, sources)), shape=(size, len(x)))
    return np.asarray(links @ x)


@widening_halves
def row_products(x: Array, y: Array, x_rows: Array, y_rows: Array) -> Array:
    _check_rows("row_products", x_rows, len(x))
    _check_rows("row_products", y_rows, len(y))
    x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)
    products = np.empty(len(x_rows), x.dtype)
    step = max(_BLOCK_ELEMENTS // max(x.shape[1], 1), 1)
    for start in range(0, len(products), step):
        block = slice(start, start + step)
        np.vecdot(x.take(x_rows[block], 0), y.take(y_rows[block], 0), out=products[block])
    return products


@widening_halves
def largest_rows(x: Array, targets: Array, sources: Array, size: int) -> Array:
    _check_rows("largest_rows", targets, size)
    _check_rows("largest_rows", sources, len(x))
    x = np.ascontiguousarray(x)
    sources = sources[np.argsort(targets, stable=True)]
    counts = np.bincount(targets, minlength=size)
    starts = counts.cumsum() - counts
    winners = np.full((size, x.shape[1]), -1, INT64)
    # Targets with equally many links are done together.
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        step = max(_BLOCK_ELEMENTS * 8 // max(count * x.shape[1], 1), 1)
        for start in range(0, len(alike), step):
            block = alike[start : start + step]
            rows = sources[starts[block, None] + np.arange(count)]
            winners[block] = np.take_along_axis(rows, x[rows].argmax(1), 1)
    return winners
