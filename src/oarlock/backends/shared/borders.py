"""Which of an axis's own elements fill its borders."""

from __future__ import annotations

from typing import Literal, TypeAlias

from oarlock.foundation.dtypes import Array

Style: TypeAlias = Literal["reflect", "replicate", "circular"]


def copied_positions(offsets: Array, size: int, style: Style) -> Array:
    """For positions that may lie before or after an axis, those within it that they copy."""
    if style == "reflect":
        return size - 1 - abs(size - 1 - abs(offsets))
    return offsets % size if style == "circular" else offsets.clip(0, size - 1)
