"""The register tile: the only code that multiplies matrices."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence

from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value, Variable
from oarlock.backends.cpu.runtime.kernel import ceil_div
from oarlock.backends.cpu.runtime.target import Target

# float32 elements in a cache line.
LINE = 16
_UNROLL = 4
# The fewest rows whose sums keep the multipliers busy.
SHORT_ROWS = 4


class ReadAhead:
    """Fetches memory that a later task needs, spread over all the products of this one."""

    def __init__(self, b: Builder, start: Pointer, row_tiles: Value) -> None:
        self._start = start
        self._offset: Variable = b.variable(0)
        # Each tile of rows reads the weights once, and meanwhile fetches its share of as many.
        half = b.lift(_UNROLL * b.target.tile_columns // 2, row_tiles.type)
        self._step = b.minimum(LINE, ceil_div(half, row_tiles))

    def advance(self) -> None:
        for _ in range(2):
            (self._start + self._offset.value).prefetch(nearest_cache=False)
            self._offset.value += self._step


class Edge(enum.Enum):
    """The largest unit that divides a result's columns."""

    PANEL = enum.auto()
    VECTOR = enum.auto()
    ELEMENT = enum.auto()

    @staticmethod
    def of(columns: int, target: Target) -> Edge:
        if columns % target.tile_columns == 0:
            return Edge.PANEL
        return Edge.ELEMENT if columns % target.lanes else Edge.VECTOR


class Tile:
    """`tile_rows`, or fewer `rows`, by `tile_columns` sums, held in vector registers."""

    def __init__(self, b: Builder, rows: int | None = None) -> None:
        self.b = b
        target = b.target
        zeros = b.zeros(target.lanes)
        self._sums = [
            [b.variable(zeros) for _ in range(target.tile_vectors)]
            for _ in range(rows or target.tile_rows)
        ]

    def accumulate(
        self,
        rows: Sequence[Pointer],
        row_step: int,
        panel: Pointer,
        panel_step: int,
        depth: Value,
        ahead: ReadAhead | None = None,
    ) -> None:
        """Add `rows[i][k * row_step] * panel[k * panel_step + j]` to sum (i, j), for each k.

        Given fewer rows than the tile has, the others repeat the first.
        """
        b, lanes = self.b, self.b.target.lanes

        def step(k: Value) -> None:
            vectors = [
                (panel + k * panel_step + j * lanes).load(lanes) for j in range(len(self._sums[0]))
            ]
            for row, sums in zip(rows, self._sums, strict=False):
                factor = row[k * row_step].splat(lanes)
                for vector, total in zip(vectors, sums, strict=True):
                    total.value = b.multiply_add(factor, vector, total.value)

        unrolled = depth // _UNROLL * _UNROLL
        with b.loop(0, unrolled, _UNROLL) as k:
            for extra in range(_UNROLL):
                step(k + extra)
            if ahead is not None:
                ahead.advance()
        with b.loop(unrolled, depth) as k:
            step(k)
        for sums in self._sums[len(rows) :]:
            for total, first in zip(sums, self._sums[0], strict=True):
                total.value = first.value

    def vector_columns(self) -> Iterator[tuple[int, list[Value]]]:
        """For each vector of a row: its offset, and that vector of every row."""
        for j in range(self.b.target.tile_vectors):
            yield j * self.b.target.lanes, [sums[j].value for sums in self._sums]


def panel_widths(b: Builder, remaining: Value, ragged: bool) -> Iterator[Value | None]:
    """Emit a Python loop's body for a whole panel (None) and, if `ragged`, for a narrower one."""
    if not ragged:
        yield None
        return
    is_whole = remaining >= b.target.tile_columns
    with b.when(is_whole):
        yield None
    with b.when(~is_whole):
        yield remaining


def panel_vectors(
    tile: Tile, remaining: Value, edge: Edge
) -> Iterator[tuple[int, list[Value], Value | None]]:
    """Emit a Python loop's body for the `vector_columns` that `remaining` columns reach.

    The third item is the `count` for loads and stores, which some processors make slow.
    """
    for width in panel_widths(tile.b, remaining, edge is not Edge.PANEL):
        for offset, vectors in tile.vector_columns():
            if width is None or edge is Edge.ELEMENT:
                yield offset, vectors, lanes_from(width, offset)
            elif offset + tile.b.target.lanes < tile.b.target.tile_columns:
                with tile.b.when(width > offset):
                    yield offset, vectors, None


def lanes_from(width: Value | None, offset: Index) -> Value | None:
    """The `count` for the vector at `offset` in a panel of `width`."""
    return None if width is None else width - offset
