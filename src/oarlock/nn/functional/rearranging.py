"""Moving the elements of images between the batch, the channels and space."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.foundation.windows import Window
from oarlock.nn import geometry
from oarlock.nn.functional.padding import pad
from oarlock.nn.geometry import PairLike
from oarlock.ops.images import image_shape, split_image_shape
from oarlock.ops.joining import concat
from oarlock.ops.memory import contiguous
from oarlock.ops.patches import add_patches, take_patches
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import Span, narrowed, reshaped, transpose
from oarlock.tensor.arguments import accepts_aliases, number, shape_of

__all__ = [
    "channel_shuffle",
    "fold",
    "pixel_shuffle",
    "pixel_unshuffle",
    "temporal_shift",
    "unfold",
]

# PyTorch's names for the arguments of `fold` and `Fold`.
FOLD_ALIASES = {
    name: f"{name}s" for name in ("output_size", "kernel_size", "stride", "padding", "dilation")
}


def unfold(
    x: Tensor,
    kernel_sizes: PairLike,
    strides: PairLike = 1,
    paddings: PairLike = 0,
    dilations: PairLike = 1,
    name: str | None = None,
) -> Tensor:
    """Each window of NCHW images as a column: [N, C * window's area, windows].

    Four `paddings` are [top, left, bottom, right].
    """
    if len(shape := shape_of("unfold", x)) != 4:
        raise failed_assertion("unfold", "an input shaped NCHW", list(shape))
    size, window = _window("unfold", shape[2:], kernel_sizes, strides, paddings, dilations)
    patches = take_patches(x, size, window)
    shape = patches._data.shape
    return reshaped(patches, (shape[0], math.prod(shape[1:4]), math.prod(shape[4:])))


@accepts_aliases(input="x", **FOLD_ALIASES)
def fold(
    x: Tensor,
    output_sizes: PairLike,
    kernel_sizes: PairLike,
    strides: PairLike = 1,
    paddings: PairLike = 0,
    dilations: PairLike = 1,
    name: str | None = None,
) -> Tensor:
    """Lay the columns that `unfold` gives back into images. Where windows overlap, they add up."""
    shape, image = shape_of("fold", x), geometry.pair("fold", "output_sizes", output_sizes)
    size, window = _window("fold", image, kernel_sizes, strides, paddings, dilations)
    positions, area = window.positions(image, size), math.prod(size)
    if len(shape) != 3 or differ("fold", (shape[1] % area, shape[2]), (0, math.prod(positions))):
        needs = f"a shape of [N, C * {area}, {math.prod(positions)}]"
        raise failed_assertion("fold", needs, list(shape))
    leading = shape[0], shape[1] // area
    return add_patches(reshaped(x, (*leading, *size, *positions)), (*leading, *image), window)


def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Turn each run of `upscale_factor ** 2` channels into a square of pixels."""
    op = "pixel_shuffle"
    last, batch, (height, width), channels = _images(op, x, data_format)
    factor = geometry.integer(op, "upscale_factor", upscale_factor, 1)
    kept = _quotient(op, "channels", channels, factor * factor)
    shape = image_shape(batch, (height * factor, width * factor), kept, last)
    if last:
        return _permuted(x, (batch, height, width, kept, factor, factor), (0, 1, 4, 2, 5, 3), shape)
    return _permuted(x, (batch, kept, factor, factor, height, width), (0, 1, 4, 2, 5, 3), shape)


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Turn each square of pixels into a run of channels: the inverse of `pixel_shuffle`."""
    op = "pixel_unshuffle"
    last, batch, image, channels = _images(op, x, data_format)
    factor = geometry.integer(op, "downscale_factor", downscale_factor, 1)
    height, width = (_quotient(op, "a height and width", length, factor) for length in image)
    split = image_shape(batch, (height, factor, width, factor), channels, last)
    shape = image_shape(batch, (height, width), channels * factor * factor, last)
    return _permuted(x, split, (0, 1, 3, 5, 2, 4), shape)


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave the channels of `groups` groups."""
    op = "channel_shuffle"
    last, batch, image, channels = _images(op, x, data_format)
    groups = geometry.integer(op, "groups", groups, 1)
    grouped = groups, _quotient(op, "channels", channels, groups)
    if last:
        return _permuted(x, (batch, *image, *grouped), (0, 1, 2, 4, 3), x._data.shape)
    return _permuted(x, (batch, *grouped, *image), (0, 2, 1, 3, 4), x._data.shape)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of `seg_num` frames, delay the first `shift_ratio` of the channels by one frame.

    As many again move one frame earlier. Zeros fill the gaps.
    """
    op = "temporal_shift"
    last, batch, _, channels = _images(op, x, data_format)
    frames = geometry.integer(op, "seg_num", seg_num, 1)
    if not 0 < (ratio := number(op, "'shift_ratio'", shift_ratio)) < 0.5:
        raise invalid(op, "a shift_ratio between 0 and 0.5", ratio)
    shape, axis = x._data.shape, 4 if last else 2
    clips = reshaped(x, (_quotient(op, "a batch", batch, frames), frames, *shape[1:]))
    # Paddle rounds these products to float32 before it truncates them.
    first, second = (int(np.float32(int(channels) * n) * np.float32(ratio)) for n in (1, 2))

    def shifted(start: int, stop: int, delay: int) -> Tensor:
        part = narrowed(clips, axis, Span(start, stop - start))
        return pad(part, [0, 0, delay, -delay, *(0,) * 6]) if delay else part

    parts = shifted(0, first, 1), shifted(first, second, -1), shifted(second, channels, 0)
    return reshaped(concat(parts, axis), shape)


def _window(
    op: str, image: Shape, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> tuple[Shape, Window]:
    size = geometry.pair(op, "kernel_sizes", kernel_sizes)
    count = 4 if geometry.is_sequence(paddings) and len(paddings) == 4 else 2
    sides = geometry.per_axis(op, "paddings", paddings, count, 0)
    dilation = geometry.pair(op, "dilations", dilations)
    window = Window(geometry.pair(op, "strides", strides), sides[:2], sides[-2:], dilation)
    if any(exceeds(op, 1, positions) for positions in window.positions(image, size)):
        needs = f"room for a {list(size)} window of dilation {list(dilation)}"
        raise invalid(op, needs, f"an image of {list(image)}")
    return size, window


def _images(op: str, x: Tensor, data_format: str) -> tuple[bool, int, Shape, int]:
    channels_last = geometry.is_channels_last(op, data_format)
    return channels_last, *split_image_shape(op, shape_of(op, x), channels_last)


def _quotient(op: str, what: str, size: int, divisor: int) -> int:
    if differ(op, (size % divisor,), (0,)):
        raise invalid(op, f"{what} that {divisor} divides", size)
    return size // divisor


def _permuted(x: Tensor, split: Shape, order: tuple[int, ...], merged: Shape) -> Tensor:
    return reshaped(contiguous(transpose(reshaped(x, split), order)), merged)
