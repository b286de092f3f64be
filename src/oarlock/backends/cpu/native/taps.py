"""Where a convolution's filter meets its images: the tables that `Patches` are read through."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.native.patches import Grid, Scatter
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.windows import Window

# The share of products that must fall on padding before it is worth ordering rows to skip them.
_MUCH_PADDING = 0.12


class Coverage(NamedTuple):
    """How the taps fall on the images, from each point of a grid."""

    rows: int
    grid: Grid
    taps: Array
    # Without those that only ever fall on padding.
    live_taps: Array
    # The products with real pixels that one pair of channels needs.
    products: int
    scatter: Scatter


@functools.lru_cache(maxsize=1024)
def forward_coverage(x_shape: Shape, filter_shape: Shape, window: Window) -> Coverage:
    """For NHWC images and OHWI filters."""
    batch, height, width, _ = x_shape
    filters = filter_shape[0]
    down, across = window.positions((height, width), filter_shape[1:3])
    grid = Grid(down, across, *window.stride, height, width)
    scatter = Scatter(down * across * filters, across * filters, filters)
    return _coverage(batch, grid, _taps(filter_shape, window), scatter)


@functools.lru_cache(maxsize=1024)
def adjoint_coverages(
    x_shape: Shape, filter_shape: Shape, window: Window
) -> dict[tuple[int, int], Coverage]:
    """Input pixels that agree modulo the stride meet the same taps. By their first pixel."""
    batch, height, width, channels = x_shape
    down, across = window.stride
    y_size = window.positions((height, width), filter_shape[1:3])
    scatter = Scatter(height * width * channels, down * width * channels, across * channels)
    taps, phases = _taps(filter_shape, window), {}
    for top, left in itertools.product(range(min(down, height)), range(min(across, width))):
        pixels, remainders = np.divmod((top, left) - taps[:, :2], window.stride)
        reaching = np.column_stack([pixels, taps[:, 2]])[~remainders.any(axis=1)]
        grid = Grid(len(range(top, height, down)), len(range(left, width, across)), 1, 1, *y_size)
        phases[top, left] = _coverage(batch, grid, reaching, scatter)
    return phases


def _taps(filter_shape: Shape, window: Window) -> Array:
    _, height, width, depth = filter_shape
    (top, left), (gap_down, gap_across) = window.pad_before, window.dilation
    table = [
        (row * gap_down - top, column * gap_across - left, (row * width + column) * depth)
        for row, column in itertools.product(range(height), range(width))
    ]
    return np.array(table, INT64)


def _coverage(batch: int, grid: Grid, taps: Array, scatter: Scatter) -> Coverage:
    def points_inside(offsets: Array, points: int, step: int, length: int) -> Array:
        first = np.maximum(-(offsets // step), 0)
        stop = np.minimum(-((offsets - length) // step), points)
        counts: Array = np.maximum(stop - first, 0)
        return counts

    meetings = points_inside(taps[:, 0], grid.height, grid.step_down, grid.image_height)
    meetings *= points_inside(taps[:, 1], grid.width, grid.step_across, grid.image_width)
    live_taps, points, met = taps[meetings > 0], grid.height * grid.width, int(meetings.sum())
    if met < (1 - _MUCH_PADDING) * points * len(live_taps):
        grid = grid._replace(abreast=batch)
    return Coverage(batch * points, grid, constant(taps), constant(live_taps), batch * met, scatter)
