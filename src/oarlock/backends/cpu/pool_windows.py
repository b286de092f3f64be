"""Pooling windows along one axis, as tables that kernels read."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import AdaptivePool, Pool


class AxisWindows(NamedTuple):
    # [windows, 2]: the pixels that each window starts and stops at.
    pixels: Array
    # [pixels, 2]: the windows that start and stop covering each pixel.
    windows: Array
    # [windows]: what an average divides by.
    divisors: Array


@functools.lru_cache(maxsize=256)
def _axis_windows(
    pool: Pool | AdaptivePool, axis: int, length: int, exclusive: bool
) -> AxisWindows:
    starts, stops, padded_sizes = np.array(pool.extents(axis, length), np.int64).reshape(-1, 3).T
    pixel = np.arange(length)
    covering = np.searchsorted(stops, pixel, "right"), np.searchsorted(starts, pixel, "right")
    divisors = np.maximum(stops - starts if exclusive else padded_sizes, 1)
    tables = np.stack([starts, stops], 1), np.stack(covering, 1), divisors
    return AxisWindows._make(map(constant, tables))


def pool_windows(
    pool: Pool | AdaptivePool, height: int, width: int, exclusive: bool = True
) -> tuple[AxisWindows, AxisWindows]:
    return _axis_windows(pool, 0, height, exclusive), _axis_windows(pool, 1, width, exclusive)
