"""`patches @ weights`: matrix products, convolution, and convolution's input gradient.

A task is a block of rows by a block of columns. The thread packs those columns' weights into its
own scratch memory, where they stay in its L2 cache, and reads the rows in place. Each tile runs
the whole depth, so the epilogue sees finished sums in registers. Weights that serve many calls can
be packed once, beforehand.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.epilogue import finished
from oarlock.backends.cpu.native.moments import (
    MOST_ROWS_PER_TASK,
    SUM_ROWS,
    add_deviations,
    even_counts,
    merge_moments,
)
from oarlock.backends.cpu.native.packing import (
    Source,
    Weights,
    pack_columns,
    pack_rows,
    packed_shape,
)
from oarlock.backends.cpu.native.patches import Grid, GridPoint, Patches, Scatter, padding
from oarlock.backends.cpu.native.tile import LINE, SHORT_ROWS, Edge, ReadAhead, Tile, panel_vectors
from oarlock.backends.cpu.runtime.allocator import scratch
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, round_up
from oarlock.backends.cpu.runtime.scripts import zeros
from oarlock.backends.cpu.runtime.target import Target, current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.backends.shared.channel_maps import Moments, Rectifier
from oarlock.foundation.dtypes import INT64, Array

# Elements of packed weights per task: half of a small L2 cache.
_PACKED_ELEMENTS = 2**16
# Multiply-adds below which a task is not worth handing to another thread.
_LEAST_TASK_WORK = 2**18
_MOST_LINES_FETCHED = 4


class _Sizes(NamedTuple):
    rows: Any
    columns: Any
    depth: Any
    taps: Any
    pixel_stride: Any
    patch_group_stride: Any
    # Whichever of the weights' strides is not 1.
    weight_stride: Any
    weight_group_stride: Any
    out_row_stride: Any
    out_group_stride: Any


class _Blocks(NamedTuple):
    rows: Any
    columns: Any
    down: Any
    across: Any
    scratch_per_worker: Any


def multiply(
    patches: Patches,
    weights: Weights,
    groups: int,
    out: Array,
    out_row_stride: int,
    out_group_stride: int,
    *,
    scatter: Scatter | None = None,
    bias: Array | None = None,
    residual: Array | None = None,
    rectifier: Rectifier | None = None,
    want_moments: bool = False,
) -> Moments | None:
    """Write each group's product into `out`. `bias` and the moments run over groups and columns."""
    target, threads = current_target(), thread_count()
    rows, columns, taps = patches.rows, weights.columns, patches.tap_count
    blocks = _plan(target, threads, groups, rows, columns, taps, patches.depth)
    transposed = weights.column_stride != 1
    if weights.is_packed:
        assert weights.data.shape == packed_shape(groups, columns, taps * patches.depth)
    sizes = _Sizes(
        rows, columns, patches.depth, taps, patches.pixel_stride, patches.group_stride,
        weights.column_stride if transposed else weights.depth_stride, weights.group_stride,
        out_row_stride, out_group_stride,
    )  # fmt: skip
    padded = round_up(columns, target.tile_columns)
    sums = zeros((groups, blocks.down, SUM_ROWS, padded)) if want_moments else None
    outside = None if patches.taps is None else padding(patches.depth)
    _gemm(
        groups * blocks.across * blocks.down,
        sizes, blocks, patches.grid, scatter,
        patches.data, patches.taps, outside,
        weights.data, bias, residual, out, sums,
        scratch(threads * blocks.scratch_per_worker), zeros((threads,), INT64),
        is_packed=weights.is_packed, transposed=transposed, edge=Edge.of(columns, target),
        rectifier=rectifier,
    )  # fmt: skip
    return None if sums is None else merge_moments(sums, columns, even_counts(rows, blocks.rows))


