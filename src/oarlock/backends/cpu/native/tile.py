"""The register tile: the only code that multiplies matrices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value

# float32 elements in a cache line.
LINE = 16
_UNROLL = 4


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
        self, rows: Sequence[Pointer], row_step: int, panel: Pointer, panel_step: int, depth: Value
    ) -> None:
        """Add `rows[i][k * row_step] * panel[k * panel_step + j]` to sum (i, j), for each k."""
        b, lanes = self.b, self.b.target.lanes

        def step(k: Value) -> None:
            vectors = [
                (panel + k * panel_step + j * lanes).load(lanes) for j in range(len(self._sums[0]))
            ]
            for row, sums in zip(rows, self._sums, strict=True):
                factor = row[k * row_step].splat(lanes)
                for vector, total in zip(vectors, sums, strict=True):
                    total.value = b.multiply_add(factor, vector, total.value)

        unrolled = depth // _UNROLL * _UNROLL
        with b.loop(0, unrolled, _UNROLL) as k:
            for extra in range(_UNROLL):
                step(k + extra)
        with b.loop(unrolled, depth) as k:
            step(k)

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


def lanes_from(width: Value | None, offset: Index) -> Value | None:
    """The `count` for the vector at `offset` in a panel of `width`."""
    return None if width is None else width - offset
