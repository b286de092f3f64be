"""Moving between the axis order that a program chose and the channels-last order of kernels."""

from __future__ import annotations

import math

from oarlock.backends.cpu.copies import row_major
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array


def to_nhwc(images: Array, channels_last: bool) -> Array:
    """Dense NHWC memory: the same memory, if an earlier kernel made `images`."""
    return row_major(as_nhwc(images, channels_last))


def as_nhwc(images: Array, channels_last: bool) -> Array:
    return images if channels_last else images.transpose(0, 2, 3, 1)


def from_nhwc(images: Array, channels_last: bool) -> Array:
    return images if channels_last else images.transpose(0, 3, 1, 2)


def nhwc_shape(shape: Shape, channels_last: bool) -> Shape:
    return shape if channels_last else (shape[0], shape[2], shape[3], shape[1])


def to_pixels(x: Array, axis: int) -> Array:
    """A dense [pixels, channels] matrix, given the channel axis."""
    order = (*range(axis), *range(axis + 1, x.ndim), axis)
    dense = row_major(x.transpose(order))
    return dense.reshape(math.prod(dense.shape[:-1]), x.shape[axis])


def from_pixels(pixels: Array, shape: Shape, axis: int) -> Array:
    last = len(shape) - 1
    moved = pixels.reshape(*shape[:axis], *shape[axis + 1 :], shape[axis])
    return moved.transpose(*range(axis), last, *range(axis, last))
