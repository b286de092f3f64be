"""The parts that listings share."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

# One long key should not push every other row off the screen.
_WIDEST_COLUMN = 72
_LONGEST_CELL = 500


class Stored(NamedTuple):
    """A tensor in a file."""

    key: str
    dtype: str
    shape: Sequence[int]
    byte_count: int


def printable(text: str) -> str:
    """`text` with nothing that a terminal would obey, or could not encode."""
    if not text.isprintable():
        text = "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def section(heading: str, rows: Sequence[Sequence[str]], numbers: int = 0) -> Iterator[str]:
    """A table, whose last `numbers` columns are aligned on the right. Nothing if it has no rows."""
    if not rows:
        return
    cells = [[printable(_shortened(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    signs = "<" * (len(widths) - numbers) + ">" * numbers
    yield ""
    yield heading
    for row in cells:
        padded = (f"{x:{sign}{width}}" for x, sign, width in zip(row, signs, widths, strict=True))
        yield f"  {'  '.join(padded)}".rstrip()


def tensors(stored: Sequence[Stored], heading: str = "Tensors") -> Iterator[str]:
    """A row for each tensor, and the totals."""
    counts = [math.prod(x.shape) for x in stored]
    rows = [
        (x.key, x.dtype, str(list(x.shape)), f"{count:,}", _size(x.byte_count))
        for x, count in zip(stored, counts, strict=True)
    ]
    if rows:
        total = _size(sum(x.byte_count for x in stored))
        rows.insert(0, ("key", "dtype", "shape", "elements", "size"))
        rows.append((f"total of {len(stored):,}", "", "", f"{sum(counts):,}", total))
    return section(heading, rows, numbers=2)


def op_counts(names: Iterable[str], heading: str = "Ops") -> Iterator[str]:
    counts = Counter(names)
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    if rows:
        rows.append(("total", counts.total()))
    return section(heading, [(name, f"{count:,}") for name, count in rows], numbers=1)


def typed(dtype: object, shape: Iterable[object]) -> str:
    return f"{dtype}[{', '.join(map(str, shape))}]"


def _size(byte_count: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return f"{byte_count} B"


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]}..."
