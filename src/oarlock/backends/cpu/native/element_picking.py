"""Gathering, and adding to, single elements, with an array of indices for every axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu.native.strided import broadcast_strides
from oarlock.backends.cpu.native.tiling import Sizes, Tiling, lines, plan_tiles
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer
from oarlock.backends.cpu.runtime.kernel import Kernel, Task
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array


def gather(x: Array, indices: Sequence[Array], shape: Shape) -> Array:
    """`x[*indices]`. They are in range, may count back, and broadcast to `shape`."""
    out = empty(shape)
    _launch(x, indices, out, shape, adds=False)
    return out


def scatter_add(x: Array, indices: Sequence[Array], values: Array, shape: Shape) -> None:
    """`np.add.at`, in the same order. Any two indices may meet, so one thread does it all."""
    _launch(x, indices, values, shape, adds=True)


def _launch(x: Array, indices: Sequence[Array], picked: Array, shape: Shape, adds: bool) -> None:
    arrays = [picked, *(np.require(index, INT64, "A") for index in indices)]
    strides = [
        tuple(stride // each.itemsize for stride in broadcast_strides(each, len(shape)))
        for each in arrays
    ]
    tiling = plan_tiles(shape, tuple(reversed(range(len(shape)))), strides)
    tiling = _as_one_task(tiling) if adds else tiling
    axes = [[size, stride // x.itemsize] for size, stride in zip(x.shape, x.strides, strict=True)]
    steps = list(tiling.steps)
    _elements(tiling.tasks, tiling.sizes, tiling.table, steps, arrays, axes, x, adds=adds)


def _as_one_task(tiling: Tiling) -> Tiling:
    sizes = tiling.sizes
    planes = sizes.tiles // (sizes.tiles_down * sizes.tiles_across)
    whole = sizes._replace(
        tile_rows=sizes.rows, tile_length=sizes.length, tiles_down=1, tiles_across=1
    )
    return tiling._replace(sizes=whole._replace(tiles=planes, tiles_per_task=planes), tasks=1)


@Kernel
def _elements(
    b: Builder,
    task: Task,
    sizes: Sizes,
    table: Pointer,
    steps: Shape,
    arrays: list[Pointer],
    axes: list[Shape],
    x: Pointer,
    *,
    adds: bool,
) -> None:
    with lines(b, task, sizes, table, arrays, steps) as line, b.loop(0, line.length) as position:
        picked, *indices = (
            start + position * step for start, step in zip(line.starts, steps, strict=True)
        )
        element = x
        for index, (size, stride) in zip(indices, axes, strict=True):
            element += b.select(index[0] < 0, index[0] + size, index[0]) * stride
        if adds:
            element[0] += picked[0]
        else:
            picked[0] = element[0]
