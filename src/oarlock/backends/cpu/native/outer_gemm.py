"""`left.T @ patches`: weight gradients, which sum over a great many rows into a small result.

A task owns a block of the result and a range of rows. It packs a chunk of rows at a time into
panels that the tile reads straight through, and it fetches the next chunk while it multiplies.
Ranges of rows write partial results, which are summed after.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.patches import Grid, GridPoint, Patches, padding
from oarlock.backends.cpu.native.tile import LINE, Edge, Tile, panel_vectors
from oarlock.backends.cpu.runtime.allocator import empty, scratch
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.target import Target, current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.dtypes import Array

_CHUNK_ROWS = 128
_BLOCK_HEIGHT, _BLOCK_WIDTH = 288, 256
# Packed panels are this many rows apart, so that they do not all start in one cache set.
_PANEL_ROWS = _CHUNK_ROWS + 3
# The left panels, the patch panels, and a row in which to join taps.
_SCRATCH_PER_WORKER = (_PANEL_ROWS + 1) * (_BLOCK_HEIGHT + _BLOCK_WIDTH)


class _Sizes(NamedTuple):
    groups: Any
    rows: Any
    height: Any
    width: Any
    depth: Any
    left_row_stride: Any
    left_group_stride: Any
    pixel_stride: Any
    patch_group_stride: Any
    out_row_stride: Any
    out_group_stride: Any


class _Blocks(NamedTuple):
    height: Any
    width: Any
    rows: Any
    down: Any
    across: Any
    ranges: Any


def multiply_transposed(
    left: Patches,
    patches: Patches,
    groups: int,
    *,
    interleaved: bool = False,
    summing: bool = False,
) -> Array:
    """[groups, left.depth, taps * patches.depth]; `interleaved` swaps the first two axes.

    `left` is a plain matrix. With `summing`, for one group, an extra row sums the patches.
    """
    target, threads = current_target(), thread_count()
    height, width = left.depth, patches.tap_count * patches.depth
    blocks = _plan(target, threads, groups, left.rows, height, width)
    sizes = _Sizes(
        groups, left.rows, height, width, patches.depth,
        left.pixel_stride, left.group_stride, patches.pixel_stride, patches.group_stride,
        groups * width if interleaved else width, width if interleaved else height * width,
    )  # fmt: skip
    partials = empty(
        (blocks.ranges, *((height, groups) if interleaved else (groups, height + summing)), width)
    )
    zeros = None if patches.taps is None else padding(patches.depth)
    _outer_gemm(
        blocks.ranges * groups * blocks.down * blocks.across,
        sizes, blocks, patches.grid,
        left.data, patches.data, patches.taps, zeros,
        partials, scratch(threads * _SCRATCH_PER_WORKER),
        edge=Edge.of(width, target),
        summing=summing,
        whole_panels=patches.grid is None or patches.depth % target.tile_columns == 0,
    )  # fmt: skip
    if blocks.ranges == 1:
        first: Array = partials[0]
        return first
    result = empty(partials.shape[1:])
    per_task = round_up(items_per_task(result.size, blocks.ranges), LINE)
    _add_up(ceil_div(result.size, per_task), result.size, per_task, blocks.ranges, partials, result)
    return result


@Kernel
def _add_up(
    b: Builder, task: Task, size: Value, per_task: Value, parts: Value, terms: Pointer, out: Pointer
) -> None:
    first = task.number * per_task
    for offset, count in b.pieces(b.minimum(per_task, size - first), LINE):
        total = b.variable((terms + first + offset).load(LINE, count))
        with b.loop(1, parts) as part:
            total.value += (terms + (part * size + first + offset)).load(LINE, count)
        (out + first + offset).store(total.value, count)


@functools.lru_cache(maxsize=1024)
def _plan(target: Target, threads: int, groups: int, rows: int, height: int, width: int) -> _Blocks:
    def block_size(total: int, parts: int, multiple: int) -> int:
        size: int = ceil_div(ceil_div(total, multiple), parts) * multiple
        return size

    def blocks_for(down: int, across: int, ranges: int) -> _Blocks:
        sizes = (
            block_size(height, down, target.tile_rows),
            block_size(width, across, target.tile_columns),
            block_size(rows, ranges, 1),
        )
        return _Blocks(*sizes, *map(ceil_div, (height, width, rows), sizes))

    def cycles(blocks: _Blocks) -> float:
        """A rough model: the slowest thread's multiplying and copying, then the sum."""
        tasks = groups * blocks.down * blocks.across * blocks.ranges
        per_row = (
            blocks.height * blocks.width / (2 * target.lanes) + blocks.height / 2 + blocks.width / 4
        )
        # The extra fraction of a task stands for threads that run at different speeds.
        rounds = ceil_div(tasks, threads) + (0.25 if threads > 1 else 0)
        terms = blocks.ranges * groups * height * width
        summing = 0 if blocks.ranges == 1 else 10_000 + terms / 2 / min(threads, 8)
        return float(rounds * (blocks.rows * per_row + 2000) + summing)

    down = ceil_div(height, _BLOCK_HEIGHT // target.tile_rows * target.tile_rows)
    across = ceil_div(width, _BLOCK_WIDTH)
    range_counts = {1, 2, 3, 4, *(threads * n for n in (1, 2, 4, 8))}
    candidates = (
        blocks_for(down * i, across * j, ranges)
        for i in (1, 2, 4)
        for j in (1, 2, 4)
        for ranges in sorted(range_counts)
    )
    return min(candidates, key=cycles)


@Kernel
def _outer_gemm(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    blocks: _Blocks,
    grid: Grid | None,
    left: Pointer,
    data: Pointer,
    taps: Pointer | None,
    zeros: Pointer,
    partials: Pointer,
    workspace: Pointer,
    *,
    edge: Edge,
    summing: bool,
    whole_panels: bool,
) -> None:
    lanes, tile_rows, tile_columns = b.target.lanes, b.target.tile_rows, b.target.tile_columns
    rest, block_down = divmod(task.number, blocks.down)
    partial, block_across = divmod(rest, blocks.across)
    row_range, group = divmod(partial, sizes.groups)
    top, first_column = block_down * blocks.height, block_across * blocks.width
    height = b.minimum(blocks.height, sizes.height - top)
    width = b.minimum(blocks.width, sizes.width - first_column)
    first_row = row_range * blocks.rows
    row_stop = b.minimum(first_row + blocks.rows, sizes.rows)

    left += group * sizes.left_group_stride + top
    data += group * sizes.patch_group_stride
    out = partials + row_range * sizes.groups * (sizes.height + int(summing)) * sizes.width
    out += group * sizes.out_group_stride + top * sizes.out_row_stride + first_column
    left_panels = workspace + task.worker * _SCRATCH_PER_WORKER
    patch_panels = left_panels + _PANEL_ROWS * _BLOCK_HEIGHT
    joined = patch_panels + _PANEL_ROWS * _BLOCK_WIDTH
    first_tap, tap_stop = first_column // sizes.depth, ceil_div(first_column + width, sizes.depth)

    def runs(row: Value) -> Iterator[tuple[Pointer, Index, Value]]:
        """The source, first column and length of each run that this block needs of a patch."""
        if grid is None or taps is None:
            yield data + (row * sizes.pixel_stride + first_column), 0, width
            return
        point = GridPoint(b, grid, row)
        with b.loop(first_tap, tap_stop) as tap:
            start = b.maximum(tap * sizes.depth - first_column, 0)
            stop = b.minimum((tap + 1) * sizes.depth - first_column, width)
            source = point.at_tap(data, sizes.pixel_stride, taps + tap * 3, zeros)
            yield source + (first_column + start - tap * sizes.depth), start, stop - start

    def meets_image(row: Value) -> Value:
        """False for a row that is all padding in this block, and so adds nothing to it."""
        met = b.variable(int(grid is None))
        if grid is not None and taps is not None:
            point = GridPoint(b, grid, row)
            with b.loop(first_tap, tap_stop) as tap:
                met.value = b.select(point.meets(taps + tap * 3), 1, met.value)
        return met.value > 0

    def pack(row: Value, slot: Value) -> None:
        _spread(b, left + row * sizes.left_row_stride, height, left_panels, slot, tile_rows)
        for source, start, length in runs(row):
            if whole_panels:
                _spread(b, source, length, patch_panels + start * _PANEL_ROWS, slot, tile_columns)
            else:
                for offset, count in b.pieces(length, LINE):
                    (joined + start + offset).store((source + offset).load(LINE, count))
        if not whole_panels:
            _spread(b, joined, width, patch_panels, slot, tile_columns)

    def prefetch(row: Value) -> None:
        _prefetch(b, left + row * sizes.left_row_stride, height)
        for source, _, length in runs(row):
            _prefetch(b, source, length)

    tiles = ceil_div(height, tile_rows) * ceil_div(width, tile_columns)
    rows_fetched_per_tile = ceil_div(b.lift(_CHUNK_ROWS, tiles.type), tiles)
    with b.loop(first_row, row_stop, _CHUNK_ROWS) as chunk:
        chunk_stop, slots = b.minimum(chunk + _CHUNK_ROWS, row_stop), b.variable(0)
        with b.loop(chunk, chunk_stop) as row, b.when(meets_image(row)):
            pack(row, slots.value)
            slots.value += 1
        if summing:
            with b.when(top.equals(0)):
                sums = out + sizes.height * sizes.out_row_stride
                _sum_panels(b, patch_panels, slots.value, width, sums, chunk.equals(first_row))
        fetched = b.variable(chunk_stop)
        fetch_stop = b.minimum(fetched.value + _CHUNK_ROWS, row_stop)

        with b.loop(0, height, tile_rows) as line, b.loop(0, width, tile_columns) as column:
            with b.loop(
                fetched.value, b.minimum(fetched.value + rows_fetched_per_tile, fetch_stop)
            ) as row:
                prefetch(row)
            fetched.value += rows_fetched_per_tile

            outputs = [out + ((line + i) * sizes.out_row_stride + column) for i in range(tile_rows)]
            for output in outputs:
                output.prefetch()
            tile = Tile(b)
            starts = [left_panels + line * _PANEL_ROWS + i for i in range(tile_rows)]
            panel = patch_panels + column * _PANEL_ROWS
            tile.accumulate(starts, tile_rows, panel, tile_columns, slots.value)

            for offset, vectors, count in panel_vectors(tile, width - column, edge):
                for i, (output, vector) in enumerate(zip(outputs, vectors, strict=True)):
                    with b.when(line + i < height):
                        earlier = (output + offset).load(lanes, count)
                        total = b.select(chunk.equals(first_row), vector, earlier + vector)
                        (output + offset).store(total, count)


def _sum_panels(
    b: Builder, panels: Pointer, rows: Value, width: Value, sums: Pointer, is_first: Value
) -> None:
    """Add the packed rows to `sums`, which hold nothing yet if this chunk `is_first`."""
    tile_columns = b.target.tile_columns
    for column, count in b.pieces(width, tile_columns):
        total = b.variable(b.zeros(tile_columns))
        with b.loop(0, rows) as row:
            total.value += (panels + (column * _PANEL_ROWS + row * tile_columns)).load(tile_columns)
        earlier = b.select(is_first, 0, (sums + column).load(tile_columns, count))
        (sums + column).store(earlier + total.value, count)


def _spread(
    b: Builder, source: Pointer, length: Value, panels: Pointer, slot: Value, width: int
) -> None:
    """Copy `length` elements into row `slot` of consecutive panels, each `width` wide."""
    # A store may run on into the next row, which is written later or is spare.
    lanes = round_up(width, b.target.lanes)
    destination, offset = panels + slot * width, b.variable(0)
    for is_whole, stop in ((True, length - lanes + 1), (False, length)):
        with b.repeat() as loop:
            loop.require(offset.value < stop)
            count = None if is_whole else length - offset.value
            vector = (source + offset.value).load(lanes, count)
            (destination + offset.value * _PANEL_ROWS).store(vector)
            offset.value += width


def _prefetch(b: Builder, source: Pointer, length: Value) -> None:
    with b.loop(0, length, LINE) as offset:
        (source + offset).prefetch(nearest_cache=False)
