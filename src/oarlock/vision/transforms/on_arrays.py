"""The transforms on [height, width, channels] and [height, width] arrays.

Paddle hands these to OpenCV, whose conventions they follow.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.vision.transforms import array_sampling, matrices
from oarlock.vision.transforms.arguments import Fill, Margins, per_channel, require_filter
from oarlock.vision.transforms.array_sampling import FILTERS, saturated

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Paddle stretches contrast about this level, whatever the image's mean.
_CONTRAST_PIVOT = 74


def size(image: Array) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def channels(image: Array) -> int:
    return 1 if image.ndim == 2 else int(image.shape[2])


def _like(image: Array, result: Array) -> Array:
    return result[..., 0] if image.ndim == 2 else result


def resize(image: Array, size: tuple[int, int], interpolation: str) -> Array:
    require_filter("resize", interpolation, "an array", FILTERS)
    return _like(image, array_sampling.resize(np.atleast_3d(image), size, interpolation))


def pad(image: Array, margins: Margins, fill: Fill, mode: Any) -> Array:
    left, top, right, bottom = margins
    if mode != "constant":
        return np.asarray(np.pad(image, [(top, bottom), (left, right), (0, 0)][: image.ndim], mode))
    width, height = size(image)
    padded = np.empty((top + height + bottom, left + width + right, *image.shape[2:]), image.dtype)
    padded[...] = saturated(per_channel("pad", fill, channels(image)), image.dtype)
    padded[top : top + height, left : left + width] = image
    return padded


def crop(image: Array, top: int, left: int, height: int, width: int) -> Array:
    return image[top : top + height, left : left + width]


def flip(image: Array, vertical: bool) -> Array:
    axis = 0 if vertical else 1
    return image.take(np.arange(image.shape[axis])[::-1], axis)


def erase(image: Array, rows: slice, columns: slice, value: Any, inplace: bool) -> Array:
    image = image if inplace else image.copy()
    np.atleast_3d(image)[rows, columns] = (
        np.atleast_3d(value) if np.ndim(value) == 2 == image.ndim else value
    )
    return image


def rotate(
    image: Array,
    angle: float,
    interpolation: str,
    expand: bool,
    center: tuple[float, float] | None,
    fill: Fill,
) -> Array:
    width, height = size(image)
    turn = matrices.rotation((width, height), angle, center or (width / 2, height / 2), expand)
    return _warp("rotate", image, *turn, interpolation, fill)


def affine(image: Array, matrix: Array, interpolation: str, fill: Fill) -> Array:
    between_centres = matrices.shift(-0.5, -0.5) @ matrix @ matrices.shift(0.5, 0.5)
    return _warp("affine", image, between_centres, size(image), interpolation, fill)


def perspective(image: Array, matrix: Array, interpolation: str, fill: Fill) -> Array:
    return _warp("perspective", image, matrix, size(image), interpolation, fill)


def _warp(
    op: str, image: Array, matrix: Array, size: tuple[int, int], interpolation: str, fill: Fill
) -> Array:
    require_filter(op, interpolation, "an array", FILTERS)
    places, colour = matrices.places(matrix, size), per_channel(op, fill, channels(image))
    return _like(image, array_sampling.sample(np.atleast_3d(image), *places, interpolation, colour))


def _looked_up(image: Array, levels: Array) -> Array:
    return levels.clip(0, 255).astype(np.uint8).take(image)


def adjust_brightness(image: Array, factor: float) -> Array:
    return _looked_up(image.astype(np.uint8, copy=False), np.arange(256) * factor)


def adjust_contrast(image: Array, factor: float) -> Array:
    if image.dtype != np.uint8:
        raise wrong_type("adjust_contrast", "an array of uint8", image.dtype)
    return _looked_up(image, (np.arange(256) - _CONTRAST_PIVOT) * factor + _CONTRAST_PIVOT)


def _is_grey(op: str, image: Array) -> bool:
    if channels(image) not in (1, 3):
        raise invalid(op, "1 or 3 channels", channels(image))
    return channels(image) == 1


def adjust_saturation(image: Array, factor: float) -> Array:
    if _is_grey("adjust_saturation", image):
        return image
    values = image.astype(np.float32)
    grey = (values @ _LUMA[::-1])[..., None]  # Paddle takes the channels for blue, green, red.
    return np.asarray((values * factor + grey * (1 - factor)).clip(0, 255), image.dtype)


def adjust_hue(image: Array, turns: float) -> Array:
    if _is_grey("adjust_hue", image):
        return image
    blue, green, red = np.moveaxis(image.astype(np.uint8), 2, 0).astype(np.int32, order="C")
    value = np.maximum(np.maximum(blue, green), red)
    chroma = value - np.minimum(np.minimum(blue, green), red)
    not_red = np.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = np.where(value == red, green - blue, not_red)
    # OpenCV rounds both to 8 bits, with 256 hues to a turn one way and 255 the other.
    reciprocals = 4096 / np.arange(256).clip(1)
    saturation = chroma * np.rint(255 * reciprocals).astype(np.int32)[value] + 2048 >> 12
    hue = sixths * np.rint(256 / 6 * reciprocals).astype(np.int32)[chroma] + 2048 >> 12
    sectors = (np.arange(256)[:, None] * (6 / 255) + [1, 3, 5]) % 6
    fading = np.minimum(sectors, 4 - sectors).clip(0, 1).astype(np.float32)
    faded = fading.take((hue + int(turns * 255)) % 256, 0) * saturation[..., None].astype(
        np.float32
    )
    result = value[..., None].astype(np.float32) * (1 - faded / 255)
    return np.asarray(np.rint(result), image.dtype)


def to_grayscale(image: Array, channels: int) -> Array:
    image = np.atleast_3d(image)
    if image.shape[2] not in (1, 3, 4):
        raise invalid("to_grayscale", "1, 3 or 4 channels", image.shape[2])
    if image.shape[2] == 1:
        grey = image[..., 0]
    elif image.dtype == np.uint8:
        grey = image[..., :3] @ np.array([9798, 19235, 3735], np.int32) + 2**14 >> 15
    else:
        grey = image[..., :3] @ _LUMA
    return saturated(grey, image.dtype)[..., None].repeat(channels, 2)
