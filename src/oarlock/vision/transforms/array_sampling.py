"""Resizing and warping [height, width, channels] arrays by OpenCV's conventions.

Unlike Pillow's, its filters do not widen when an image shrinks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array, NumpyDType

FILTERS = ("nearest", "bilinear", "area", "bicubic", "lanczos")

_RADII = {"bilinear": 1, "area": 1, "bicubic": 2, "lanczos": 4}


def saturated(values: Any, dtype: NumpyDType) -> Array:
    """`values` in `dtype`: for integers, the nearest that it can hold."""
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(values, dtype)


def _taps(places: Array, interpolation: str) -> tuple[Array, Array]:
    """The pixels around each place and their weights, along a new first axis."""
    radius = _RADII[interpolation]
    pixels = np.add.outer(np.arange(1 - radius, radius + 1), np.floor(places))
    gap = np.abs(pixels - places)
    if interpolation == "bicubic":
        near, far = (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2
        weights = np.where(gap <= 1, near, far)
    elif interpolation == "lanczos":
        weights = np.sinc(gap) * np.sinc(gap / radius)
        weights /= weights.sum(0)
    else:
        weights = 1 - gap
    return pixels.astype(np.intp), weights


def _resizing_taps(old: int, new: int, interpolation: str, shrinks: bool) -> tuple[Array, Array]:
    step, number = 1 / (new / old), np.arange(new)
    if interpolation != "area":
        pixels, weights = _taps(((number + 0.5) * step - 0.5).astype(np.float32), interpolation)
    elif shrinks:
        starts = number * step
        pixels = np.add.outer(np.arange(old // new + 2), starts.astype(np.intp))
        weights = (np.minimum(pixels + 1, starts + step) - np.maximum(pixels, starts)).clip(
            0
        ) / step
    else:
        first = np.floor(number * step)
        beyond = (number + 1 - (first + 1) * (new / old)).astype(np.float32).clip(0) % 1
        pixels, weights = _taps(first + beyond, interpolation)
    return pixels.clip(0, old - 1), weights


def resize(image: Array, size: tuple[int, int], interpolation: str) -> Array:
    (height, width, channels), (wide, high) = image.shape, size
    if interpolation == "nearest":
        rows, columns = (
            (np.arange(new) * (1 / (new / old))).astype(np.intp).clip(0, old - 1)
            for old, new in ((height, high), (width, wide))
        )
        return np.asarray(image.take(rows, 0).take(columns, 1))
    shrinks = high <= height and wide <= width
    rows, row_weights = _resizing_taps(height, high, interpolation, shrinks)
    columns, column_weights = _resizing_taps(width, wide, interpolation, shrinks)
    # Whole rows of elements keep NumPy's inner loops long.
    flat = image.reshape(height, width * channels)
    columns = (columns[..., None] * channels + np.arange(channels)).reshape(len(columns), -1)
    column_weights, row_weights = column_weights.repeat(channels, 1), row_weights[..., None]
    is_linear = interpolation == "bilinear" or (interpolation == "area" and not shrinks)
    if image.dtype == np.uint8 and is_linear:
        # OpenCV's fixed-point arithmetic, down to the bits that it drops.
        across, down = (np.rint(w * 2048).astype(np.int32) for w in (column_weights, row_weights))
        flat = _weighted(flat, 1, columns, across) >> 4
        above, below = (flat[pixels] * w >> 16 for pixels, w in zip(rows, down, strict=True))
        result: Array = (above + below + 2 >> 2).astype(np.uint8)
    else:
        real = np.result_type(image.dtype, np.float32)
        flat = _weighted(flat, 1, columns, column_weights.astype(real))
        result = saturated(_weighted(flat, 0, rows, row_weights.astype(real)), image.dtype)
    return result.reshape(high, wide, channels)


def _weighted(flat: Array, axis: int, pixels: Array, weights: Array) -> Array:
    total: Array = flat.take(pixels[0], axis) * weights[0]
    for some, weight in zip(pixels[1:], weights[1:], strict=True):
        total += flat.take(some, axis) * weight
    return total


def sample(image: Array, x: Array, y: Array, interpolation: str, fill: Sequence[float]) -> Array:
    """The image at each (x, y), where a pixel's centre is whole and all outside is `fill`."""
    height, width, channels = image.shape
    framed = np.empty((height + 2, width + 2, channels), image.dtype)
    framed[...] = saturated(fill, image.dtype)
    framed[1:-1, 1:-1] = image
    flat = framed.reshape(-1, channels)

    def read(rows: Array, columns: Array) -> Array:
        places = (rows.clip(-1, height) + 1) * (width + 2) + columns.clip(-1, width) + 1
        return np.asarray(flat.take(places, 0))

    far = -2 * max(_RADII.values())
    x, y = (
        np.nan_to_num(p, nan=far).clip(far, size - far) for p, size in ((x, width), (y, height))
    )
    if interpolation == "nearest":
        return read(np.rint(y).astype(np.intp), np.rint(x).astype(np.intp))
    if interpolation == "lanczos":  # OpenCV looks these weights up in a table.
        x, y = np.rint(x * 32) / 32, np.rint(y * 32) / 32
    total = np.zeros((*x.shape, channels), np.result_type(image.dtype, np.float32))
    across = list(zip(*_taps(x, interpolation), strict=True))
    for rows, row_weights in zip(*_taps(y, interpolation), strict=True):
        for columns, weights in across:
            total += read(rows, columns) * (row_weights * weights).astype(total.dtype)[..., None]
    return saturated(total, image.dtype)
