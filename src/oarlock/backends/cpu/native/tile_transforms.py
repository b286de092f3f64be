"""Linear maps between square tiles of images and Winograd's space, a vector of channels at a time.

A tile `t` becomes `matrix @ t @ matrix.T`. Winograd's space is [tiles, points, channels].
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oarlock.backends.cpu.native.epilogue import Rectifier, finished
from oarlock.backends.cpu.native.moments import MOST_ROWS_PER_TASK, SUM_ROWS, add_deviations
from oarlock.backends.cpu.native.patches import padding
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

Matrix: TypeAlias = tuple[tuple[float, ...], ...]


class _Tiling(NamedTuple):
    tiles: Any
    tiles_per_task: Any
    down: Any
    across: Any
    # Pixels from one tile to the next, and where the first one starts.
    step: Any
    top: Any
    left: Any
    height: Any
    width: Any
    channels: Any


def _tiling(shape: Shape, counts: Shape, step: int, corner: Shape, side: int) -> _Tiling:
    tiles = shape[0] * counts[0] * counts[1]
    per_task = min(items_per_task(tiles, side**2 * shape[3]), MOST_ROWS_PER_TASK // step**2)
    return _Tiling._make((tiles, per_task, *counts, step, *corner, *shape[1:]))


def _tiles(
    b: Builder, task: Task, tiling: _Tiling, side: int
) -> Iterator[tuple[Value, list[tuple[Value, Value]]]]:
    """Emit a Python loop's body for each tile, given its pixels' offsets and whether they exist."""
    first = task.number * tiling.tiles_per_task
    with b.loop(first, b.minimum(first + tiling.tiles_per_task, tiling.tiles)) as tile:
        line, across = divmod(tile, tiling.across)
        image, down = divmod(line, tiling.down)
        rows = [down * tiling.step + tiling.top + i for i in range(side)]
        columns = [across * tiling.step + tiling.left + j for j in range(side)]
        pixels = [
            (
                ((image * tiling.height + row) * tiling.width + column) * tiling.channels,
                row.is_index_below(tiling.height) & column.is_index_below(tiling.width),
            )
            for row in rows
            for column in columns
        ]
        yield tile, pixels


def _channel_vectors(
    b: Builder, channels: Value, ragged: bool
) -> Iterator[tuple[Value, Value | None]]:
    with b.loop(0, channels, b.target.lanes) as channel:
        yield channel, channels - channel if ragged else None


def _transformed(b: Builder, matrix: Matrix, tile: Sequence[Value]) -> list[Value]:
    def combine(weights: Sequence[float], values: Sequence[Value]) -> Value:
        terms = sorted(zip(weights, values, strict=True), key=lambda term: term[0] != 1)
        (weight, total), *rest = (term for term in terms if term[0])
        total = total if weight == 1 else total * weight
        for weight, value in rest:
            total = (
                total + value
                if weight == 1
                else total - value
                if weight == -1
                else b.multiply_add(value, weight, total)
            )
        return total

    side = len(matrix[0])
    half = [[combine(weights, tile[column::side]) for weights in matrix] for column in range(side)]
    return [combine(weights, line) for line in zip(*half, strict=True) for weights in matrix]


def from_images(
    images: Array, matrix: Matrix, counts: Shape, step: int, corner: Shape = (0, 0)
) -> Array:
    """Transform `counts` tiles of each dense NHWC image. Pixels outside it are zero."""
    tiling = _tiling(images.shape, counts, step, corner, len(matrix))
    result = empty((tiling.tiles, len(matrix) ** 2, tiling.channels))
    zeros, ragged = padding(tiling.channels), tiling.channels % current_target().lanes > 0
    tasks = ceil_div(tiling.tiles, tiling.tiles_per_task)
    _to_winograd(tasks, tiling, images, zeros, result, matrix=matrix, ragged=ragged)
    return result


@Kernel
def _to_winograd(
    b: Builder,
    task: Task,
    tiling: _Tiling,
    images: Pointer,
    zeros: Pointer,
    result: Pointer,
    *,
    matrix: Matrix,
    ragged: bool,
) -> None:
    for tile, pixels in _tiles(b, task, tiling, len(matrix[0])):
        sources = [
            Pointer(b.select(inside, (images + offset).address, zeros.address), "float")
            for offset, inside in pixels
        ]
        start = result + tile * len(matrix) ** 2 * tiling.channels
        for channel, count in _channel_vectors(b, tiling.channels, ragged):
            values = [(source + channel).load(b.target.lanes, count) for source in sources]
            for point, value in enumerate(_transformed(b, matrix, values)):
                (start + (point * tiling.channels + channel)).store(value, count)


def to_images(
    points: Array,
    matrix: Matrix,
    images: Array,
    bias: Array | None = None,
    sums: Array | None = None,
    residual: Array | None = None,
    rectifier: Rectifier | None = None,
) -> None:
    """Cover `images` with transformed tiles. `sums` are zeros, a set for each of `pixel_counts`."""
    tiling = _covering(images.shape, matrix)
    tasks, ragged = (
        ceil_div(tiling.tiles, tiling.tiles_per_task),
        tiling.channels % current_target().lanes > 0,
    )
    _from_winograd(
        tasks, tiling, points, bias, residual, images, sums,
        matrix=matrix, ragged=ragged, rectifier=rectifier,
    )  # fmt: skip


def _covering(shape: Shape, matrix: Matrix) -> _Tiling:
    side = len(matrix)
    counts = ceil_div(shape[1], side), ceil_div(shape[2], side)
    return _tiling(shape, counts, side, (0, 0), len(matrix[0]))


def pixel_counts(shape: Shape, matrix: Matrix) -> Array:
    """How many pixels each task of `to_images` writes."""
    side, tiling = len(matrix), _covering(shape, matrix)
    sides = (np.minimum(side, size - np.arange(0, size, side)) for size in shape[1:3])
    pixels = np.tile(np.outer(*sides).ravel(), shape[0])
    return np.add.reduceat(pixels, np.arange(0, tiling.tiles, tiling.tiles_per_task))


@Kernel
def _from_winograd(
    b: Builder,
    task: Task,
    tiling: _Tiling,
    points: Pointer,
    bias: Pointer | None,
    residual: Pointer | None,
    images: Pointer,
    sums: Pointer | None,
    *,
    matrix: Matrix,
    ragged: bool,
    rectifier: Rectifier | None,
) -> None:
    lanes, point_count = b.target.lanes, len(matrix[0]) ** 2
    padded = ceil_div(tiling.channels, lanes) * lanes
    for tile, pixels in _tiles(b, task, tiling, len(matrix)):
        # A tile's first pixel always exists. The missing ones go there first, and are overwritten.
        places = [b.select(inside, offset, pixels[0][0]) for offset, inside in pixels]
        start = points + tile * point_count * tiling.channels
        for channel, count in _channel_vectors(b, tiling.channels, ragged):
            offsets = (point * tiling.channels + channel for point in range(point_count))
            values = _transformed(
                b, matrix, [(start + offset).load(lanes, count) for offset in offsets]
            )
            if bias is not None:
                shift = (bias + channel).load(lanes, count)
                values = [value + shift for value in values]
            for place, value in reversed([*zip(places, values, strict=True)]):
                value = finished(b, value, residual, place + channel, count, rectifier)
                (images + place + channel).store(value, count)
            if sums is not None:
                is_first = tile.equals(task.number * tiling.tiles_per_task)
                own_sums = sums + (task.number * SUM_ROWS * padded + channel)
                add_deviations(
                    b, own_sums, padded, values, is_first, [inside for _, inside in pixels]
                )
