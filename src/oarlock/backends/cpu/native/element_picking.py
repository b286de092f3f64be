"""Gathering, and adding to, single elements, with an array of indices for every axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu.native.tiling import Sizes, Tiling, lines, plan_tiles
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task
from oarlock.backends.shared.strides import broadcast_strides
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
    steps, moving = list(tiling.steps), tuple(map(bool, tiling.steps[1:]))
    _elements(
        tiling.tasks, tiling.sizes, tiling.table, steps, arrays, axes, x, moving=moving, adds=adds
    )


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
    axes: list[list[Value]],
    x: Pointer,
    *,
    moving: tuple[bool, ...],
    adds: bool,
) -> None:
    """`moving` tells which indices change along a line. The others are read once for it."""
    with lines(b, task, sizes, table, arrays, steps) as line:

        def offset(axis: int, position: Index) -> Value:
            index = line.starts[1 + axis][position * steps[1 + axis]]
            size, stride = axes[axis]
            return (index + (size & (index >> 63))) * stride

        origin = x + sum(offset(axis, 0) for axis, moves in enumerate(moving) if not moves)
        with b.loop(0, line.length) as position:
            shifts = (offset(axis, position) for axis, moves in enumerate(moving) if moves)
            element, picked = origin + sum(shifts), line.starts[0] + position * steps[0]
            if adds:
                element[0] += picked[0]
            else:
                picked[0] = element[0]