@functools.lru_cache(maxsize=1024)
def _plan(
    target: Target, threads: int, groups: int, rows: int, columns: int, taps: int, depth: int
) -> _Blocks:
    length = max(taps * depth, 1)
    panels, tiles = ceil_div(columns, target.tile_columns), ceil_div(rows, target.tile_rows)
    work = groups * rows * columns * (length + LINE)  # Storing a sum takes time too.
    wanted = 1 if threads == 1 else max(1, min(16 * threads, work // _LEAST_TASK_WORK))
    block_panels = max(1, _PACKED_ELEMENTS // (length * target.tile_columns))
    if rows < columns:
        # Threads that share columns each pack them, so with few rows it is better not to share.
        block_panels = min(block_panels, max(1, groups * panels // min(wanted, 4 * threads)))
    block_panels = ceil_div(panels, ceil_div(panels, block_panels))
    across = ceil_div(panels, block_panels)
    enough = rows < columns and groups * across >= min(wanted, 4 * threads)
    down = max(
        1 if enough else ceil_div(wanted, groups * across), ceil_div(rows, MOST_ROWS_PER_TASK)
    )
    block_rows = ceil_div(tiles, down) * target.tile_rows
    block_columns = block_panels * target.tile_columns
    per_worker = block_columns * length + 2 * (target.tile_rows + 1) * taps
    down = ceil_div(rows, block_rows)
    return _Blocks(block_rows, block_columns, down, across, round_up(per_worker, LINE))


@Kernel
def _gemm(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    blocks: _Blocks,
    grid: Grid | None,
    scatter: Scatter | None,
    data: Pointer,
    taps: Pointer | None,
    zeros: Pointer,
    weights: Pointer,
    bias: Pointer | None,
    residual: Pointer | None,
    out: Pointer,
    sums: Pointer | None,
    workspace: Pointer,
    packed_block: Pointer,
    *,
    is_packed: bool,
    transposed: bool,
    edge: Edge,
    rectifier: Rectifier | None,
) -> None:
    lanes, tile_rows, tile_columns = b.target.lanes, b.target.tile_rows, b.target.tile_columns
    column_block, block_down = divmod(task.number, blocks.down)
    group, block_across = divmod(column_block, blocks.across)
    first_row, first_column = block_down * blocks.rows, block_across * blocks.columns
    row_stop = b.minimum(first_row + blocks.rows, sizes.rows)
    width = b.minimum(blocks.columns, sizes.columns - first_column)
    length = sizes.taps * sizes.depth

    packed = workspace + task.worker * blocks.scratch_per_worker
    tap_table = _TapTable(b, packed + blocks.columns * length)
    weights += group * sizes.weight_group_stride
    row_tiles, ahead = ceil_div(row_stop - first_row, tile_rows), None
    if is_packed:
        packed = weights + first_column * length
        ahead = ReadAhead(b, packed + blocks.columns * length, row_tiles)
    else:
        with b.when(~packed_block[task.worker].equals(column_block + 1)):
            packed_block[task.worker] = column_block + 1
            source = Source(sizes.depth, sizes.taps, sizes.weight_stride)
            if transposed:
                pack_columns(
                    b, packed, weights + first_column * sizes.weight_stride, taps, source, width
                )
            else:
                pack_rows(
                    b, packed, weights + first_column, taps, source, width, edge is not Edge.PANEL
                )

    data += group * sizes.patch_group_stride
    out += group * sizes.out_group_stride + first_column
    if residual is not None:
        residual += group * sizes.out_group_stride + first_column
    padded = ceil_div(sizes.columns, tile_columns) * tile_columns
    if sums is not None:
        sums += (group * blocks.down + block_down) * SUM_ROWS * padded + first_column

    lines_per_panel = ceil_div(ceil_div(sizes.depth, LINE), ceil_div(width, tile_columns))
    with b.loop(row_stop - row_tiles * tile_rows + tile_rows, row_stop + 1, tile_rows) as bottom:
        # The first tile may lack rows. It repeats its first, which stores the same again and
        # deviates by zero.
        top = b.maximum(bottom - tile_rows, first_row)
        rows = [b.select(top + i < bottom, top + i, top) for i in range(tile_rows)]
        places = [row * sizes.out_row_stride for row in rows]
        if grid is not None and taps is not None:
            points = [GridPoint(b, grid, row) for row in rows]
            tap_table.fill(points, data, sizes, taps, zeros)
            if scatter is not None:
                places = [point.offset(scatter) for point in points]

        with b.loop(0, width, tile_columns) as left:
            for place, line in itertools.product(places, range(0, tile_columns, LINE)):
                # A short product ends before this tile's own lines could arrive.
                (out + place + left + line + 2 * tile_rows * sizes.out_row_stride).prefetch()
                if residual is not None:
                    (residual + place + left + line).prefetch()
            tile, panel = Tile(b), packed + left * length
            if grid is None:
                _fetch_ahead(b, data, sizes, bottom, left // tile_columns, lines_per_panel)
            is_short = bottom - top <= SHORT_ROWS
            for height, applies in ((SHORT_ROWS, is_short), (tile_rows, ~is_short)):
                with b.when(applies):
                    plain = [(0, [data + row * sizes.pixel_stride for row in rows])]
                    for tap, starts in plain if grid is None else tap_table.entries():
                        part = panel + tap * sizes.depth * tile_columns
                        tile.accumulate(starts[:height], 1, part, tile_columns, sizes.depth, ahead)

            for offset, vectors, count in panel_vectors(tile, width - left, edge):
                column = left + offset
                if bias is not None:
                    shifts = bias + (group * sizes.columns + first_column + column)
                    shift = shifts.load(lanes, count)
                    vectors = [vector + shift for vector in vectors]
                for place, vector in zip(places, vectors, strict=True):
                    vector = finished(b, vector, residual, place + column, count, rectifier)
                    (out + place + column).store(vector, count)
                if sums is not None:
                    add_deviations(b, sums + column, padded, vectors, top.equals(first_row))


class _TapTable:
    """The taps at which some row of a tile meets the image, each with its rows' addresses."""

    def __init__(self, b: Builder, memory: Pointer) -> None:
        self._b, self._words = b, Pointer(memory.address, "i64")
        self._entry_size = b.target.tile_rows + 1
        self._end = b.variable(0)

    def fill(
        self, points: list[GridPoint], data: Pointer, sizes: _Sizes, taps: Pointer, zeros: Pointer
    ) -> None:
        self._end.value = 0
        with self._b.loop(0, sizes.taps) as tap:
            offsets, entry = taps + tap * 3, self._words + self._end.value
            entry[0] = tap
            for i, point in enumerate(points, 1):
                start = point.at_tap(data, sizes.pixel_stride, offsets, zeros)
                Pointer(entry.address, "ptr")[i] = start.address
            is_met = functools.reduce(operator.or_, (point.meets(offsets) for point in points))
            self._end.value += self._b.select(is_met, self._entry_size, 0)

    def entries(self) -> Iterator[tuple[Index, list[Pointer]]]:
        """Emit a Python loop's body for each of them."""
        with self._b.loop(0, self._end.value, self._entry_size) as offset:
            entry = self._words + offset
            addresses = Pointer(entry.address, "ptr")
            yield entry[0], [Pointer(addresses[i], "float") for i in range(1, self._entry_size)]


def _fetch_ahead(
    b: Builder, data: Pointer, sizes: _Sizes, top: Value, panel: Value, lines: Value
) -> None:
    """Fetch one panel's share of the next tile's rows. The hardware follows longer runs itself."""
    start = panel * lines * LINE
    stop = b.minimum(start + b.minimum(lines, _MOST_LINES_FETCHED) * LINE, sizes.depth)
    with b.loop(start, stop, LINE) as offset:
        for i in range(b.target.tile_rows):
            (data + ((top + i) * sizes.pixel_stride + offset)).prefetch(nearest_cache=False)
