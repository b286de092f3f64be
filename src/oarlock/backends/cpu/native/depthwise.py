"""Convolutions with one filter per channel. With no matrix product, vectors span channels.

Both kernels take a strip of neighbouring pixels at a time, which share their loads of the weights
or of the weights' gradient.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.channel_maps import Moments
from oarlock.backends.cpu.native.epilogue import Rectifier, finished
from oarlock.backends.cpu.native.moments import (
    MOST_ROWS_PER_TASK,
    SUM_ROWS,
    add_deviations,
    merge_moments,
)
from oarlock.backends.cpu.native.patches import Grid, Patches, Scatter, padding
from oarlock.backends.cpu.native.tile import LINE
from oarlock.backends.cpu.runtime.allocator import empty, scratch
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.backends.cpu.runtime.scripts import zeros
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.dtypes import Array

_LANES = 16
_STRIP = 4
# A tap's entry in a strip's table: its place in the filter, and an address for each pixel.
_ENTRY = 1 + _STRIP


class _Sizes(NamedTuple):
    strips: Any
    strips_per_task: Any
    tasks: Any
    channels: Any
    padded_channels: Any
    taps: Any
    table_size: Any


@functools.lru_cache(maxsize=1024)
def _plan(threads: int, rows: int, width: int, channels: int, taps: int) -> _Sizes:
    strips = rows // width * ceil_div(width, _STRIP)
    per_task = min(
        items_per_task(strips, _STRIP * channels * max(taps // 2, 1)), MOST_ROWS_PER_TASK // _STRIP
    )
    padded, table_size = round_up(channels, _LANES), round_up(2 * _ENTRY * taps, LINE) + LINE
    return _Sizes(strips, per_task, ceil_div(strips, per_task), channels, padded, taps, table_size)


@functools.lru_cache(maxsize=256)
def _pixel_counts(sizes: _Sizes, width: int) -> Array:
    """The pixels of each task."""
    bounds = np.minimum(np.arange(sizes.tasks + 1) * sizes.strips_per_task, sizes.strips)
    lines, strips = np.divmod(bounds, ceil_div(width, _STRIP))
    return constant(np.diff(lines * width + strips * _STRIP))


def _source(patches: Patches) -> tuple[_Sizes, list[Any]]:
    """The sizes, and the arguments that `_strips` takes."""
    grid, threads, channels = patches.grid, thread_count(), patches.pixel_stride
    assert grid is not None
    sizes = _plan(threads, patches.rows, grid.width, channels, patches.tap_count)
    tables = scratch(threads * sizes.table_size)
    return sizes, [sizes, grid, patches.data, patches.taps, padding(channels), tables]


class _Strip(NamedTuple):
    is_first: Value
    # Of each pixel in the result. Those past the end of the line repeat the first.
    places: list[Value]
    exist: list[Value]
    table: Pointer
    table_end: Value
    # From a source pixel to its counterpart in a later strip.
    ahead: Value

    def taps(self, channel: Value, count: int | None) -> Iterator[tuple[Value, list[Value]]]:
        """Emit a Python loop's body for each tap's place in the filter and its pixels' values."""

        def pixels(entry: Pointer) -> list[Pointer]:
            addresses = Pointer(entry.address, "ptr")
            return [Pointer(addresses[i], "float") + channel for i in range(1, _ENTRY)]

        b = self.table.builder
        with b.when(self.table_end > 0):
            for pixel in pixels(self.table + (self.table_end - _ENTRY)):
                (pixel + self.ahead).prefetch(nearest_cache=False)
        with b.loop(0, self.table_end, _ENTRY) as offset:
            entry = self.table + offset
            yield entry[0], [pixel.load(_LANES, count) for pixel in pixels(entry)]


def _strips(
    b: Builder,
    task: Task,
    scatter: Scatter,
    sizes: _Sizes,
    grid: Grid,
    data: Pointer,
    taps: Pointer,
    zeros: Pointer,
    tables: Pointer,
) -> Iterator[_Strip]:
    """Emit a Python loop's body for each of the task's strips."""
    table = Pointer((tables + task.worker * sizes.table_size).address, "i64")
    first = task.number * sizes.strips_per_task
    with b.loop(first, b.minimum(first + sizes.strips_per_task, sizes.strips)) as strip:
        line, along = divmod(strip, ceil_div(grid.width, _STRIP))
        image, down = divmod(line, grid.height)
        left = along * _STRIP
        exist = [left + i < grid.width for i in range(_STRIP)]
        columns = [b.select(exists, left + i, left) for i, exists in enumerate(exist)]
        end = b.variable(0)
        with b.loop(0, sizes.taps) as tap:
            row = down * grid.step_down + taps[tap * 3]
            with b.when(row.is_index_below(grid.image_height)):
                line_start = (image * grid.image_height + row) * grid.image_width
                entry, shift = table + end.value, taps[tap * 3 + 1]
                entry[0] = taps[tap * 3 + 2]
                for i, column in enumerate(columns, 1):
                    across = column * grid.step_across + shift
                    pixel = data + (line_start + across) * sizes.channels
                    inside = across.is_index_below(grid.image_width)
                    Pointer(entry.address, "ptr")[i] = b.select(
                        inside, pixel.address, zeros.address
                    )
                end.value += _ENTRY
        start = image * scatter.image + down * scatter.down
        places = [start + column * scatter.across for column in columns]
        ahead = 2 * _STRIP * grid.step_across * sizes.channels
        yield _Strip(strip.equals(first), places, exist, table, end.value, ahead)


