"""Reading Paddle's ways to spell a window's size, stride and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import invalid
from oarlock.tensor import arguments

Pair: TypeAlias = tuple[int, int]
PairLike: TypeAlias = int | Sequence[int]
# A number for each spatial axis.
Extent: TypeAlias = tuple[Any, ...]
# "SAME", "VALID", one number, one for each spatial axis, two for each (before and after), or a
# pair for every axis of the input.
PaddingLike: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]

# Channels first and channels last, by the number of spatial axes.
FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def integer(op: str, what: str, value: Any, least: int) -> int:
    """An integer that is at least `least`."""
    number = value if type(value) is int else arguments.integer(op, repr(what), value)
    if type(number) is int and number < least:  # The op checks a symbolic one.
        raise invalid(op, f"{what!r} to be at least {least}", number)
    return number


def per_axis(op: str, what: str, value: Any, rank: int, least: int = 1) -> Extent:
    """An integer for each of `rank` axes, from that many or from one that serves for all."""
    if type(value) is int and value >= least:
        return (value,) * rank
    sizes = value if is_sequence(value) else (value,) * rank
    if len(sizes) != rank:
        raise invalid(op, f"one integer or a list of {rank} for {what!r}", value)
    return tuple([integer(op, what, size, least) for size in sizes])


def pair(op: str, what: str, value: Any, least: int = 1) -> Pair:
    """(height, width) from two integers, or from one that serves for both."""
    return per_axis(op, what, value, 2, least)


def is_channels_last(op: str, data_format: str, rank: int = 2) -> bool:
    first, last = FORMATS[rank]
    if data_format not in (first, last):
        raise invalid(op, f"data_format {first!r} or {last!r}", repr(data_format))
    return data_format == last


def image_size(op: str, x: object, channels_last: bool, rank: int = 2) -> Extent:
    """The sizes of the spatial axes of a batch of signals, images or volumes."""
    if len(shape := arguments.shape_of(op, x)) != rank + 2:
        raise invalid(op, f"an input shaped {FORMATS[rank][channels_last]}", list(shape))
    return shape[1:-1] if channels_last else shape[2:]


def explicit_padding(
    op: str, padding: Any, channels_last: bool, rank: int = 2
) -> tuple[Extent, Extent] | None:
    """The padding before and after an image; or None for "SAME", which depends on the image."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise invalid(op, "padding 'SAME' or 'VALID', or numbers", repr(padding))
        return None if padding.upper() == "SAME" else ((0,) * rank, (0,) * rank)
    count = len(padding) if is_sequence(padding) else None
    if count == rank + 2 and is_sequence(padding[0]):
        axes = [pair(op, "padding", sides, 0) for sides in padding]
        if (axes.pop(-1 if channels_last else 1), axes.pop(0)) != ((0, 0), (0, 0)):
            raise invalid(op, "no padding along the batch and the channels", padding)
        return tuple(before for before, _ in axes), tuple(after for _, after in axes)
    if count == 2 * rank:
        sides = per_axis(op, "padding", padding, 2 * rank, 0)
        return sides[::2], sides[1::2]
    both = per_axis(op, "padding", padding, rank, 0)
    return both, both


def same_padding(
    image: Sequence[int], size: Sequence[int], stride: Extent, dilation: Extent = (1, 1, 1)
) -> tuple[Extent, Extent]:
    """The padding that gives `ceil(image / stride)` windows. An odd pixel goes after the image."""

    def total(axis: int) -> int:
        last_start = (image[axis] - 1) // stride[axis] * stride[axis]
        span = dilation[axis] * (size[axis] - 1) + 1
        missing: int = largest(last_start + span - image[axis], 0)
        return missing

    totals = [total(axis) for axis in range(len(image))]
    return tuple(each // 2 for each in totals), tuple(each - each // 2 for each in totals)


def is_sequence(value: object) -> bool:
    if isinstance(value, list | tuple):
        return True
    return isinstance(value, np.ndarray | Tensor) and value.ndim > 0
