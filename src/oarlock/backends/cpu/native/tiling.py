"""How an elementwise loop walks its arrays, and how it is cut into tasks.

The innermost axis is a *line*. A *plane* is some rows of lines, and the other axes count planes.
A *tile* is a rectangle of one plane, so finding its corner is the only arithmetic that divides.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.formula import LANES
from oarlock.backends.cpu.native.strided import advance, axis_table
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Task, ceil_div, items_per_task, round_up
from oarlock.backends.shared.strides import Axis, dense_strides, joined_axes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

# A tile's running totals, one for each column, stay in the L1 cache.
MOST_TOTALS = 1024


class Sizes(NamedTuple):
    outer_axes: Any
    rows: Any
    length: Any
    tile_rows: Any
    tile_length: Any
    tiles_down: Any
    tiles_across: Any
    tiles: Any
    tiles_per_task: Any


class Partials(NamedTuple):
    """The totals that a reduction's tiles leave, and the axes along which they are yet to meet."""

    # Whether there is one for each column of a tile, rather than for each row.
    by_column: bool
    shape: Shape
    axes: tuple[int, ...]


class Tiling(NamedTuple):
    sizes: Sizes
    # The axis of rows, then the outer ones.
    table: Array
    # Along a line, for each array.
    steps: Shape
    tasks: int
    partials: Partials


def plan_tiles(
    shape: Shape, order: Shape, element_strides: Sequence[Shape], reduced: Sequence[int] = ()
) -> Tiling:
    """A loop over the axes in `order`, innermost first. No size is zero."""
    # One more array, which stands still along reduced axes, keeps those apart from the others.
    kept = dense_strides([1 if axis in reduced else n for axis, n in enumerate(shape)], order)
    axes = joined_axes(shape, order, [*element_strides, kept])
    axes += [Axis(1, (0,) * (len(element_strides) + 1))] * (2 - len(axes))
    line, *others = axes

    def is_reduced(axis: Axis) -> bool:
        return not axis.strides[-1]

    by_column = bool(reduced) and not is_reduced(line)
    if by_column:
        # The longer the columns, the fewer the partial totals.
        longest = max(filter(is_reduced, others), key=lambda axis: axis.size)
        others.insert(0, others.pop(others.index(longest)))
    rows, *outer = others
    sizes = _cut(line.size, rows.size, outer, MOST_TOTALS if by_column else line.size)
    if by_column:
        plane = sizes.tiles_down, sizes.tiles_across * sizes.tile_length
    else:
        plane = rows.size, sizes.tiles_across
    partials = Partials(
        by_column,
        (*(axis.size for axis in reversed(outer)), *plane),
        tuple(i for i, axis in enumerate([*reversed(others), line]) if is_reduced(axis)),
    )
    table = axis_table([Axis(size, strides[:-1]) for size, strides in others])
    tasks = ceil_div(sizes.tiles, sizes.tiles_per_task)
    return Tiling(sizes, table, line.strides[:-1], tasks, partials)


def _cut(length: int, rows: int, outer: Sequence[Axis], longest: int) -> Sizes:
    planes = math.prod(axis.size for axis in outer)
    per_task = items_per_task(planes * rows * length, 1)
    tile_length = round_up(ceil_div(length, ceil_div(length, min(per_task, longest))), LANES)
    width = min(tile_length, length)
    tile_rows = ceil_div(rows, ceil_div(rows, ceil_div(per_task, width)))
    down, across = ceil_div(rows, tile_rows), ceil_div(length, tile_length)
    tiles, tiles_per_task = planes * down * across, max(1, per_task // (tile_rows * width))
    return Sizes(
        len(outer), rows, length, tile_rows, tile_length, down, across, tiles, tiles_per_task
    )


class Line(NamedTuple):
    """The part of one line that lies in a tile."""

    starts: list[Pointer]
    row_strides: list[Value]
    length: Value
    is_top: Value
    is_bottom: Value
    # Positions among the partial totals: of this row's, and of the first column's.
    row_total: Value
    column_totals: Value


@contextmanager
def lines(
    b: Builder, task: Task, sizes: Sizes, table: Pointer, arrays: Sequence[Pointer], steps: Shape
) -> Iterator[Line]:
    """Emit the loops over a task's tiles and their rows."""
    row_strides = [table[column] for column in range(1, len(arrays) + 1)]
    first = task.number * sizes.tiles_per_task
    with b.loop(first, b.minimum(first + sizes.tiles_per_task, sizes.tiles)) as tile:
        rest, across = divmod(tile, sizes.tiles_across)
        plane, down = divmod(rest, sizes.tiles_down)
        top, left = down * sizes.tile_rows, across * sizes.tile_length
        origins = advance(b, arrays, table + (len(arrays) + 1), sizes.outer_axes, plane)
        bottom = b.minimum(top + sizes.tile_rows, sizes.rows)
        with b.loop(top, bottom) as row:
            yield Line(
                [
                    origin + (row * stride + left * step)
                    for origin, stride, step in zip(origins, row_strides, steps, strict=True)
                ],
                row_strides,
                b.minimum(sizes.tile_length, sizes.length - left),
                row.equals(top),
                row.equals(bottom - 1),
                (plane * sizes.rows + row) * sizes.tiles_across + across,
                tile * sizes.tile_length,
            )
