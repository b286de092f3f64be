"""The transforms on [channels, height, width] tensors, or batches of them. Gradients pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import failed_assertion
from oarlock.nn import functional as F
from oarlock.tensor import concat, minimum, ones_like, stack, to_tensor, where
from oarlock.vision.transforms import matrices
from oarlock.vision.transforms.arguments import Fill, Margins, per_channel, require_filter

_LUMA = (0.2989, 0.587, 0.114)


def size(image: Tensor) -> tuple[int, int]:
    return image.shape[-1], image.shape[-2]


def channels(image: Tensor) -> int:
    return image.shape[-3]


@beside_inputs
def _column(values: Any, like: Tensor) -> Tensor:
    """A value for each channel."""
    return to_tensor(np.array(values, float).reshape(-1, 1, 1)).astype(like.dtype)


def _real(image: Tensor) -> Tensor:
    return image if image.is_floating_point() else image.astype("float32")


def _as_real_batch(function: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    result = function(_real(image)) if image.ndim == 4 else function(_real(image)[None])[0]
    if image.is_floating_point():
        return result
    limits = np.iinfo(image._data.dtype)
    return result.round().clip(float(limits.min), float(limits.max)).astype(image.dtype)


def resize(image: Tensor, size: tuple[int, int], interpolation: str) -> Tensor:
    mode = interpolation.lower()
    require_filter("resize", mode, "a tensor", ("nearest", "bilinear", "bicubic", "area"))
    return _as_real_batch(lambda batch: F.interpolate(batch, size[::-1], mode=mode), image)


@beside_inputs
def pad(image: Tensor, margins: Margins, fill: Fill, mode: Any) -> Tensor:
    left, top, right, bottom = margins
    width, height = size(image)
    if mode != "constant":
        rows = to_tensor(np.pad(np.arange(height), (top, bottom), mode))
        columns = to_tensor(np.pad(np.arange(width), (left, right), mode))
        return image.index_select(rows, -2).index_select(columns, -1)
    shape = [*image.shape[:-2], top + height + bottom, left + width + right]
    padded = _column(per_channel("pad", fill, channels(image)), image).expand(shape).clone()
    padded[..., top : top + height, left : left + width] = image
    return padded


def crop(image: Tensor, top: int, left: int, height: int, width: int) -> Tensor:
    return image[..., top : top + height, left : left + width]


def flip(image: Tensor, vertical: bool) -> Tensor:
    return image.flip([-2 if vertical else -1])


def erase(image: Tensor, rows: slice, columns: slice, value: Any, inplace: bool) -> Tensor:
    image = image if inplace else image.clone()
    image[..., rows, columns] = value
    return image


def rotate(
    image: Tensor,
    angle: float,
    interpolation: str,
    expand: bool,
    center: tuple[float, float] | None,
    fill: Fill,
) -> Tensor:
    width, height = map(int, size(image))
    middle = width / 2, height / 2
    turn = matrices.rotation((width, height), angle, center or middle, expand, middle)
    return _warp("rotate", image, *turn, interpolation, fill)


def affine(image: Tensor, matrix: Array, interpolation: str, fill: Fill) -> Tensor:
    return _warp("affine", image, matrix, size(image), interpolation, fill)


def perspective(image: Tensor, matrix: Array, interpolation: str, fill: Fill) -> Tensor:
    return _warp("perspective", image, matrix, size(image), interpolation, fill)


@beside_inputs
def _warp(
    op: str, image: Tensor, matrix: Array, new_size: tuple[int, int], interpolation: str, fill: Fill
) -> Tensor:
    require_filter(op, interpolation, "a tensor", ("nearest", "bilinear"))
    places = np.stack(matrices.places(matrix @ matrices.shift(0.5, 0.5), new_size), -1)
    places = places * 2 / np.array(size(image), float) - 1

    def warped(batch: Tensor) -> Tensor:
        grid = to_tensor(places, batch.dtype).expand([batch.shape[0], -1, -1, -1])
        with_cover = concat([batch, ones_like(batch[:, :1])], 1)
        sampled = F.grid_sample(with_cover, grid, interpolation, align_corners=False)
        values, cover = sampled[:, :-1], sampled[:, -1:]
        if fill is None:
            return values
        return values * cover + (1 - cover) * _column(per_channel(op, fill, channels(image)), batch)

    return _as_real_batch(warped, image)


def _is_grey(op: str, image: Tensor) -> bool:
    if channels(image) not in (1, 3):
        raise failed_assertion(op, "1 or 3 channels", channels(image))
    return channels(image) == 1


def _grey(op: str, image: Tensor) -> Tensor:
    real = _real(image)
    return real if _is_grey(op, image) else (real * _column(_LUMA, real)).sum(-3, keepdim=True)


def _blended(op: str, image: Tensor, extreme: Tensor | float, factor: float) -> Tensor:
    if factor < 0:
        raise failed_assertion(op, "a factor that is not negative", factor)
    blend = extreme + (_real(image) - extreme) * float(factor)
    return blend.clip(0, 1 if image.is_floating_point() else 255).astype(image.dtype)


def adjust_brightness(image: Tensor, factor: float) -> Tensor:
    _is_grey("adjust_brightness", image)
    return _blended("adjust_brightness", image, 0.0, factor)


def adjust_contrast(image: Tensor, factor: float) -> Tensor:
    mean = _grey("adjust_contrast", image).mean([-3, -2, -1], keepdim=True)
    return _blended("adjust_contrast", image, mean, factor)


def adjust_saturation(image: Tensor, factor: float) -> Tensor:
    op = "adjust_saturation"
    return image if _is_grey(op, image) else _blended(op, image, _grey(op, image), factor)


def adjust_hue(image: Tensor, turns: float) -> Tensor:
    if _is_grey("adjust_hue", image):
        return image
    real = _real(image)
    red, green, blue = real.unbind(-3)
    value = real.max(-3)
    chroma = value - real.min(-3)
    not_red = where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = where(value == red, green - blue, not_red) / where(
        chroma > 0, chroma, ones_like(chroma)
    )
    sectors = stack([sixths + (6 * turns + lead) for lead in (5, 3, 1)], -3) % 6
    result = value.unsqueeze(-3) - chroma.unsqueeze(-3) * minimum(sectors, 4 - sectors).clip(0, 1)
    return result if image.is_floating_point() else result.round().astype(image.dtype)


def to_grayscale(image: Tensor, channels: int) -> Tensor:
    grey = _grey("to_grayscale", image)
    grey = grey if image.is_floating_point() else grey.round().astype(image.dtype)
    return grey.expand([*image.shape[:-3], channels, -1, -1])
