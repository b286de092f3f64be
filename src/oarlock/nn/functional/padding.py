"""Extending a tensor at the ends of its axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, cast

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside
from oarlock.core.views import Step
from oarlock.foundation.dims import is_negative, largest, same
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops.borders import Style, add_borders
from oarlock.ops.memory import broadcast, clone
from oarlock.ops.views import Span, select, write_view
from oarlock.tensor.arguments import Ints, accepts_aliases, integers, scalar, shape_of

__all__ = ["pad", "zeropad2d"]

_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}
_MODES = ("constant", "reflect", "replicate", "circular")

# How much to add before and after each axis that is padded.
_Widths: TypeAlias = dict[int, tuple[int, int]]


@accepts_aliases(input="x")
def pad(
    x: Tensor,
    pad: Ints,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Add elements before and after axes. `pad` lists the amounts in pairs; negative ones crop.

    With a pair for each spatial axis of `data_format`, the list starts at the last of those. With
    a pair for every axis, it starts at the first, if `pad_from_left_axis`. Any other list starts
    at the last axis. Modes other than "constant" take only the spatial form.
    """
    shape = shape_of("pad", x)
    if mode not in _MODES:
        raise failed_assertion("pad", f"a mode among {', '.join(_MODES)}", repr(mode))
    widths = _widths(len(shape), pad, mode, data_format, pad_from_left_axis)
    if any(is_negative(shape[axis] + sum(sides)) for axis, sides in widths.items()):
        raise invalid("pad", f"amounts that crop no more than a shape of {list(shape)} has", pad)
    added = {axis: (largest(a, 0), largest(b, 0)) for axis, (a, b) in widths.items()}
    if mode == "constant":
        out = _pad_with_constant(x, added, value)
    else:
        before, after = zip(*(added.get(axis, (0, 0)) for axis in range(len(shape))), strict=True)
        out = add_borders(x, before, after, cast(Style, mode))
    if all(map(same, added.values(), widths.values())):
        return out
    kept = {
        axis: Span(largest(-before, 0), shape[axis] + before + after)
        for axis, (before, after) in widths.items()
    }
    return clone(select(out, tuple(map(kept.get, range(len(shape))))))


def zeropad2d(
    x: Tensor, padding: Ints, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Surround images with zeros. `padding` is [left, right, top, bottom]."""
    return pad(x, padding, data_format=data_format)


def _widths(ndim: int, pad: Ints, mode: str, data_format: str | None, from_left: bool) -> _Widths:
    amounts = list(integers("pad", "the amounts", pad))
    if len(amounts) % 2 or len(amounts) > 2 * ndim:
        raise invalid("pad", f"at most {ndim} pairs of amounts", amounts)
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))
    axes: Sequence[int]
    if len(pairs) == ndim - 2 and ndim in _FORMATS:
        formats = _FORMATS[ndim]
        data_format = formats[0] if data_format is None else str(data_format).upper()
        if data_format not in formats:
            needs = f"data_format {' or '.join(formats)} for {ndim} axes"
            raise failed_assertion("pad", needs, data_format)
        axes = [axis for axis in reversed(range(ndim)) if data_format[axis] not in "NC"]
    elif mode != "constant":
        needs = f"3 to 5 axes and a pair of amounts for each spatial one in mode {mode!r}"
        raise invalid("pad", needs, f"{ndim} axes and {amounts}")
    else:
        axes = range(ndim) if from_left and len(pairs) == ndim else range(ndim)[::-1]
    return dict(zip(axes, pairs, strict=False))


def _pad_with_constant(x: Tensor, widths: _Widths, value: float) -> Tensor:
    sides = [(size, *widths.get(axis, (0, 0))) for axis, size in enumerate(x._data.shape)]
    fill = beside("pad", scalar("pad", "the value", value, x._data.dtype), x)
    canvas = broadcast(fill, tuple(map(sum, sides)))
    interior = tuple(Span(before, size) for size, before, _ in sides)
    return write_view(canvas, x, (Step("select", (interior,)),))
