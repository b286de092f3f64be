"""Tensors as text, laid out as Paddle lays them out."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.backends import devices
from oarlock.core.convert import array_of
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.tensor.binding import method

__all__ = ["set_printoptions"]

_INDENT = len("Tensor(")


@dataclasses.dataclass
class _Options:
    precision: int = 8
    threshold: int = 1000
    edgeitems: int = 3
    sci_mode: bool = False
    linewidth: int = 80


_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Change how tensors print. Those with over `threshold` elements show only their edges."""
    global _options
    values = (precision, threshold, edgeitems, sci_mode, linewidth)
    chosen: dict[str, Any] = {}
    for field, value in zip(dataclasses.fields(_Options), values, strict=True):
        if value is not None:
            if not isinstance(value, int) or value < 0:
                raise invalid("set_printoptions", f"an integer from 0 for {field.name}", value)
            chosen[field.name] = value
    _options = dataclasses.replace(_options, **chosen)


@method
def __repr__(self: Tensor) -> str:
    data = self._data
    body = _format_array(devices.on_host(data)) if devices.is_array(data) else f"traced as {data}"
    return (
        f"Tensor(shape={list(data.shape)}, dtype={data.dtype}, place={self.place}, "
        f"stop_gradient={self.stop_gradient},\n{' ' * _INDENT}{body})"
    )


@method
def __format__(self: Tensor, spec: str) -> str:
    if self.size == 1 and (spec or not self.ndim):
        return format(array_of("format", self).item(), spec)
    return object.__format__(self, spec)


def _format_array(array: Array) -> str:
    if not array.size:
        return "[]"
    shown = _shown_elements(array, abbreviate=array.size > _options.threshold)
    texts = [_format_number(value) for value in _leaves(shown)]
    width = max(map(len, texts), default=0)
    has_signs = any(text.startswith("-") for text in texts)

    def padded(value: Any) -> str:
        text = _format_number(value)
        needs_space = has_signs and len(text) < width and not text.startswith("-")
        return f"{' ' if needs_space else ''}{text}".ljust(width)

    return _nest(shown, padded, array.ndim, _INDENT, width)


def _shown_elements(array: Array, abbreviate: bool) -> Any:
    """Nested lists of numbers, with an ellipsis for each run that is left out."""
    if not array.ndim:
        return array.item()
    length, edge = len(array), _options.edgeitems
    positions: Any = range(length)
    if abbreviate and length > 2 * edge:
        positions = [*range(edge), ..., *range(length - edge, length)]
    return [... if i is ... else _shown_elements(array[i, ...], abbreviate) for i in positions]


def _leaves(shown: Any) -> Iterator[Any]:
    if isinstance(shown, list):
        for part in shown:
            yield from _leaves(part)
    elif shown is not ...:
        yield shown


def _format_number(value: Any) -> str:
    style = f".{_options.precision}{'e' if _options.sci_mode else 'f'}"
    if isinstance(value, complex):
        return f"({value.real:{style}}{value.imag:+{style}}j)"
    if not isinstance(value, float):
        return str(value)
    is_whole = value.is_integer() or math.isinf(value)
    return f"{value:.0f}." if is_whole and not _options.sci_mode else format(value, style)


def _nest(shown: Any, padded: Callable[[Any], str], ndim: int, indent: int, width: int) -> str:
    if shown is ...:
        return "..."
    if not ndim:
        return padded(shown)
    parts = [_nest(part, padded, ndim - 1, indent + 1, width) for part in shown]
    if ndim == 1:
        per_line = max(1, (_options.linewidth - indent) // (width + 2))
        parts = [", ".join(parts[i : i + per_line]) for i in range(0, len(parts), per_line)]
    separator = "," + "\n" * max(ndim - 1, 1) + " " * (indent + 1)
    return f"[{separator.join(parts)}]"
