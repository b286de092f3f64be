"""The passes of batch normalisation, over dense [pixels, channels] matrices.

Each is one sweep along memory. `reference.normalization` says what they compute.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.channel_vectors import add_up_gradient_sums, table
from oarlock.backends.cpu.native.channel_vectors import for_channels as for_channels
from oarlock.backends.cpu.native.epilogue import rectified
from oarlock.backends.cpu.native.moments import (
    MOST_ROWS_PER_TASK,
    SUM_ROWS,
    add_deviations,
    even_counts,
    merge_moments,
)
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.scripts import zeros
from oarlock.backends.shared.channel_maps import (
    CHANNEL_BLOCK,
    ChannelMap,
    Moments,
    Rectifier,
    mask_bytes,
)
from oarlock.foundation.dtypes import UINT8, Array

_BITS = Type(f"i{CHANNEL_BLOCK}")


class _Sweep(NamedTuple):
    """No task spans two images. A matrix counts as one."""

    pixels: Any
    channels: Any
    padded_channels: Any
    pixels_per_task: Any
    tasks_per_image: Any
    tasks: Any

    @staticmethod
    def over(x: Array) -> _Sweep:
        images, pixels, channels = (1, *x.shape)[-3:]
        per_task = min(items_per_task(images * pixels, channels), MOST_ROWS_PER_TASK)
        parts, padded = ceil_div(pixels, per_task), round_up(channels, CHANNEL_BLOCK)
        return _Sweep(pixels, channels, padded, per_task, parts, images * parts)

    def rows_of(self, task: Task) -> tuple[Value, Value]:
        image, part = divmod(task.number, self.tasks_per_image)
        first = image * self.pixels + part * self.pixels_per_task
        return first, first.builder.minimum(first + self.pixels_per_task, (image + 1) * self.pixels)

    def run(self, kernel: Kernel, *arguments: Any, **constants: Any) -> None:
        kernel(self.tasks, self, *arguments, leftover=self.channels % CHANNEL_BLOCK, **constants)


class _Block:
    """Emits the accesses to one block of channels of one pixel."""

    def __init__(self, sweep: _Sweep, pixel: Value, channel: Value, count: int | None) -> None:
        self.pixel, self.channel, self.count = pixel, channel, count
        self.offset: Value = pixel * sweep.channels + channel
        self.padded: Value = sweep.padded_channels

    def load(self, matrix: Pointer) -> Value:
        return (matrix + self.offset).load(CHANNEL_BLOCK, self.count)

    def store(self, matrix: Pointer, value: Value) -> None:
        (matrix + self.offset).store(value, self.count)

    def vector(self, table: Pointer, row: int = 0) -> Value:
        return (table + (row * self.padded + self.channel)).load(CHANNEL_BLOCK)

    def mapped(self, matrix: Pointer, table: Pointer) -> Value:
        center, gain, shift = (self.vector(table, row) for row in range(3))
        return matrix.builder.multiply_add(self.load(matrix) - center, gain, shift)

    def bits(self, mask: Pointer) -> Pointer:
        position = (self.pixel * self.padded + self.channel) // CHANNEL_BLOCK
        return Pointer(mask.address, _BITS.element) + position

    def masked(self, matrix: Pointer, mask: Pointer | None) -> Value:
        if mask is None:
            return self.load(matrix)
        keep = self.bits(mask)[0].convert("bitcast", Type("i1", CHANNEL_BLOCK))
        return matrix.builder.select(keep, self.load(matrix), 0)


def _blocks(b: Builder, task: Task, sweep: _Sweep, leftover: int) -> Iterator[_Block]:
    with b.loop(*sweep.rows_of(task)) as pixel:
        with b.loop(0, sweep.channels - leftover, CHANNEL_BLOCK) as channel:
            yield _Block(sweep, pixel, channel, None)
        if leftover:
            yield _Block(sweep, pixel, sweep.channels - leftover, leftover)


def _map_table(channel_map: ChannelMap | None) -> Array | None:
    return None if channel_map is None else table(*channel_map, is_map=True)


def moments(x: Array) -> Moments:
    """Of each channel, or of each channel of each image if `x` is [images, pixels, channels]."""
    sweep = _Sweep.over(x)
    sums = zeros(
        (
            sweep.tasks // sweep.tasks_per_image,
            sweep.tasks_per_image,
            SUM_ROWS,
            sweep.padded_channels,
        )
    )
    sweep.run(_channel_moments, x, sums)
    return merge_moments(sums, sweep.channels, even_counts(sweep.pixels, sweep.pixels_per_task))


@Kernel
def _channel_moments(
    b: Builder, task: Task, sweep: _Sweep, x: Pointer, sums: Pointer, *, leftover: int
) -> None:
    sums += task.number * SUM_ROWS * sweep.padded_channels
    first, _ = sweep.rows_of(task)
    for block in _blocks(b, task, sweep, leftover):
        is_first = block.pixel.equals(first)
        add_deviations(b, sums + block.channel, sweep.padded_channels, [block.load(x)], is_first)


def normalize(
    x: Array,
    x_map: ChannelMap,
    z: Array | None,
    z_map: ChannelMap | None,
    rectifier: Rectifier | None,
    out: Array | None = None,
) -> tuple[Array, Array | None]:
    sweep = _Sweep.over(x)
    y = empty(x.shape) if out is None else out
    mask = empty((sweep.pixels, mask_bytes(sweep.channels)), UINT8) if rectifier else None
    sweep.run(
        _normalize,
        x,
        _map_table(x_map),
        z,
        _map_table(z_map),
        y,
        mask,
        rectifier=rectifier,
    )
    return y, mask


def map_each_image(x: Array, tables: Array) -> Array:
    """`x` is [images, pixels, channels], and each image has the table of a `ChannelMap`."""
    y = empty(x.shape)
    _Sweep.over(x).run(_normalize, x, tables, None, None, y, None, rectifier=None)
    return y


@Kernel
def _normalize(
    b: Builder,
    task: Task,
    sweep: _Sweep,
    x: Pointer,
    x_table: Pointer,
    z: Pointer | None,
    z_table: Pointer | None,
    y: Pointer,
    mask: Pointer | None,
    *,
    leftover: int,
    rectifier: Rectifier | None,
) -> None:
    x_table += task.number // sweep.tasks_per_image * 3 * sweep.padded_channels
    for block in _blocks(b, task, sweep, leftover):
        value = block.mapped(x, x_table)
        if z is not None:
            value += block.load(z) if z_table is None else block.mapped(z, z_table)
        if mask is not None and rectifier is not None:
            passes = value > 0
            if rectifier.ceiling is not None:
                passes &= value < rectifier.ceiling
            block.bits(mask)[0] = passes.convert("bitcast", _BITS)
        block.store(y, rectified(b, value, rectifier))


def gradient_sums(dy: Array, mask: Array | None, x: Array, center: Array) -> tuple[Array, Array]:
    sweep = _Sweep.over(x)
    sums = zeros((sweep.tasks, SUM_ROWS, sweep.padded_channels))
    sweep.run(_gradient_sums, dy, mask, x, table(center), sums)
    return add_up_gradient_sums(sums, center)


@Kernel
def _gradient_sums(
    b: Builder,
    task: Task,
    sweep: _Sweep,
    dy: Pointer,
    mask: Pointer | None,
    x: Pointer,
    center: Pointer,
    sums: Pointer,
    *,
    leftover: int,
) -> None:
    totals = sums + task.number * SUM_ROWS * sweep.padded_channels
    products = totals + sweep.padded_channels
    for block in _blocks(b, task, sweep, leftover):
        grad, deviation = block.masked(dy, mask), block.load(x) - block.vector(center)
        (totals + block.channel).store(block.vector(totals) + grad)
        (products + block.channel).store(b.multiply_add(grad, deviation, block.vector(products)))


def input_grad(
    dy: Array,
    mask: Array | None,
    gain: Array,
    x: Array,
    x_map: ChannelMap | None,
    keep_masked: bool,
    out: Array | None = None,
) -> tuple[Array, Array | None]:
    sweep = _Sweep.over(x)
    dx = empty(x.shape) if out is None else out
    masked = empty(x.shape) if keep_masked else None
    sweep.run(_normalize_grad, dy, mask, table(gain), x, _map_table(x_map), dx, masked)
    return dx, masked


@Kernel
def _normalize_grad(
    b: Builder,
    task: Task,
    sweep: _Sweep,
    dy: Pointer,
    mask: Pointer | None,
    gain: Pointer,
    x: Pointer,
    x_table: Pointer | None,
    dx: Pointer,
    masked: Pointer | None,
    *,
    leftover: int,
) -> None:
    for block in _blocks(b, task, sweep, leftover):
        grad = block.masked(dy, mask)
        through_moments = 0 if x_table is None else block.mapped(x, x_table)
        block.store(dx, b.multiply_add(grad, block.vector(gain), through_moments))
        if masked is not None:
            block.store(masked, grad)
