"""Small matrix products as steps of a larger kernel, between operands that stay in cache."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.native.tile import SHORT_ROWS, Edge, Tile, lanes_from, panel_vectors
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import ceil_div


class Matrix(NamedTuple):
    """Element (i, j) is `data[i * row_stride + j * column_stride]`."""

    data: Pointer
    row_stride: Index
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
    edge: Edge = Edge.PANEL,
    *,
    adding: bool = False,
    few_rows: bool = False,
) -> None:
    """Write the product to `out`, or add it. It is written in the units of `edge`.

    With `few_rows`, it is each panel that stays in the nearest cache, not each tile's rows.
    """
    b = out.data.builder
    lanes, tile_rows, tile_columns = b.target.lanes, b.target.tile_rows, b.target.tile_columns

    def multiply_tile(top: Value, height: int, first_column: Value) -> None:
        tile, panel = Tile(b, height), right.from_column(first_column).data
        # Rows past the end repeat the last one, and store the same again.
        numbers = [b.minimum(top + i, rows - 1) for i in range(height)]
        places = [out.row(number) + first_column for number in numbers]
        for place, number in zip(places, numbers, strict=True):
            place.prefetch()
            if not few_rows and not adding:
                (left.row(number + tile_rows) + first_column).prefetch()
        starts = [left.row(number) for number in numbers]
        tile.accumulate(starts, left.column_stride, panel, tile_columns, depth)
        for offset, sums, count in panel_vectors(tile, columns - first_column, edge):
            if adding:
                earlier = [(place + offset).load(lanes, count) for place in places]
                sums = [x + y for x, y in zip(earlier, sums, strict=True)]
            for place, total in zip(places, sums, strict=True):
                (place + offset).store(total, count)

    if few_rows:
        with b.loop(0, columns, tile_columns) as first_column:
            for top, height in _tiles_of_two_heights(b, rows):
                multiply_tile(top, height, first_column)
    else:
        with b.loop(0, rows, tile_rows) as top, b.loop(0, columns, tile_columns) as first_column:
            multiply_tile(top, tile_rows, first_column)


def _tiles_of_two_heights(b: Builder, rows: Value) -> Iterator[tuple[Value, int]]:
    """Emit a Python loop's body for tall and for short tiles. Yields the top, and the height."""
    tall, top = b.target.tile_rows, b.variable(0)
    for height in tall, SHORT_ROWS:
        with b.repeat() as loop:
            remaining = rows - top.value
            fills_one = (remaining > SHORT_ROWS) & (remaining <= tall)
            suits_tall = fills_one | (remaining > 2 * SHORT_ROWS)
            loop.require(suits_tall if height == tall else remaining > 0)
            yield top.value, height
            top.value += height
