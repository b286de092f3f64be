"""Pooling and its adjoints, on dense NHWC images. `reference.pooling` says what they compute.

All four kernels have one shape: each pixel of the result combines a rectangle of the source. The
adjoints gather from the windows that cover a pixel, so no two threads write to one place.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.pool_windows import AxisWindows
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import FLOAT, Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.foundation.dtypes import FLOAT32, INT32, Array

_LANES = 16
_POSITION = Type("i32")


class _Sizes(NamedTuple):
    lines: Any
    lines_per_task: Any
    height: Any
    width: Any
    source_height: Any
    source_width: Any
    channels: Any


def _run(
    kernel: Kernel, source: Array, rows: Array, columns: Array, *arguments: Any, **constants: Any
) -> Array:
    batch, source_height, source_width, channels = source.shape
    result = empty((batch, len(rows), len(columns), channels))
    lines = batch * len(rows)
    per_task = items_per_task(lines, max(source.size, result.size) // lines)
    sizes = _Sizes(lines, per_task, len(rows), len(columns), source_height, source_width, channels)
    kernel(
        ceil_div(lines, per_task), sizes, [rows, columns], source, result, *arguments, **constants
    )
    return result


class _Spot:
    """Emits the accesses for one block of channels of one pixel of the result."""

    def __init__(
        self,
        b: Builder,
        sizes: _Sizes,
        ranges: list[Pointer],
        line: Value,
        column: Value,
        channel: Value,
        count: Value | None,
    ) -> None:
        self.b, self.sizes, self.ranges, self.channel, self.count = b, sizes, ranges, channel, count
        self.image, self.row = divmod(line, sizes.height)
        self.column = column
        self.offset = (line * sizes.width + column) * sizes.channels + channel

    def bounds(self) -> list[tuple[Value, Value]]:
        """Where the source's rows, and its columns, that belong to this pixel start and stop."""
        pairs = self.ranges[0] + 2 * self.row, self.ranges[1] + 2 * self.column
        return [(pair[0], pair[1]) for pair in pairs]

    @contextmanager
    def rectangle(self) -> Iterator[tuple[Value, Value]]:
        rows, columns = self.bounds()
        with self.b.loop(*rows) as row, self.b.loop(*columns) as column:
            yield row, column

    def load(self, source: Pointer, row: Value, column: Value) -> Value:
        sizes = self.sizes
        pixel = (self.image * sizes.source_height + row) * sizes.source_width + column
        offset: Value = pixel * sizes.channels + self.channel
        return (source + offset).load(_LANES, self.count)

    def store(self, result: Pointer, value: Value) -> None:
        (result + self.offset).store(value, self.count)


def _spots(b: Builder, task: Task, sizes: _Sizes, ranges: list[Pointer]) -> Iterator[_Spot]:
    first = task.number * sizes.lines_per_task
    stop = b.minimum(first + sizes.lines_per_task, sizes.lines)
    with b.loop(first, stop) as line, b.loop(0, sizes.width) as column:
        for channel, count in b.pieces(sizes.channels, _LANES):
            yield _Spot(b, sizes, ranges, line, column, channel, count)


def maximum(x: Array, rows: AxisWindows, columns: AxisWindows) -> tuple[Array, Array]:
    where = empty((len(x), len(rows.pixels), len(columns.pixels), x.shape[3]), INT32)
    return _run(_max_pool, x, rows.pixels, columns.pixels, where), where


@Kernel
def _max_pool(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    ranges: list[Pointer],
    x: Pointer,
    y: Pointer,
    where: Pointer,
) -> None:
    for spot in _spots(b, task, sizes, ranges):
        (top, bottom), (left, right) = spot.bounds()
        # Starting at the window's first pixel saves each step a test.
        is_empty = (top >= bottom) | (left >= right)
        least = b.select(is_empty, b.constant(float(np.finfo(FLOAT32).min), FLOAT), -math.inf)
        first = b.select(is_empty, -1, top * sizes.source_width + left).convert("trunc", _POSITION)
        best, position = b.variable(least.splat(_LANES)), b.variable(first.splat(_LANES))
        with spot.rectangle() as (row, column):
            value = spot.load(x, row, column)
            wins = (value > best.value) | ~value.equals(value)
            here = (row * sizes.source_width + column).convert("trunc", _POSITION)
            best.value = b.select(wins, value, best.value)
            position.value = b.select(wins, here, position.value)
        spot.store(y, best.value)
        spot.store(where, position.value)


def unpool(dy: Array, where: Array, rows: AxisWindows, columns: AxisWindows) -> Array:
    return _run(_max_unpool, dy, rows.windows, columns.windows, where)


@Kernel
def _max_unpool(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    ranges: list[Pointer],
    dy: Pointer,
    dx: Pointer,
    where: Pointer,
) -> None:
    for spot in _spots(b, task, sizes, ranges):
        here = (spot.row * sizes.width + spot.column).convert("trunc", _POSITION)
        total = b.variable(b.zeros(_LANES))
        with spot.rectangle() as window:
            total.value += b.select(
                spot.load(where, *window).equals(here), spot.load(dy, *window), 0
            )
        spot.store(dx, total.value)


def average(x: Array, rows: AxisWindows, columns: AxisWindows) -> Array:
    return _run(
        _avg_pool, x, rows.pixels, columns.pixels, [rows.divisors, columns.divisors], adjoint=False
    )


def spread(dy: Array, rows: AxisWindows, columns: AxisWindows) -> Array:
    return _run(
        _avg_pool,
        dy,
        rows.windows,
        columns.windows,
        [rows.divisors, columns.divisors],
        adjoint=True,
    )


@Kernel
def _avg_pool(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    ranges: list[Pointer],
    source: Pointer,
    result: Pointer,
    divisors: list[Pointer],
    *,
    adjoint: bool,
) -> None:
    double = Type("double", _LANES)

    def divided(value: Value, row: Value, column: Value) -> Value:
        return value / (divisors[0][row] * divisors[1][column]).convert("sitofp", FLOAT)

    for spot in _spots(b, task, sizes, ranges):
        # A global pool adds up a whole image, which would drift in float32.
        total = b.variable(b.zeros(_LANES) if adjoint else b.constant(0, double))
        with spot.rectangle() as place:
            value = spot.load(source, *place)
            total.value += divided(value, *place) if adjoint else value.convert("fpext", double)
        if adjoint:
            spot.store(result, total.value)
        else:
            narrow = total.value.convert("fptrunc", Type("float", _LANES))
            spot.store(result, divided(narrow, spot.row, spot.column))
