"""Resizing and padding: each slice of a result is a weighted sum of a few slices of the input."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.runtime import replay
from oarlock.backends.cuda.runtime.memory import upload
from oarlock.backends.cuda.runtime.walk import Along, Walk, only, replaced, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.borders import Style, copied_positions
from oarlock.backends.shared.resampling import Grid, taps_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, INT64, Array, NumpyDType


class _Map(NamedTuple):
    """A sparse matrix on the GPU. Row `i` has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    sources: Array
    weights: Array | None


def _uploaded(rows: Array, sources: Array, weights: Array | None, size: int) -> _Map:
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(size + 1))
    tables = (upload(table.astype(INT64)) for table in (starts, sources[order]))
    return _Map(next(tables), next(tables), None if weights is None else upload(weights[order]))


_apply = Walk(
    "map_axis",
    "Pack<T>& out, const Pack<T>& x, const int64& start, const int64* sources, "
    "const auto* weights, int64 step",
    """
    const int64 first = start, stop = beyond(start, 1);
    Work<T> totals[N] = {};
    for (int64 entry = first; entry < stop; ++entry) {
        const Vector<T, N> given = beyond(x, sources[entry] * step);
        for (int k = 0; k < N; ++k) {
            Work<T> term = given.at[k];
            if constexpr (has_weights) term = term * Work<T>(weights[entry]);
            totals[k] = entry == first ? term : Work<T>(totals[k] + term);
        }
    }
    Vector<T, N> result;
    for (int k = 0; k < N; ++k) result.at[k] = T(totals[k]);
    out = result;
    """,
)


def _applied(x: Array, axis: int, matrix: _Map) -> Array:
    starts, sources, weights = replay.keep(matrix)
    out = copies.empty_in_order_of(x, replaced(x.shape, axis, len(starts) - 1), x.dtype)
    steps = steps_of(x)
    arrays = out, Along(x, replaced(steps, axis, 0)), Along(starts, only(axis, x.ndim))
    _apply(out.shape, *arrays, sources, weights, steps[axis], grain=steps[axis])
    return out


@functools.lru_cache(maxsize=256)
def _resampling(
    grid: Grid, smooth: bool, inputs: int, outputs: int, dtype: NumpyDType, adjoint: bool
) -> _Map:
    taps = taps_for(grid, smooth, inputs, outputs, dtype)
    rows, columns = np.tile(np.arange(outputs), len(taps)), np.concatenate([s for s, _ in taps])
    given = [weights for _, weights in taps if weights is not None]
    weights = np.concatenate(given, dtype=dtype) if given else None
    if adjoint:
        return _uploaded(columns, rows, weights, inputs)
    return _uploaded(rows, columns, weights, outputs)


def _resample(x: Array, axis: int, size: int, grid: Grid, *, smooth: bool, adjoint: bool) -> Array:
    sizes = (size, x.shape[axis]) if adjoint else (x.shape[axis], size)
    dtype = FLOAT64 if x.dtype == FLOAT64 else FLOAT32
    return _applied(x, axis, _resampling(grid, smooth, *sizes, dtype, adjoint))


kernel_for("resample")(functools.partial(_resample, smooth=False, adjoint=False))
kernel_for("resample_adjoint")(functools.partial(_resample, smooth=False, adjoint=True))
kernel_for("antialias")(functools.partial(_resample, smooth=True, adjoint=False))
kernel_for("antialias_adjoint")(functools.partial(_resample, smooth=True, adjoint=True))


@functools.lru_cache(maxsize=256)
def _padding(size: int, before: int, after: int, style: Style, adjoint: bool) -> _Map:
    padded = np.arange(before + size + after)
    sources = copied_positions(padded - before, size, style)
    if adjoint:
        return _uploaded(sources, padded, None, size)
    return _uploaded(padded, sources, None, len(padded))


def _pad(x: Array, before: Shape, after: Shape, style: Style, *, adjoint: bool) -> Array:
    out = x
    for axis, (length, *sides) in enumerate(zip(x.shape, before, after, strict=True)):
        if any(sides):
            size = length - sum(sides) if adjoint else length
            out = _applied(out, axis, _padding(size, *sides, style, adjoint))
    return copies.clone(x) if out is x else out


kernel_for("add_borders")(functools.partial(_pad, adjoint=False))
kernel_for("fold_borders")(functools.partial(_pad, adjoint=True))
