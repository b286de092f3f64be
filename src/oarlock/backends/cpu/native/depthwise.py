"""Convolutions with one filter per channel. With no matrix product, vectors span channels."""

from __future__ import annotations

from typing import Any

from oarlock.backends.cpu.native.epilogue import Rectifier, finished
from oarlock.backends.cpu.native.moments import (
    SUM_ROWS,
    add_deviations,
    merge_moments,
)
from oarlock.backends.cpu.native.patches import Patches, Scatter
from oarlock.backends.cpu.native.strips import (
    LANES,
    STRIP,
    Row,
    Sizes,
    channel_blocks,
    pixel_counts,
    row_of,
    source_of,
    strips_of,
)
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.backends.cpu.runtime.scripts import zeros
from oarlock.backends.shared.channel_maps import Moments
from oarlock.foundation.dtypes import Array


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
    sizes, source = source_of(patches)
    shape = (1, sizes.tasks, SUM_ROWS, sizes.padded_channels)
    sums = zeros(shape) if want_moments else None
    _depthwise(
        sizes.tasks, scatter, source, filters, bias, residual, out, sums,
        row=row_of(patches), leftover=sizes.channels % LANES, rectifier=rectifier,
    )  # fmt: skip
    if sums is None:
        return None
    return merge_moments(sums, sizes.channels, pixel_counts(sizes, out.shape[2]))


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
    row: Row,
    leftover: int,
    rectifier: Rectifier | None,
) -> None:
    sizes = source[0]
    for strip in strips_of(b, task, row, scatter, *source):
        for channel, count in channel_blocks(b, sizes, leftover):
            strip.fetch_ahead(sizes, channel, out, scatter.across)
            start = b.zeros(LANES) if bias is None else (bias + channel).load(LANES, count)
            totals = [b.variable(start) for _ in range(STRIP)]
            for taps, columns in strip.rows(channel):
                starts = [filters + (tap * sizes.channels + channel) for tap in taps]
                weights = [start.load(LANES, count) for start in starts]
                for column, meetings in zip(columns, row.meetings.values(), strict=True):
                    x = column.load(LANES, count)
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
    sizes, source = source_of(patches)
    # The spare tap keeps tasks off each other's cache lines.
    sums = empty((sizes.tasks, sizes.taps + 1, sizes.padded_channels))
    _depthwise_weight_grad(
        sizes.tasks,
        scatter,
        source,
        dy,
        sums,
        row=row_of(patches),
        leftover=sizes.channels % LANES,
    )
    grad = empty((sizes.padded_channels, sizes.taps))
    # Many threads make many sums, and then adding them up is worth sharing too.
    vectors = grad.size // LANES
    per_task = items_per_task(vectors, sizes.tasks * LANES)
    _add_up_taps(ceil_div(vectors, per_task), vectors, per_task, sizes, sums, grad)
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
    row: Row,
    leftover: int,
) -> None:
    sizes = source[0]
    sums += task.number * (sizes.taps + 1) * sizes.padded_channels
    with b.loop(0, sizes.taps * sizes.padded_channels, LANES) as offset:
        (sums + offset).store(b.zeros(LANES))
    for strip in strips_of(b, task, row, scatter, *source):
        for channel, count in channel_blocks(b, sizes, leftover):
            strip.fetch_ahead(sizes, channel, dy, scatter.across)
            grads = [(dy + (place + channel)).load(LANES, count) for place in strip.places]
            is_whole = strip.exist[-1]
            for applies, ragged in ((is_whole, False), (~is_whole, True)):
                with b.when(applies):
                    for taps, columns in strip.rows(channel):
                        places = [sums + (tap * sizes.padded_channels + channel) for tap in taps]
                        totals = [place.load(LANES) for place in places]
                        for column, meetings in zip(columns, row.meetings.values(), strict=True):
                            x = column.load(LANES, count)
                            for tap, pixel in meetings:
                                added = b.multiply_add(x, grads[pixel], totals[tap])
                                if ragged:
                                    added = b.select(strip.exist[pixel], added, totals[tap])
                                totals[tap] = added
                        for place, total in zip(places, totals, strict=True):
                            place.store(total)


@Kernel
def _add_up_taps(
    b: Builder,
    own: Task,
    vectors: Value,
    per_task: Value,
    sizes: Sizes,
    sums: Pointer,
    grad: Pointer,
) -> None:
    padded, first = sizes.padded_channels, own.number * per_task
    with b.loop(first, b.minimum(first + per_task, vectors)) as vector:
        block, tap = divmod(vector, sizes.taps)
        channel = block * LANES
        total = b.variable(b.constant(0, Type("double", LANES)))
        with b.loop(0, sizes.tasks) as task:
            part = sums + ((task * (sizes.taps + 1) + tap) * padded + channel)
            total.value += part.load(LANES).to("fpext", "double")
        rounded = total.value.to("fptrunc", "float")
        for lane in range(LANES):
            (grad + ((channel + lane) * sizes.taps + tap)).store(rounded.shuffle(rounded, [lane]))