def _blocks(b: Builder, sizes: _Sizes, leftover: int) -> Iterator[tuple[Value, int | None]]:
    """Emit a Python loop's body for each block of channels, with its `count`."""
    with b.loop(0, sizes.channels - leftover, _LANES) as channel:
        yield channel, None
    if leftover:
        yield sizes.channels - leftover, leftover


def by_tap(weight: Array) -> Array:
    """[taps, channels]: the filters as `correlate` reads them."""
    channels = len(weight)
    filters = empty((weight.size // channels, channels))
    _order_by_tap(1, len(filters), channels, weight, filters)
    return filters


@Kernel
def _order_by_tap(
    b: Builder, _: Task, taps: Value, channels: Value, weight: Pointer, filters: Pointer
) -> None:
    with b.loop(0, taps) as tap, b.loop(0, channels) as channel:
        filters[tap * channels + channel] = weight[channel * taps + tap]


def correlate(
    patches: Patches,
    filters: Array,
    out: Array,
    scatter: Scatter,
    *,
    bias: Array | None = None,
    residual: Array | None = None,
    rectifier: Rectifier | None = None,
    want_moments: bool = False,
) -> Moments | None:
    """Each channel of each row of `out` is the sum over taps of that channel times its weight."""
    sizes, source = _source(patches)
    shape = (1, sizes.tasks, SUM_ROWS, sizes.padded_channels)
    sums = zeros(shape) if want_moments else None
    _depthwise(
        sizes.tasks, scatter, source, filters, bias, residual, out, sums,
        leftover=sizes.channels % _LANES, rectifier=rectifier,
    )  # fmt: skip
    if sums is None:
        return None
    return merge_moments(sums, sizes.channels, _pixel_counts(sizes, out.shape[2]))


@Kernel
def _depthwise(
    b: Builder,
    task: Task,
    scatter: Scatter,
    source: list[Any],
    filters: Pointer,
    bias: Pointer | None,
    residual: Pointer | None,
    out: Pointer,
    sums: Pointer | None,
    *,
    leftover: int,
    rectifier: Rectifier | None,
) -> None:
    sizes = source[0]
    for strip in _strips(b, task, scatter, *source):
        for channel, count in _blocks(b, sizes, leftover):
            start = b.zeros(_LANES) if bias is None else (bias + channel).load(_LANES, count)
            totals = [b.variable(start) for _ in range(_STRIP)]
            for tap, pixels in strip.taps(channel, count):
                weight = (filters + (tap * sizes.channels + channel)).load(_LANES, count)
                for total, pixel in zip(totals, pixels, strict=True):
                    total.value = b.multiply_add(pixel, weight, total.value)
            values = [total.value for total in totals]
            for place, value in zip(strip.places, values, strict=True):
                (out + (place + channel + 2 * _STRIP * scatter.across)).prefetch()
                value = finished(b, value, residual, place + channel, count, rectifier)
                (out + place + channel).store(value, count)
            if sums is not None:
                own = sums + (task.number * SUM_ROWS * sizes.padded_channels + channel)
                add_deviations(b, own, sizes.padded_channels, values, strip.is_first, strip.exist)


def weight_grad(patches: Patches, dy: Array, scatter: Scatter) -> Array:
    """[channels, taps]"""
    sizes, source = _source(patches)
    # The spare tap keeps tasks off each other's cache lines.
    sums = empty((sizes.tasks, sizes.taps + 1, sizes.padded_channels))
    _depthwise_weight_grad(sizes.tasks, scatter, source, dy, sums, leftover=sizes.channels % _LANES)
    grad = empty((sizes.padded_channels, sizes.taps))
    _add_up_taps(1, sizes, sums, grad)
    return grad[: sizes.channels]


@Kernel
def _depthwise_weight_grad(
    b: Builder,
    task: Task,
    scatter: Scatter,
    source: list[Any],
    dy: Pointer,
    sums: Pointer,
    *,
    leftover: int,
) -> None:
    sizes = source[0]
    sums += task.number * (sizes.taps + 1) * sizes.padded_channels
    with b.loop(0, sizes.taps * sizes.padded_channels, _LANES) as offset:
        (sums + offset).store(b.zeros(_LANES))
    for strip in _strips(b, task, scatter, *source):
        for channel, count in _blocks(b, sizes, leftover):
            starts = [dy + (place + channel) for place in strip.places]
            grads = [start.load(_LANES, count) for start in starts]
            for start in starts:
                (start + 2 * _STRIP * scatter.across).prefetch(nearest_cache=False)
            is_whole = strip.exist[-1]
            for applies, ragged in ((is_whole, False), (~is_whole, True)):
                with b.when(applies):
                    for tap, pixels in strip.taps(channel, count):
                        place = sums + (tap * sizes.padded_channels + channel)
                        total = pixels[0] * grads[0]
                        for pixel, grad, exists in [*zip(pixels, grads, strip.exist, strict=True)][
                            1:
                        ]:
                            added = b.multiply_add(pixel, grad, total)
                            total = b.select(exists, added, total) if ragged else added
                        place.store(place.load(_LANES) + total)


@Kernel
def _add_up_taps(b: Builder, _: Task, sizes: _Sizes, sums: Pointer, grad: Pointer) -> None:
    padded = sizes.padded_channels
    with b.loop(0, sizes.taps) as tap, b.loop(0, padded, _LANES) as channel:
        total = b.variable(b.constant(0, Type("double", _LANES)))
        with b.loop(0, sizes.tasks) as task:
            part = sums + ((task * (sizes.taps + 1) + tap) * padded + channel)
            total.value += part.load(_LANES).to("fpext", "double")
        rounded = total.value.to("fptrunc", "float")
        for lane in range(_LANES):
            (grad + ((channel + lane) * sizes.taps + tap)).store(rounded.shuffle(rounded, [lane]))
