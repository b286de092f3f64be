"""Resizing along one axis: each output is a weighted sum of a few neighbouring inputs."""

from __future__ import annotations

import functools
import math

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import resampling as native
from oarlock.backends.shared.precision import widening_halves
from oarlock.backends.shared.resampling import Grid, Tap, taps_for
from oarlock.backends.shared.strides import outermost_first
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array

# Smaller arrays are not worth compiling a kernel for.
_LEAST_NATIVE_SIZE = 2**12


@functools.lru_cache(maxsize=256)
def _matrix(
    grid: Grid, smooth: bool, inputs: int, outputs: int, adjoint: bool
) -> native.SparseRows:
    taps = taps_for(grid, smooth, inputs, outputs, FLOAT32)
    weights = np.concatenate([np.ones(outputs) if w is None else w for _, w in taps], dtype=FLOAT32)
    rows, columns = np.tile(np.arange(outputs), len(taps)), np.concatenate([s for s, _ in taps])
    if adjoint:
        rows, columns = columns, rows
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange((inputs if adjoint else outputs) + 1))
    return native.SparseRows(starts, columns[order], weights[order])


def _suits_native(x: Array) -> bool:
    return bool(x.dtype == FLOAT32 and x.size >= _LEAST_NATIVE_SIZE)


def _applied(x: Array, axis: int, matrix: native.SparseRows) -> Array:
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    y = native.apply(row_major(x).reshape(math.prod(before), -1, math.prod(after)), matrix)
    return y.reshape(*before, -1, *after)


def _in_memory_order(x: Array, axis: int) -> tuple[Array, int, Shape]:
    """`x` with its axes as they lie in memory, where `axis` went, and the way back.

    NumPy's results are row-major, so working on this keeps a channels-last image channels-last.
    """
    order, back = outermost_first(x.strides)
    return x.transpose(order), back[axis], back


def _along(weights: Array, axis: int, ndim: int) -> Array:
    return weights.reshape(-1, *(1,) * (ndim - axis - 1))


@widening_halves
def resample(x: Array, axis: int, size: int, grid: Grid, smooth: bool = False) -> Array:
    x, axis, back = _in_memory_order(x, axis)
    if _suits_native(x):
        return _applied(x, axis, _matrix(grid, smooth, x.shape[axis], size, False)).transpose(back)

    def term(tap: Tap) -> Array:
        taken = x.take(tap.sources, axis)
        if tap.weights is not None:
            taken *= _along(tap.weights, axis, x.ndim)
        return taken

    first, *others = taps_for(grid, smooth, x.shape[axis], size, x.dtype)
    out = term(first)
    for tap in others:
        out += term(tap)
    return out.transpose(back)


@widening_halves
def resample_adjoint(x: Array, axis: int, size: int, grid: Grid, smooth: bool = False) -> Array:
    x, axis, back = _in_memory_order(x, axis)
    if _suits_native(x):
        return _applied(x, axis, _matrix(grid, smooth, size, x.shape[axis], True)).transpose(back)
    out = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    for tap in taps_for(grid, smooth, size, x.shape[axis], x.dtype):
        weighted = x if tap.weights is None else x * _along(tap.weights, axis, x.ndim)
        # Outputs with one source are neighbours, so each source gets the sum of one run.
        sources, starts = np.unique(tap.sources, return_index=True)
        out.swapaxes(0, axis)[sources] += np.add.reduceat(weighted, starts, axis).swapaxes(0, axis)
    return out.transpose(back)
