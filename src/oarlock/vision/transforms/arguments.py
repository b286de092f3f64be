"""Reading the arguments that the transforms share."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from oarlock.foundation.errors import failed_assertion, invalid, wrong_type

Size: TypeAlias = int | Sequence[int]
Fill: TypeAlias = float | str | Sequence[float] | None
# Left, top, right, bottom.
Margins: TypeAlias = tuple[int, int, int, int]

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real)


def sequence(op: str, what: str, values: Any, *lengths: int) -> tuple[Any, ...]:
    """A sequence of numbers that has one of `lengths`."""
    needs = f"{' or '.join(map(str, lengths))} numbers for {what}"
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Sequence) or not all(map(is_number, values)):
        raise wrong_type(op, needs, repr(values))
    if len(values) not in lengths:
        raise invalid(op, needs, values)
    return tuple(values)


def height_and_width(op: str, size: Any) -> tuple[int, int]:
    """From two numbers, or one that serves for both."""
    height, width = map(int, sequence(op, "the size", [size] * 2 if is_number(size) else size, 2))
    if min(height, width) < 1:
        raise invalid(op, "a positive size", size)
    return height, width


def margins(op: str, padding: Any, mode: str) -> Margins:
    """From one number, (left and right, top and bottom), or all four."""
    sides = sequence(op, "the padding", [padding] * 2 if is_number(padding) else padding, 2, 4)
    if mode not in _PADDING_MODES:
        raise failed_assertion(op, f"a padding_mode among {', '.join(_PADDING_MODES)}", repr(mode))
    if min(sides) < 0:
        raise invalid(op, "padding that is not negative", padding)
    left, top, right, bottom = map(int, (sides * 2)[:4])
    return left, top, right, bottom


def per_channel(op: str, fill: Fill, channels: int) -> tuple[float, ...]:
    """A fill value for each channel."""
    given = sequence(
        op,
        "the fill",
        [fill or 0] if fill is None or is_number(fill) else fill,
        *sorted({1, channels}),
    )
    return given * (channels // len(given))


def require_filter(op: str, interpolation: str, kind: str, offered: Collection[str]) -> None:
    if interpolation not in offered:
        needs = f"an interpolation among {', '.join(offered)} for {kind}"
        raise invalid(op, needs, repr(interpolation))


def probability(op: str, what: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise failed_assertion(op, f"{what} from 0 to 1", value)
    return value


def interval(op: str, what: str, values: Any) -> tuple[float, float]:
    low, high = sequence(op, what, values, 2)
    if not 0 <= low <= high:
        raise failed_assertion(op, f"{what} as (least, most), neither negative", values)
    return low, high


def spread(op: str, what: str, value: Any, *lengths: int) -> tuple[float, ...]:
    """A range of angles. One number stands for that much either way."""
    if not is_number(value):
        return sequence(op, what, value, *lengths)
    if value < 0:
        raise invalid(op, f"{what} that is not negative, or a range", value)
    return -value, value
