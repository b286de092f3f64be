"""Group normalisation of dense float32 images, which returns the groups' centres and scales too."""

from __future__ import annotations

from oarlock.backends.cpu.native import normalization
from oarlock.backends.cpu.native.rows import LANES, Rows, each_row, split_rows, standardizing
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, round_up
from oarlock.backends.cpu.runtime.scripts import scripted, zeros
from oarlock.backends.shared.channel_maps import CHANNEL_BLOCK
from oarlock.foundation.dtypes import FLOAT64, Array


def _statistics(images: int, groups: int) -> tuple[Array, Array]:
    return empty((images, groups, 1), FLOAT64), empty((images, groups, 1), FLOAT64)


@scripted
def of_planes(
    x: Array, weight: Array | None, bias: Array | None, groups: int, epsilon: float
) -> tuple[Array, Array, Array]:
    """`x` is [images, channels, pixels], so each group is one run of memory."""
    images, channels, pixels = x.shape
    rows = split_rows(x.size, channels // groups * pixels)
    out, (center, scale) = empty(x.shape), _statistics(images, groups)
    _group_norm(rows.tasks, rows, groups, pixels, epsilon, x, weight, bias, out, center, scale)
    return out, center, scale


@Kernel
def _group_norm(
    b: Builder,
    task: Task,
    rows: Rows,
    groups: Value,
    pixels: Value,
    epsilon: Value,
    x: Pointer,
    weight: Pointer | None,
    bias: Pointer | None,
    out: Pointer,
    center: Pointer,
    scale: Pointer,
) -> None:
    width = rows.width // pixels
    with each_row(b, task, rows) as row:
        x, out = x + row * rows.width, out + row * rows.width
        center[row], scale[row], standardized = standardizing(b, x, rows.width, epsilon)
        with b.loop(0, width) as plane:
            channel = divmod(row, groups)[1] * width + plane
            gain, shift = (None if each is None else each[channel] for each in (weight, bias))
            for pixel, count in b.pieces(pixels, LANES):
                y = standardized(plane * pixels + pixel, count)
                y = y if gain is None else y * gain
                (out + plane * pixels + pixel).store(y if shift is None else y + shift, count)


@scripted
def of_pixels(
    x: Array, weight: Array | None, bias: Array | None, groups: int, epsilon: float
) -> tuple[Array, Array, Array]:
    """`x` is [images, pixels, channels]: batch norm's sweeps, with a map for each image."""
    images, _, channels = x.shape
    maps = zeros((images, 3, round_up(channels, CHANNEL_BLOCK)))
    center, scale = _statistics(images, groups)
    _group_maps(
        images, groups, channels // groups, maps.shape[2], epsilon,
        *normalization.moments(x), weight, bias, maps, center, scale,
    )  # fmt: skip
    return normalization.map_each_image(x, maps), center, scale


@Kernel
def _group_maps(
    b: Builder,
    task: Task,
    groups: Value,
    width: Value,
    padded: Value,
    epsilon: Value,
    means: Pointer,
    variances: Pointer,
    weight: Pointer | None,
    bias: Pointer | None,
    maps: Pointer,
    center: Pointer,
    scale: Pointer,
) -> None:
    def wide(x: Value) -> Value:
        return x.to("fpext", "double")

    maps, share = maps + task.number * 3 * padded, 1 / width.to("sitofp", "double")
    with b.loop(0, groups) as group:
        row = task.number * groups + group
        total, scatter = (b.variable(b.constant(0, Type("double"))) for _ in range(2))
        with b.loop(row * width, (row + 1) * width) as own:
            total.value += means[own]
        center[row] = mean = total.value * share
        with b.loop(row * width, (row + 1) * width) as own:
            scatter.value += variances[own] + (means[own] - mean) * (means[own] - mean)
        scale[row] = factor = 1 / b.intrinsic("sqrt", scatter.value * share + wide(epsilon))
        pivot = mean.to("fptrunc", "float")
        with b.loop(group * width, (group + 1) * width) as channel:
            gain = factor if weight is None else factor * wide(weight[channel])
            shift = (wide(pivot) - mean) * gain + (0 if bias is None else wide(bias[channel]))
            maps[channel] = pivot
            maps[padded + channel] = gain.to("fptrunc", "float")
            maps[2 * padded + channel] = shift.to("fptrunc", "float")
