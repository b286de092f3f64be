"""Sparse products of a matrix's rows: blends of a fixed number of rows, and lists of links."""

from __future__ import annotations

import cupy

from oarlock.backends.cuda.copies import row_major
from oarlock.backends.cuda.kernels.scatters import ADD, Writes, combine_runs, sorted_writes
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.addressing import Indices
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.errors import out_of_range


def _row_fault(op: str) -> tuple[Array, int]:
    return faults.watch(out_of_range, op, "rows in [0, {limit})")


_blend = Walk(
    "blend_rows",
    "Pack<T>& out, const Pack<T>& table, const auto& index, const T& weight, int64 terms, "
    "int64 index_step, int64 weight_step, int64 rows, int64 row_step",
    """
    Work<T> totals[N] = {};
    for (int64 term = 0; term < terms; ++term) {
        const int64 row = beyond(index, term * index_step);
        if (row < 0 || row >= rows) continue;
        const Work<T> factor = beyond(weight, term * weight_step);
        const Vector<T, N> given = beyond(table, row * row_step);
        for (int k = 0; k < N; ++k) totals[k] += factor * Work<T>(given.at[k]);
    }
    Vector<T, N> result;
    for (int k = 0; k < N; ++k) result.at[k] = T(totals[k]);
    out = result;
    """,
)


@kernel_for("blend_rows")
def blend_rows(table: Array, index: Array, weight: Array) -> Array:
    out = empty((index.shape[1], table.shape[1]), table.dtype)
    (row_step, column), (index_step, i), (weight_step, w) = map(steps_of, (table, index, weight))
    arrays = out, Along(table, (0, column)), Along(index, (i, 0)), Along(weight, (w, 0))
    moves = len(index), index_step, weight_step, len(table), row_step
    _blend(out.shape, *arrays, *moves, grain=row_step)
    return out


@kernel_for("spread_rows")
def spread_rows(blends: Array, index: Array, weight: Array, rows: int) -> Array:
    table: Array = cupy.zeros((rows, blends.shape[1]), blends.dtype)
    writes = sorted_writes(
        Indices([index], (rows,), table.shape[1:], None), (0, steps_of(blends)[0])
    )
    combine_runs(ADD, table, blends, 1, writes, row_major(weight))
    return table


_dot = Walk(
    "dot_rows",
    "T& out, const T* x, const auto& x_row, int64 x_rows, int64 x_step, int64 x_column, "
    "const T& y, const auto& y_row, int64 y_rows, int64 y_step, int64 y_column, "
    "int64 columns, int64* faults, int site",
    """
    auto is_inside = [&](int64 row, int64 rows) {
        if (has_faults && (row < 0 || row >= rows)) report(faults, site, row, rows);
        return row >= 0 && row < rows;
    };
    const int64 i = x_row, j = y_row;
    Work<T> total = 0;
    if (is_inside(i, x_rows) && is_inside(j, y_rows)) {
        for (int64 k = 0; k < columns; ++k) {
            total += Work<T>(x[i * x_step + k * x_column])
                * Work<T>(beyond(y, j * y_step + k * y_column));
        }
    }
    out = T(total);
    """,
)


@kernel_for("dot_rows")
def dot_rows(table: Array, index: Array, blends: Array) -> Array:
    out, (row, column) = empty(index.shape, table.dtype), steps_of(blends)
    first = table, index, len(table), *steps_of(table)
    second = Along(blends, (0, row)), None, 1, 0, column
    _dot(out.shape, out, *first, *second, table.shape[1], None, 0)
    return out


@kernel_for("row_products")
def row_products(x: Array, y: Array, x_rows: Array, y_rows: Array) -> Array:
    out = empty(x_rows.shape, x.dtype)
    first, second = (
        (x, x_rows, len(x), *steps_of(x)),
        (Along(y, (0,)), y_rows, len(y), *steps_of(y)),
    )
    _dot(out.shape, out, *first, *second, x.shape[1], *_row_fault("row_products"))
    return out


def _links(op: str, out: Array, x: Array, targets: Array, sources: Array) -> Writes:
    places = Indices([targets], out.shape[:1], out.shape[1:], _row_fault(op))
    return sorted_writes(places, (0,), (x, sources))


@kernel_for("mix_rows")
def mix_rows(x: Array, weights: Array, targets: Array, sources: Array, size: int) -> Array:
    out: Array = cupy.zeros((size, x.shape[1]), x.dtype)
    writes = _links("mix_rows", out, x, targets, sources)
    combine_runs(ADD, out, x, 1, writes, row_major(weights))
    return out


_largest = Walk(
    "largest_rows",
    "int64& winner, const T& x, at target, const int64* targets, const int64* sources, "
    "const int64* numbers, int64 count, const int64* rows",
    """
    int64 link = 0;
    for (int64 end = count; link < end;) {
        const int64 middle = (link + end) / 2;
        if (targets[middle] < target) link = middle + 1; else end = middle;
    }
    int64 best = -1;
    Work<T> largest = 0;
    for (; link < count && targets[link] == target; ++link) {
        const Work<T> value = beyond(x, sources[link]);
        if (best < 0 || (largest == largest && !(value <= largest))) best = link, largest = value;
    }
    winner = best < 0 ? -1 : rows[numbers[best]];
    """,
)


@kernel_for("largest_rows")
def largest_rows(x: Array, targets: Array, sources: Array, size: int) -> Array:
    out = empty((size, x.shape[1]), INT64)
    writes = _links("largest_rows", out, x, targets, sources)
    columns, rows = Along(x, (0, steps_of(x)[1])), row_major(sources)
    _largest(out.shape, out, columns, (x.shape[1], 0), *writes, len(targets), rows)
    return out
