"""Pooling and its adjoints. Each thread gathers what one result needs, so there are no atomics."""

from __future__ import annotations

import functools
from typing import NamedTuple, TypeAlias

import numpy as np

from oarlock.backends.cuda.channels import pooling_sources as sources
from oarlock.backends.cuda.channels.pixels import from_nhwc, nhwc_shape, to_nhwc
from oarlock.backends.cuda.channels.sweep import type_names
from oarlock.backends.cuda.dense import ALIGNMENT
from oarlock.backends.cuda.runtime import session
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT32, Array, NumpyDType
from oarlock.foundation.windows import AdaptivePool, Pool

AnyPool: TypeAlias = Pool | AdaptivePool

_THREADS = 256
# From here on, offsets have 64 bits.
_HUGE = 2**30
# A window is shared among threads until there are this many for each multiprocessor.
_BUSY_THREADS = 1024
# Pixels of a window for one thread. More would let a float32 sum drift.
_LEAST_PIXELS, _MOST_PIXELS = 8, 256


class _Plan(NamedTuple):
    kernel: Kernel
    grid: int
    block: tuple[int, int]
    geometry: Array


@functools.cache
def _kernel(source: str, dtype: NumpyDType, lanes: int, is_huge: bool, is_split: bool) -> Kernel:
    head = (
        f"typedef {'int64' if is_huge else 'int'} Index;\n"
        f"constexpr int LANES = {lanes};\n"
        f"constexpr bool IS_SPLIT = {is_split:d};\n"
        f"constexpr Real LOWEST = {float(np.finfo(computed_as(dtype)).min)!r};\n"
    )
    return Kernel(type_names(dtype) + head + sources.COMMON + source)


def _axis(pool: AnyPool, axis: int, length: int) -> tuple[int, ...]:
    """The fields of the kernels' `Axis`."""
    windows = pool.positions(axis, length)
    if isinstance(pool, AdaptivePool):
        return length, windows, -(-length // windows), 0, 0, 0
    pads = pool.pad_before[axis], pool.pad_after[axis]
    return length, windows, pool.size[axis], pool.stride[axis], *pads


@functools.lru_cache(maxsize=1024)
def _plan(source: str, dtype: NumpyDType, shape: Shape, pool: AnyPool) -> _Plan:
    batch, height, width, channels = shape
    rows, columns = _axis(pool, 0, height), _axis(pool, 1, width)
    lanes = ALIGNMENT // dtype.itemsize
    lanes = lanes if channels % lanes == 0 else 1
    pixels, windows = height * width, rows[1] * columns[1]
    items = batch * (pixels if source in sources.ADJOINTS else windows) * channels // lanes
    parts = 1
    if source in sources.REDUCTIONS:
        area = min(rows[2], height) * min(columns[2], width)
        busy = session.multiprocessors() * _BUSY_THREADS
        while parts < _THREADS and area >= 2 * parts * _LEAST_PIXELS:
            if items * parts >= busy and area <= parts * _MOST_PIXELS:
                break
            parts *= 2
    reach = max((axis[0] + 1) * (axis[1] + 1) + sum(axis[2:]) for axis in (rows, columns))
    is_huge = max(batch * max(pixels, windows) * channels, reach) >= _HUGE
    across = _THREADS // parts
    return _Plan(
        _kernel(source, dtype, lanes, is_huge, parts > 1),
        -(-items // across),
        (across, parts),
        np.array([(*rows, *columns, channels // lanes, items)], sources.GEOMETRY),
    )


def _run(source: str, shape: Shape, pool: AnyPool, arrays: list[Array], *flags: bool) -> None:
    """`shape` is that of the NHWC images before pooling."""
    kernel, grid, block, geometry = _plan(source, arrays[0].dtype, shape, pool)
    kernel(grid, block, geometry, *arrays, *flags)


def _pooled_like(x: Array, pool: AnyPool) -> Array:
    batch, height, width, channels = x.shape
    return empty((batch, pool.positions(0, height), pool.positions(1, width), channels), x.dtype)


@kernel_for("max_pool2d")
def max_pool2d(x: Array, pool: AnyPool, channels_last: bool) -> tuple[Array, Array]:
    x = to_nhwc(x, channels_last)
    y = _pooled_like(x, pool)
    where = empty(y.shape, INT32)
    _run(sources.MAXIMUM, x.shape, pool, [x, y, where])
    return from_nhwc(y, channels_last), from_nhwc(where, channels_last)


@kernel_for("max_unpool")
def max_unpool(
    dy: Array, where: Array, x_shape: Shape, pool: AnyPool, channels_last: bool
) -> Array:
    dx = empty(nhwc_shape(x_shape, channels_last), dy.dtype)
    dy, where = to_nhwc(dy, channels_last), to_nhwc(where, channels_last)
    _run(sources.UNPOOL, dx.shape, pool, [dy, where, dx])
    return from_nhwc(dx, channels_last)


@kernel_for("take_pooled")
def take_pooled(x: Array, where: Array, pool: AnyPool, channels_last: bool) -> Array:
    x = to_nhwc(x, channels_last)
    y = _pooled_like(x, pool)
    _run(sources.TAKE, x.shape, pool, [x, to_nhwc(where, channels_last), y])
    return from_nhwc(y, channels_last)


@kernel_for("avg_pool2d")
def avg_pool2d(x: Array, pool: AnyPool, exclusive: bool, channels_last: bool) -> Array:
    x = to_nhwc(x, channels_last)
    y = _pooled_like(x, pool)
    _run(sources.AVERAGE, x.shape, pool, [x, y], exclusive)
    return from_nhwc(y, channels_last)


@kernel_for("avg_unpool")
def avg_unpool(
    dy: Array, x_shape: Shape, pool: AnyPool, exclusive: bool, channels_last: bool
) -> Array:
    dx = empty(nhwc_shape(x_shape, channels_last), dy.dtype)
    _run(sources.SPREAD, dx.shape, pool, [to_nhwc(dy, channels_last), dx], exclusive)
    return from_nhwc(dx, channels_last)
