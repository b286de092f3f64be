"""Weights in the order that the tile reads them: panels shaped [taps, depth, tile_columns]."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array


class Weights(NamedTuple):
    """One matrix for each group. Either `depth_stride` or `column_stride` must be 1."""

    data: Array
    columns: int
    depth_stride: int
    column_stride: int
    group_stride: int
    # `data` comes from `pack`, which has settled the order within a group.
    is_packed: bool = False


class Source(NamedTuple):
    """The sizes of weights that are being packed. Fields are ints, or run-time values."""

    depth: Any
    taps: Any
    # Whichever of the weights' strides is not 1.
    stride: Any


def packed_shape(groups: int, columns: int, length: int) -> Shape:
    width = current_target().tile_columns
    return groups, ceil_div(columns, width), length, width


def pack(matrices: Array) -> Array:
    """The panels of weights shaped [groups, columns, taps * depth], with a dense last axis."""
    groups, columns, length = matrices.shape
    panels = empty(packed_shape(groups, columns, length))
    group_stride, column_stride, _ = (stride // matrices.itemsize for stride in matrices.strides)
    sizes = Source(length, 1, column_stride)
    _pack_panel(groups * panels.shape[1], sizes, columns, group_stride, matrices, panels)
    return panels


def packed_weights(panels: Array, columns: int) -> Weights:
    return Weights(panels, columns, 0, 1, panels[0].size, is_packed=True)


@Kernel
def _pack_panel(
    b: Builder,
    task: Task,
    sizes: Source,
    columns: Value,
    group_stride: Value,
    weights: Pointer,
    panels: Pointer,
) -> None:
    tile_columns = b.target.tile_columns
    group, panel = divmod(task.number, ceil_div(columns, tile_columns))
    left = panel * tile_columns
    weights += group * group_stride + left * sizes.stride
    width = b.minimum(tile_columns, columns - left)
    pack_columns(b, panels + task.number * sizes.depth * tile_columns, weights, None, sizes, width)


def _tap_start(taps: Pointer | None, tap: Value) -> Value | int:
    return 0 if taps is None else taps[tap * 3 + 2]


def pack_rows(
    b: Builder,
    packed: Pointer,
    weights: Pointer,
    taps: Pointer | None,
    sizes: Source,
    width: Value,
    ragged: bool,
) -> None:
    """Copy weights with adjacent columns into panels shaped [taps, depth, tile_columns]."""
    lanes, tile_columns = b.target.lanes, b.target.tile_columns
    with b.loop(0, sizes.depth) as k, b.loop(0, sizes.taps) as tap:
        source = weights + (k * sizes.stride + _tap_start(taps, tap))
        destination = packed + (tap * sizes.depth + k) * tile_columns
        with b.loop(0, width, tile_columns) as left:
            (source + left + 16 * sizes.stride).prefetch()
            for offset in range(0, tile_columns, lanes):
                vector = (source + left + offset).load(
                    lanes, width - left - offset if ragged else None
                )
                (destination + left * sizes.taps * sizes.depth + offset).store(vector)


def pack_columns(
    b: Builder, packed: Pointer, weights: Pointer, taps: Pointer | None, sizes: Source, width: Value
) -> None:
    """The same panels, from weights whose columns each lie along memory."""
    lanes, tile_columns = b.target.lanes, b.target.tile_columns
    with (
        b.loop(0, ceil_div(width, tile_columns) * tile_columns, lanes) as left,
        b.loop(0, sizes.taps) as tap,
    ):
        panel, offset = divmod(left, tile_columns)
        destination = packed + ((panel * sizes.taps + tap) * sizes.depth * tile_columns + offset)
        # Columns past the end repeat the last one. Their results are never stored.
        sources = [
            weights + (b.minimum(left + j, width - 1) * sizes.stride + _tap_start(taps, tap))
            for j in range(lanes)
        ]
        for k, count in b.pieces(sizes.depth, lanes):
            block = b.transposed([(source + k).load(lanes, count) for source in sources])
            for i, vector in enumerate(block):
                with b.when(b.lift(lanes if count is None else count, k.type) > i):
                    (destination + (k + i) * tile_columns).store(vector)
