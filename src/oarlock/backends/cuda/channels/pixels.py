"""Moving between a program's axis order and dense memory whose channels are last."""

from __future__ import annotations

import math

from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.rows import from_rows, to_rows
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array


def to_nhwc(images: Array, channels_last: bool) -> Array:
    return dense(images if channels_last else images.transpose(0, 2, 3, 1))


def from_nhwc(images: Array, channels_last: bool) -> Array:
    return images if channels_last else images.transpose(0, 3, 1, 2)


def nhwc_shape(shape: Shape, channels_last: bool) -> Shape:
    return tuple(shape) if channels_last else (shape[0], shape[2], shape[3], shape[1])


def to_pixels(x: Array, axis: int, by_sample: bool = False) -> Array:
    """[samples, rows, channels], in which the whole batch is one sample unless `by_sample`."""
    moved, samples = to_rows(x, axis), x.shape[0] if by_sample else 1
    return moved.reshape(samples, math.prod(moved.shape[by_sample:-1]), x.shape[axis])


def from_pixels(pixels: Array, shape: Shape, axis: int) -> Array:
    return from_rows(pixels.reshape(*shape[:axis], *shape[axis + 1 :], shape[axis]), axis)
