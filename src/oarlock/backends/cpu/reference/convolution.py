"""Convolution and its two adjoints. Images are NHWC and weights [out, height, width, in]."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock.backends.cpu.reference.normalization import moments
from oarlock.backends.shared.channel_maps import Moments
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import Window


def forward(
    x: Array, weight: Array, bias: Array | None, window: Window, groups: int, want_moments: bool
) -> tuple[Array, Moments | None]:
    positions = window.positions(x.shape[1:3], weight.shape[1:3])
    shape = (len(x), *positions, len(weight))
    padded = _padded(x, window)
    y = _by_group(np.zeros(shape, x.dtype), groups)
    for tap, pixels in _taps(window, weight.shape, positions):
        y += _by_group(padded[pixels], groups) @ _filters(weight, tap, groups).swapaxes(1, 2)
    pixels_out = y.swapaxes(0, 1).reshape(y.shape[1], len(weight)) + (0 if bias is None else bias)
    return pixels_out.reshape(shape), moments(pixels_out) if want_moments else None


def input_grad(dy: Array, weight: Array, x_shape: Shape, window: Window, groups: int) -> Array:
    padded = _padded(np.zeros(x_shape, dy.dtype), window)
    for tap, pixels in _taps(window, weight.shape, dy.shape[1:3]):
        part = _by_group(dy, groups) @ _filters(weight, tap, groups)
        padded[pixels] += part.swapaxes(0, 1).reshape(padded[pixels].shape)
    top, left = window.pad_before
    return padded[:, top : top + x_shape[1], left : left + x_shape[2]].copy()


def weight_grad(x: Array, dy: Array, weight_shape: Shape, window: Window, groups: int) -> Array:
    padded = _padded(x, window)
    grad = np.empty(weight_shape, x.dtype)
    for (row, column), pixels in _taps(window, weight_shape, dy.shape[1:3]):
        part = _by_group(dy, groups).swapaxes(1, 2) @ _by_group(padded[pixels], groups)
        grad[:, row, column] = part.reshape(weight_shape[0], weight_shape[3])
    return grad


def _padded(x: Array, window: Window) -> Array:
    return np.pad(x, [(0, 0), *zip(window.pad_before, window.pad_after, strict=True), (0, 0)])


def _taps(
    window: Window, weight_shape: Shape, positions: Shape
) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
    """Each place in the filter, with the pixels of the padded image that it meets."""
    for tap in np.ndindex(*weight_shape[1:3]):
        axes = zip(tap, window.dilation, window.stride, positions, strict=True)
        slices = (slice(at * gap, at * gap + count * step, step) for at, gap, step, count in axes)
        yield tap, (slice(None), *slices)


def _by_group(images: Array, groups: int) -> Array:
    """[groups, pixels, channels of a group]"""
    batch, height, width, channels = images.shape
    return images.reshape(batch * height * width, groups, channels // groups).swapaxes(0, 1)


def _filters(weight: Array, tap: Shape, groups: int) -> Array:
    """[groups, outputs of a group, inputs of a group]"""
    return weight[:, tap[0], tap[1]].reshape(groups, len(weight) // groups, weight.shape[3])
