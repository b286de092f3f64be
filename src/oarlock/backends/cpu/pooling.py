"""Pooling and its adjoints, as the ops call them."""

from __future__ import annotations

from types import ModuleType

from oarlock.backends.cpu.layout import from_nhwc, nhwc_shape, to_nhwc
from oarlock.backends.cpu.native import pooling as native
from oarlock.backends.cpu.pool_windows import pool_windows
from oarlock.backends.cpu.reductions import mean_over
from oarlock.backends.cpu.reference import pooling as reference
from oarlock.backends.cpu.runtime.scripts import scripted
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array
from oarlock.foundation.windows import AdaptivePool, Pool


def _kernels(x: Array) -> ModuleType:
    return native if x.dtype == FLOAT32 and x.size else reference


@widening_halves
@scripted
def max_pool2d(x: Array, pool: Pool | AdaptivePool, channels_last: bool) -> tuple[Array, Array]:
    x = to_nhwc(x, channels_last)
    y, where = _kernels(x).maximum(x, *pool_windows(pool, x.shape[1], x.shape[2]))
    return from_nhwc(y, channels_last), from_nhwc(where, channels_last)


@widening_halves
@scripted
def unpool(
    dy: Array, where: Array, x_shape: Shape, pool: Pool | AdaptivePool, channels_last: bool
) -> Array:
    _, height, width, _ = nhwc_shape(x_shape, channels_last)
    windows = pool_windows(pool, height, width)
    dx = _kernels(dy).unpool(to_nhwc(dy, channels_last), to_nhwc(where, channels_last), *windows)
    return from_nhwc(dx, channels_last)


def take_pooled(x: Array, where: Array, pool: Pool | AdaptivePool, channels_last: bool) -> Array:
    y = reference.take_pooled(to_nhwc(x, channels_last), to_nhwc(where, channels_last))
    return from_nhwc(y, channels_last)


@widening_halves
@scripted
def avg_pool2d(x: Array, pool: Pool | AdaptivePool, exclusive: bool, channels_last: bool) -> Array:
    is_planar = not channels_last and x.flags.c_contiguous and x.shape[2:] != (1, 1)
    if pool == AdaptivePool((1, 1)) and is_planar:
        # It needs no copy into channels-last memory.
        mean: Array = mean_over(x, (2, 3), True)
        return mean
    x = to_nhwc(x, channels_last)
    y = _kernels(x).average(x, *pool_windows(pool, x.shape[1], x.shape[2], exclusive))
    return from_nhwc(y, channels_last)


@widening_halves
@scripted
def spread(
    dy: Array, x_shape: Shape, pool: Pool | AdaptivePool, exclusive: bool, channels_last: bool
) -> Array:
    _, height, width, _ = nhwc_shape(x_shape, channels_last)
    dx = _kernels(dy).spread(
        to_nhwc(dy, channels_last), *pool_windows(pool, height, width, exclusive)
    )
    return from_nhwc(dx, channels_last)
