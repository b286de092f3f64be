"""Copying between arrays that run along memory on different axes, a square of vectors at a time."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.strided import advance, axis_table, merged_axes
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.backends.shared.strides import Axis
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

# A block's side: both arrays' parts of it stay in the L1 cache.
_SIDE = 32


class _Sizes(NamedTuple):
    """A plane is `height` rows of the target, each `width` long."""

    outer_axes: Any
    height: Any
    width: Any
    target_row_stride: Any
    source_column_stride: Any
    blocks: Any
    blocks_per_task: Any


@functools.lru_cache(maxsize=256)
def _merged(shape: Shape, *strides: Shape) -> list[Axis]:
    return merged_axes(shape, strides)


def try_copy(target: Array, source: Array) -> bool:
    """Copy `source`, of the same shape, if each array has an axis of stride 1 of its own."""
    across, *others = _merged(target.shape, target.strides, source.strides)
    down = next((axis for axis in others if axis.strides[1] == 1), None)
    if down is None or across.strides[0] != 1:
        return False
    others.remove(down)
    planes = math.prod(axis.size for axis in others)
    blocks = planes * ceil_div(down.size, _SIDE) * ceil_div(across.size, _SIDE)
    per_task = items_per_task(blocks, target.size // blocks)
    sizes = _Sizes(
        len(others), down.size, across.size, down.strides[0], across.strides[1], blocks, per_task
    )
    lanes = current_target().lanes
    _transpose(
        ceil_div(blocks, per_task), sizes, axis_table(others), target, source,
        rows=min(down.size, lanes), columns=min(across.size, lanes),
    )  # fmt: skip
    return True


class _Block(NamedTuple):
    """The addresses of a block's corner in both arrays, and where it lies in its plane."""

    target: Pointer
    source: Pointer
    top: Value
    left: Value


@Kernel
def _transpose(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    table: Pointer,
    target: Pointer,
    source: Pointer,
    *,
    rows: int,
    columns: int,
) -> None:
    """A square is smaller than `lanes` only along an axis that is, so no access needs a mask."""
    lanes, row_stride, column_stride = (
        b.target.lanes, sizes.target_row_stride, sizes.source_column_stride,
    )  # fmt: skip

    def locate(number: Value) -> _Block:
        rest, across = divmod(number, ceil_div(sizes.width, _SIDE))
        plane, down = divmod(rest, ceil_div(sizes.height, _SIDE))
        into, out_of = advance(b, [target, source], table, sizes.outer_axes, plane)
        top, left = down * _SIDE, across * _SIDE
        return _Block(
            into + (top * row_stride + left), out_of + (left * column_stride + top), top, left
        )

    def starts(block: _Block, top: Value, left: Value) -> tuple[list[Pointer], list[Pointer]]:
        """Of a square's rows in the target, and of its columns in the source."""
        return (
            [block.target + ((top + i) * row_stride + left) for i in range(rows)],
            [block.source + ((left + j) * column_stride + top) for j in range(columns)],
        )

    first = task.number * sizes.blocks_per_task
    with b.loop(first, b.minimum(first + sizes.blocks_per_task, sizes.blocks)) as number:
        block, following = locate(number), locate(number + 1)
        height, width = sizes.height - block.top, sizes.width - block.left
        with (
            b.loop(0, b.minimum(height, _SIDE), lanes) as top,
            b.loop(0, b.minimum(width, _SIDE), lanes) as left,
        ):
            # A block touches more streams of memory than the processor can follow.
            for start in itertools.chain(*starts(following, top, left)):
                start.prefetch()
            # The last square along an axis steps back, over the one before it.
            into, out_of = starts(
                block, b.minimum(top, height - rows), b.minimum(left, width - columns)
            )
            vectors = [start.load(lanes, rows if rows < lanes else None) for start in out_of]
            vectors += [b.zeros(lanes)] * (lanes - columns)
            for start, vector in zip(into, b.transposed(vectors), strict=False):
                start.store(vector, columns if columns < lanes else None)
