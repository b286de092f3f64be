"""The transforms on PIL images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageEnhance, ImageOps
from PIL.Image import Image, Resampling, Transform, Transpose, fromarray, merge

from oarlock.foundation.dtypes import Array
from oarlock.vision.transforms import on_arrays
from oarlock.vision.transforms.arguments import Fill, Margins, per_channel, require_filter

_WARP_FILTERS = ("nearest", "bilinear", "bicubic")


def size(image: Image) -> tuple[int, int]:
    return image.size


def channels(image: Image) -> int:
    return len(image.getbands())


def pixels(image: Image) -> Array:
    """In a dtype that tensors have."""
    if image.mode == "1":
        return np.asarray(image.convert("L"))
    return np.asarray(image, np.int32 if image.mode.startswith("I") else None)


def _like(image: Image, values: Array) -> Image:
    """`values` as an image with the mode and the palette of `image`."""
    result = fromarray(values)
    if image.mode == "P":
        result.putpalette(image.getpalette() or [])
    elif result.mode != image.mode:
        result = merge(image.mode, result.split())
    return result


def _colour(op: str, image: Image, fill: Fill) -> Any:
    # Pillow knows colours by name, and finds them in a palette.
    if isinstance(fill, str) or (image.mode == "P" and isinstance(fill, tuple)):
        return fill
    has_alpha = image.mode == "RGBA" and isinstance(fill, Sequence) and len(fill) == 3
    values = per_channel(op, fill, 3 if has_alpha else channels(image))
    values = values if image.mode == "F" else tuple(map(round, values))
    return values if len(values) > 1 else values[0]


def resize(image: Image, size: tuple[int, int], interpolation: str) -> Image:
    offered = (*_WARP_FILTERS, "box", "lanczos", "hamming")
    require_filter("resize", interpolation, "a PIL image", offered)
    return image.resize(size, Resampling[interpolation.upper()])


def pad(image: Image, margins: Margins, fill: Fill, mode: str) -> Image:
    if mode == "constant":
        return ImageOps.expand(image, margins, _colour("pad", image, fill))
    return _like(image, on_arrays.pad(np.asarray(image), margins, 0, mode))


def crop(image: Image, top: int, left: int, height: int, width: int) -> Image:
    return image.crop((left, top, left + width, top + height))


def flip(image: Image, vertical: bool) -> Image:
    return image.transpose(Transpose.FLIP_TOP_BOTTOM if vertical else Transpose.FLIP_LEFT_RIGHT)


def erase(image: Image, rows: slice, columns: slice, value: Any, inplace: bool) -> Image:
    erased = _like(image, on_arrays.erase(np.array(image), rows, columns, value, inplace=True))
    if inplace:
        image.paste(erased)
    return image if inplace else erased


def rotate(
    image: Image,
    angle: float,
    interpolation: str,
    expand: bool,
    center: tuple[float, float] | None,
    fill: Fill,
) -> Image:
    require_filter("rotate", interpolation, "a PIL image", _WARP_FILTERS)
    if image.mode == "RGBA" and isinstance(fill, int):
        fill = (fill,) * 3  # Paddle's corners are opaque.
    colour = _colour("rotate", image, fill)
    return image.rotate(angle, Resampling[interpolation.upper()], expand, center, fillcolor=colour)


def affine(image: Image, matrix: Array, interpolation: str, fill: Fill) -> Image:
    return _warp("affine", image, matrix.ravel()[:6], interpolation, fill)


def perspective(image: Image, matrix: Array, interpolation: str, fill: Fill) -> Image:
    return _warp("perspective", image, matrix.ravel()[:8], interpolation, fill)


def _warp(op: str, image: Image, coefficients: Array, interpolation: str, fill: Fill) -> Image:
    require_filter(op, interpolation, "a PIL image", _WARP_FILTERS)
    method, resampling = Transform[op.upper()], Resampling[interpolation.upper()]
    colour = _colour(op, image, fill)
    return image.transform(image.size, method, coefficients.tolist(), resampling, fillcolor=colour)


def adjust_brightness(image: Image, factor: float) -> Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def adjust_contrast(image: Image, factor: float) -> Image:
    return ImageEnhance.Contrast(image).enhance(factor)


def adjust_saturation(image: Image, factor: float) -> Image:
    return ImageEnhance.Color(image).enhance(factor)


def adjust_hue(image: Image, turns: float) -> Image:
    if image.mode in ("1", "L", "I", "F"):
        return image
    hue, *others = image.convert("HSV").split()
    hue = hue.point([(level + int(turns * 255)) % 256 for level in range(256)])
    return merge("HSV", (hue, *others)).convert(image.mode)


def to_grayscale(image: Image, channels: int) -> Image:
    grey = image.convert("L")
    return grey if channels == 1 else grey.convert("RGB")
