"""Convolutions with one filter per channel. With no matrix product, vectors span channels.

Both kernels take a strip of neighbouring pixels at a time, and one row of the filter after another.
The strip's windows overlap, so a row loads each of its source pixels once for all of them.
"""

from __future__ import annotations

import collections
import functools
import itertools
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
# Elements beyond the next strip at which fetching starts.
_LEAD = 512
# The rows of wider filters are taken one tap at a time, which bounds the size of the code.
_WIDEST_ROW = 7


class _Row(NamedTuple):
    """What the kernels are compiled for: where a row's taps lie, and the step between windows."""

    offsets: tuple[int, ...]
    step: int

    @property
    def meetings(self) -> dict[int, list[tuple[int, int]]]:
        """For each source column of a strip: the taps that meet it, and for which pixel."""
        found = collections.defaultdict(list)
        for (tap, offset), pixel in itertools.product(enumerate(self.offsets), range(_STRIP)):
            found[pixel * self.step + offset].append((tap, pixel))
        return dict(sorted(found.items()))


def _row_of(patches: Patches) -> _Row:
    assert patches.grid is not None and patches.taps is not None
    taps = patches.taps.tolist()
    offsets = [across - taps[0][1] for down, across, _ in taps if down == taps[0][0]]
    fits = 0 < len(offsets) <= _WIDEST_ROW
    return _Row(tuple(offsets) if fits else (0,), patches.grid.step_across)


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
        items_per_task(strips, _STRIP * channels * max(taps, 1)), MOST_ROWS_PER_TASK // _STRIP
    )
    padded, table_size = round_up(channels, _LANES), round_up(2 * (1 + _STRIP) * taps, LINE) + LINE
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
    # Of each pixel in the result. Those past the end of the line have the first one's.
    places: list[Value]
    exist: list[Value]
    row: _Row
    # For each row of the filter that meets the image: its taps' places, and its columns' addresses.
    table: Pointer
    table_end: Value
    # Where the strip starts on each source line that no earlier line of results has read.
    fresh: list[Pointer]

    def rows(self, channel: Value) -> Iterator[tuple[list[Value], list[Pointer]]]:
        """Emit a Python loop's body for each entry of the table."""
        b, taps = self.table.builder, len(self.row.offsets)
        size = taps + len(self.row.meetings)

        with b.loop(0, self.table_end, size) as offset:
            entry = self.table + offset
            addresses = Pointer(entry.address, "ptr")
            starts = [Pointer(addresses[i], "float") + channel for i in range(taps, size)]
            yield [entry[tap] for tap in range(taps)], starts

    def fetch_ahead(self, sizes: _Sizes, channel: Value, result: Pointer, across: Value) -> None:
        """Fetch one block's share of a later strip, the sources in the order of memory.

        The hardware does not foresee the blocks, which step through several pixels abreast.
        """
        pixels = _STRIP * len(self.fresh)
        for start, line in itertools.product(self.fresh, range(pixels)):
            (start + ((sizes.channels + channel) * pixels + _LEAD + line * LINE)).prefetch()
        for place in self.places:
            (result + (place + 2 * _STRIP * across + channel)).prefetch()


def _strips(
    b: Builder,
    task: Task,
    row: _Row,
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
        end = b.variable(0)
        with b.loop(0, sizes.taps, len(row.offsets)) as first_tap:
            tap = taps + first_tap * 3
            source_line = down * grid.step_down + tap[0]
            with b.when(source_line.is_index_below(grid.image_height)):
                line_start = (image * grid.image_height + source_line) * grid.image_width
                entry, first_column = table + end.value, left * row.step + tap[1]
                for i in range(len(row.offsets)):
                    entry[i] = tap[i * 3 + 2]
                addresses = Pointer((entry + len(row.offsets)).address, "ptr")
                for i, column in enumerate(row.meetings):
                    across = first_column + column
                    pixel = data + (line_start + across) * sizes.channels
                    inside = across.is_index_below(grid.image_width)
                    addresses[i] = b.select(inside, pixel.address, zeros.address)
                end.value += len(row.offsets) + len(row.meetings)
        start = image * scatter.image + down * scatter.down + left * scatter.across
        places = [start + b.select(x, i * scatter.across, 0) for i, x in enumerate(exist)]
        # The taps are in order of their lines, or in the reverse of it.
        lowest = b.variable(0)
        with b.when(sizes.taps > 0):
            lowest.value = down * grid.step_down + b.maximum(taps[0], taps[(sizes.taps - 1) * 3])
        corner = (image * grid.image_height + lowest.value) * grid.image_width + left * row.step
        lines = range(min(row.step, 2))
        fresh = [data + (corner - i * grid.image_width) * sizes.channels for i in lines]
        yield _Strip(strip.equals(first), places, exist, row, table, end.value, fresh)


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
        row=_row_of(patches), leftover=sizes.channels % _LANES, rectifier=rectifier,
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
    row: _Row,
    leftover: int,
    rectifier: Rectifier | None,
) -> None:
    sizes = source[0]
    for strip in _strips(b, task, row, scatter, *source):
        for channel, count in _blocks(b, sizes, leftover):
            strip.fetch_ahead(sizes, channel, out, scatter.across)
            start = b.zeros(_LANES) if bias is None else (bias + channel).load(_LANES, count)
            totals = [b.variable(start) for _ in range(_STRIP)]
            for taps, columns in strip.rows(channel):
                starts = [filters + (tap * sizes.channels + channel) for tap in taps]
                weights = [start.load(_LANES, count) for start in starts]
                for column, meetings in zip(columns, row.meetings.values(), strict=True):
                    x = column.load(_LANES, count)
                    for tap, pixel in meetings:
                        totals[pixel].value = b.multiply_add(x, weights[tap], totals[pixel].value)
            values = [total.value for total in totals]
            # Pixels that do not exist go first, and are overwritten.
            for place, value in reversed([*zip(strip.places, values, strict=True)]):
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
    _depthwise_weight_grad(
        sizes.tasks,
        scatter,
        source,
        dy,
        sums,
        row=_row_of(patches),
        leftover=sizes.channels % _LANES,
    )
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
    row: _Row,
    leftover: int,
) -> None:
    sizes = source[0]
    sums += task.number * (sizes.taps + 1) * sizes.padded_channels
    with b.loop(0, sizes.taps * sizes.padded_channels, _LANES) as offset:
        (sums + offset).store(b.zeros(_LANES))
    for strip in _strips(b, task, row, scatter, *source):
        for channel, count in _blocks(b, sizes, leftover):
            strip.fetch_ahead(sizes, channel, dy, scatter.across)
            grads = [(dy + (place + channel)).load(_LANES, count) for place in strip.places]
            is_whole = strip.exist[-1]
            for applies, ragged in ((is_whole, False), (~is_whole, True)):
                with b.when(applies):
                    for taps, columns in strip.rows(channel):
                        places = [sums + (tap * sizes.padded_channels + channel) for tap in taps]
                        totals = [place.load(_LANES) for place in places]
                        for column, meetings in zip(columns, row.meetings.values(), strict=True):
                            x = column.load(_LANES, count)
                            for tap, pixel in meetings:
                                added = b.multiply_add(x, grads[pixel], totals[tap])
                                if ragged:
                                    added = b.select(strip.exist[pixel], added, totals[tap])
                                totals[tap] = added
                        for place, total in zip(places, totals, strict=True):
                            place.store(total)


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
