"""Small matrix products as steps of a larger kernel, between operands that stay in cache."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.tile import Tile, lanes_from, panel_widths
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import ceil_div

# Fewer rows of sums would take as long, waiting for their multiply-adds.
_SHORT_TILE = 4


class Matrix(NamedTuple):
    """Element (i, j) is `data[i * row_stride + j * column_stride]`."""

    data: Pointer
    row_stride: Any
    column_stride: Any = 1

    def row(self, index: Index) -> Pointer:
        return self.data + index * self.row_stride

    def from_row(self, index: Index) -> Matrix:
        return self._replace(data=self.row(index))

    def transposed(self) -> Matrix:
        return Matrix(self.data, self.column_stride, self.row_stride)


class Panels(NamedTuple):
    """A product's right operand, as [panels, depth, tile_columns]. Spare columns are arbitrary."""

    data: Pointer
    depth: Value

    def from_column(self, column: Index) -> Panels:
        """`column` starts a panel."""
        return self._replace(data=self.data + column * self.depth)

    def pack(self, source: Matrix, width: Value) -> None:
        """Copy `width` columns of a matrix whose rows lie along memory."""
        b = self.data.builder
        lanes, tile_columns = b.target.lanes, b.target.tile_columns
        with b.loop(0, self.depth) as k:
            for left, panel_width in b.pieces(width, tile_columns):
                for offset in range(0, tile_columns, lanes):
                    count = lanes_from(panel_width, offset)
                    vector = (source.row(k) + left + offset).load(lanes, count)
                    (self.from_column(left).data + k * tile_columns + offset).store(vector)

    def pack_transposed(self, source: Matrix, width: Value) -> None:
        """Copy `width` rows of such a matrix, as columns."""
        b = self.data.builder
        lanes, tile_columns = b.target.lanes, b.target.tile_columns
        with b.loop(0, ceil_div(width, tile_columns) * tile_columns, lanes) as left:
            panel, offset = divmod(left, tile_columns)
            destination = self.from_column(panel * tile_columns).data + offset
            rows = [source.row(b.minimum(left + j, width - 1)) for j in range(lanes)]
            for k, count in b.pieces(self.depth, lanes):
                block = b.transposed([(row + k).load(lanes, count) for row in rows])
                for i, vector in enumerate(block):
                    with b.when(b.lift(lanes if count is None else count, k.type) > i):
                        (destination + (k + i) * tile_columns).store(vector)


def multiply(
    out: Matrix,
    left: Matrix,
    right: Panels,
    rows: Value,
    depth: Value,
    columns: Value,
    *,
    ragged: bool,
    adding: bool = False,
    few_rows: bool = False,
) -> None:
    """Write the product to `out`, or add it. Unless `ragged`, whole panels are written.

    With `few_rows` there is a shorter tile too, so that less work is wasted on the last ones.
    """
    b = out.data.builder
    lanes, tile_columns = b.target.lanes, b.target.tile_columns
    with b.loop(0, columns, tile_columns) as first_column:
        panel = right.from_column(first_column).data
        for top, height in _tiles(b, rows, few_rows):
            tile = Tile(b, height)
            starts = [left.row(b.minimum(top + i, rows - 1)) for i in range(height)]
            tile.accumulate(starts, left.column_stride, panel, tile_columns, depth)
            sums = list(tile.vector_columns())
            for panel_width in panel_widths(b, columns - first_column, ragged):
                for i in range(height):
                    with b.when(top + i < rows):
                        for offset, vectors in sums:
                            place = out.row(top + i) + first_column + offset
                            count, total = lanes_from(panel_width, offset), vectors[i]
                            place.store(
                                place.load(lanes, count) + total if adding else total, count
                            )


def _tiles(b: Builder, rows: Value, few_rows: bool) -> Iterator[tuple[Value, int]]:
    """Emit a Python loop's body for each height of tile. Yields its first row, and that height."""
    tall, top = b.target.tile_rows, b.variable(0)
    for height in (tall, _SHORT_TILE) if few_rows else (tall,):
        with b.repeat() as loop:
            remaining = rows - top.value
            if few_rows and height == tall:
                fills_one = (remaining > _SHORT_TILE) & (remaining <= tall)
                loop.require(fills_one | (remaining > 2 * _SHORT_TILE))
            else:
                loop.require(remaining > 0)
            yield top.value, height
            top.value += height
