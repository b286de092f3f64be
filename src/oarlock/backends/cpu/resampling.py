"""Resizing along one axis: each output is a weighted sum of a few neighbouring inputs."""

from __future__ import annotations

import functools
import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import resampling as native
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType

Filter: TypeAlias = Literal["nearest", "linear", "cubic"]

# Smaller arrays are not worth compiling a kernel for.
_LEAST_NATIVE_SIZE = 2**12


class Grid(NamedTuple):
    """Where in the input each output is sampled, and how."""

    filter: Filter
    # What the two grids have in common: their first sample, their end samples, or their extent.
    alignment: Literal["origin", "corners", "centres"]
    # How many outputs there are to one input, if that is not just the ratio of their counts.
    scale: float | None = None


class _Tap(NamedTuple):
    """For each output, one of its inputs and that input's weight. The sources never decrease."""

    sources: Array
    weights: Array | None


def _positions(grid: Grid, inputs: int, outputs: int, dtype: NumpyDType) -> Array:
    # Rounding decides which pixel is the nearest, and Paddle does that sum in float32.
    steps = np.arange(outputs, dtype=FLOAT32 if grid.filter == "nearest" else dtype)
    if grid.alignment == "corners":
        return steps * ((inputs - 1) / (outputs - 1) if outputs > 1 else 0)
    spacing = inputs / outputs if grid.scale is None else 1 / grid.scale
    return steps * spacing if grid.alignment == "origin" else (steps + 0.5) * spacing - 0.5


def _cubic(distance: Array, slope: float = -0.75) -> Array:
    """Keys's convolution kernel, up to distance two. `slope` is its slope at distance one."""
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    weights: Array = np.where(distance <= 1, near, far)
    return weights


def _smooth_taps(grid: Grid, inputs: int, outputs: int, dtype: NumpyDType) -> tuple[_Tap, ...]:
    """The filter widens by as much as the axis shrinks, so that every input counts."""
    if grid.alignment == "corners":
        spacing = (inputs - 1) / (outputs - 1) if outputs > 1 else 0
    else:
        spacing = inputs / outputs if grid.scale is None else 1 / grid.scale
    stretch, radius = max(spacing, 1), 1 if grid.filter == "linear" else 2
    centres = (np.arange(outputs) + 0.5) * spacing - 0.5
    first = np.floor(centres - radius * stretch).astype(np.intp) + 1
    sources = first + np.arange(math.ceil(2 * radius * stretch))[:, None]
    distance = np.minimum(abs(sources - centres) / stretch, radius)
    weights = 1 - distance if radius == 1 else _cubic(distance, -0.5)
    weights *= (sources >= 0) & (sources < inputs)
    total = weights.sum(0)
    weights /= np.where(total, total, 1)
    return tuple(map(_Tap, sources.clip(0, inputs - 1), weights.astype(dtype)))


@functools.lru_cache(maxsize=256)
def _taps(
    grid: Grid, smooth: bool, inputs: int, outputs: int, dtype: NumpyDType
) -> tuple[_Tap, ...]:
    if inputs == outputs and grid.scale in (None, 1):
        return (_Tap(np.arange(inputs), None),)
    if smooth:
        return _smooth_taps(grid, inputs, outputs, dtype)
    positions = _positions(grid, inputs, outputs, dtype)
    if grid.filter == "linear":
        positions = positions.clip(0, inputs - 1)
    left = np.floor(positions)

    def tap(offset: int, weights: Array | None) -> _Tap:
        return _Tap((left.astype(np.intp) + offset).clip(0, inputs - 1), weights)

    fraction = positions - left
    if grid.filter == "nearest":
        return (tap(0, None),)
    if grid.filter == "linear":
        return tap(0, 1 - fraction), tap(1, fraction)
    return tuple(tap(offset, _cubic(abs(fraction - offset))) for offset in (-1, 0, 1, 2))


@functools.lru_cache(maxsize=256)
def _matrix(
    grid: Grid, smooth: bool, inputs: int, outputs: int, adjoint: bool
) -> native.SparseRows:
    taps = _taps(grid, smooth, inputs, outputs, FLOAT32)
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


def _in_memory_order(x: Array, axis: int) -> tuple[Array, int, list[int]]:
    """`x` with its axes as they lie in memory, where `axis` went, and the way back.

    NumPy's results are row-major, so working on this keeps a channels-last image channels-last.
    """
    order, back = _memory_order(x.strides)
    return x.transpose(order), back[axis], back


@functools.lru_cache(maxsize=256)
def _memory_order(strides: tuple[int, ...]) -> tuple[list[int], list[int]]:
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    return order, [order.index(axis) for axis in range(len(order))]


def _along(weights: Array, axis: int, ndim: int) -> Array:
    return weights.reshape(-1, *(1,) * (ndim - axis - 1))


@widening_halves
def resample(x: Array, axis: int, size: int, grid: Grid, smooth: bool = False) -> Array:
    x, axis, back = _in_memory_order(x, axis)
    if _suits_native(x):
        return _applied(x, axis, _matrix(grid, smooth, x.shape[axis], size, False)).transpose(back)

    def term(tap: _Tap) -> Array:
        taken = x.take(tap.sources, axis)
        if tap.weights is not None:
            taken *= _along(tap.weights, axis, x.ndim)
        return taken

    first, *others = _taps(grid, smooth, x.shape[axis], size, x.dtype)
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
    for tap in _taps(grid, smooth, size, x.shape[axis], x.dtype):
        weighted = x if tap.weights is None else x * _along(tap.weights, axis, x.ndim)
        # Outputs with one source are neighbours, so each source gets the sum of one run.
        sources, starts = np.unique(tap.sources, return_index=True)
        out.swapaxes(0, axis)[sources] += np.add.reduceat(weighted, starts, axis).swapaxes(0, axis)
    return out.transpose(back)
