"""How depthwise kernels walk their images: a strip of neighbouring pixels at a time.

They take one row of the filter after another. The strip's windows overlap, so a row loads each of
its source pixels once for all of them.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.native.moments import (
    MOST_ROWS_PER_TASK,
)
from oarlock.backends.cpu.native.patches import Grid, Patches, Scatter, padding
from oarlock.backends.cpu.native.tile import LINE
from oarlock.backends.cpu.runtime.allocator import scratch
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.dtypes import Array

LANES = 16
STRIP = 4
# Elements beyond the next strip at which fetching starts.
_LEAD = 512
# The rows of wider filters are taken one tap at a time, which bounds the size of the code.
_WIDEST_ROW = 7


class Row(NamedTuple):
    """What the kernels are compiled for: where a row's taps lie, and the step between windows."""

    offsets: tuple[int, ...]
    step: int

    @property
    def meetings(self) -> dict[int, list[tuple[int, int]]]:
        """For each source column of a strip: the taps that meet it, and for which pixel."""
        found = collections.defaultdict(list)
        for (tap, offset), pixel in itertools.product(enumerate(self.offsets), range(STRIP)):
            found[pixel * self.step + offset].append((tap, pixel))
        return dict(sorted(found.items()))


def row_of(patches: Patches) -> Row:
    assert patches.grid is not None and patches.taps is not None
    taps = patches.taps.tolist()
    offsets = [across - taps[0][1] for down, across, _ in taps if down == taps[0][0]]
    fits = 0 < len(offsets) <= _WIDEST_ROW
    return Row(tuple(offsets) if fits else (0,), patches.grid.step_across)


class Sizes(NamedTuple):
    strips: Any
    strips_per_task: Any
    tasks: Any
    channels: Any
    padded_channels: Any
    taps: Any
    table_size: Any


@functools.lru_cache(maxsize=1024)
def _plan(threads: int, rows: int, width: int, channels: int, taps: int) -> Sizes:
    strips = rows // width * ceil_div(width, STRIP)
    per_task = min(
        items_per_task(strips, STRIP * channels * max(taps, 1)), MOST_ROWS_PER_TASK // STRIP
    )
    padded, table_size = round_up(channels, LANES), round_up(2 * (1 + STRIP) * taps, LINE) + LINE
    return Sizes(strips, per_task, ceil_div(strips, per_task), channels, padded, taps, table_size)


@functools.lru_cache(maxsize=256)
def pixel_counts(sizes: Sizes, width: int) -> Array:
    """The pixels of each task."""
    bounds = np.minimum(np.arange(sizes.tasks + 1) * sizes.strips_per_task, sizes.strips)
    lines, strips = np.divmod(bounds, ceil_div(width, STRIP))
    return constant(np.diff(lines * width + strips * STRIP))


def source_of(patches: Patches) -> tuple[Sizes, list[Any]]:
    """The sizes, and the arguments that `strips_of` takes."""
    grid, threads, channels = patches.grid, thread_count(), patches.pixel_stride
    assert grid is not None
    sizes = _plan(threads, patches.rows, grid.width, channels, patches.tap_count)
    tables = scratch(threads * sizes.table_size)
    return sizes, [sizes, grid, patches.data, patches.taps, padding(channels), tables]


class Strip(NamedTuple):
    is_first: Value
    # Of each pixel in the result. Those past the end of the line have the first one's.
    places: list[Value]
    exist: list[Value]
    row: Row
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

    def fetch_ahead(self, sizes: Sizes, channel: Value, result: Pointer, across: Value) -> None:
        """Fetch one block's share of a later strip, the sources in the order of memory.

        The hardware does not foresee the blocks, which step through several pixels abreast.
        """
        pixels = STRIP * len(self.fresh)
        for start, line in itertools.product(self.fresh, range(pixels)):
            (start + ((sizes.channels + channel) * pixels + _LEAD + line * LINE)).prefetch()
        for place in self.places:
            (result + (place + 2 * STRIP * across + channel)).prefetch()


def strips_of(
    b: Builder,
    task: Task,
    row: Row,
    scatter: Scatter,
    sizes: Sizes,
    grid: Grid,
    data: Pointer,
    taps: Pointer,
    zeros: Pointer,
    tables: Pointer,
) -> Iterator[Strip]:
    """Emit a Python loop's body for each of the task's strips."""
    table = Pointer((tables + task.worker * sizes.table_size).address, "i64")
    first = task.number * sizes.strips_per_task
    with b.loop(first, b.minimum(first + sizes.strips_per_task, sizes.strips)) as strip:
        line, along = divmod(strip, ceil_div(grid.width, STRIP))
        image, down = divmod(line, grid.height)
        left = along * STRIP
        exist = [left + i < grid.width for i in range(STRIP)]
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
        yield Strip(strip.equals(first), places, exist, row, table, end.value, fresh)


def channel_blocks(b: Builder, sizes: Sizes, leftover: int) -> Iterator[tuple[Value, int | None]]:
    """Emit a Python loop's body for each block of channels, with its `count`."""
    with b.loop(0, sizes.channels - leftover, LANES) as channel:
        yield channel, None
    if leftover:
        yield sizes.channels - leftover, leftover
