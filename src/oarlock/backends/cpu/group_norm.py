"""Group normalisation in any layout: sums for each sample's channels, and then one map."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.backends.cpu import deviations
from oarlock.backends.cpu.copies import HUGE, row_major
from oarlock.backends.cpu.native import group_norm as native
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.backends.shared.channel_maps import ChannelMap
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array


class _Channels:
    """Moves numbers between [batch, groups, channels of a group] and shapes that suit `x`."""

    def __init__(self, x: Array, groups: int, axis: int) -> None:
        self.image_axes = tuple(other for other in range(1, x.ndim) if other != axis)
        self.pixels = max(math.prod(x.shape[other] for other in self.image_axes), 1)
        self.width = max(x.shape[axis] // groups, 1)
        self._grouped_shape = len(x), groups, x.shape[axis] // groups
        self._spread_shape = [1 if i in self.image_axes else n for i, n in enumerate(x.shape)]

    def grouped(self, spread: Array) -> Array:
        return spread.reshape(self._grouped_shape)

    def spread(self, grouped: Array) -> Array:
        numbers = np.empty(self._grouped_shape)
        numbers[...] = grouped
        return numbers.reshape(self._spread_shape)

    def by_group(self, vector: Array | None, default: float) -> Any:
        if vector is None:
            return default
        return vector.astype(FLOAT64).reshape(self._grouped_shape[1:])

    def group_means(self, grouped: Array) -> Array:
        means: Array = np.add.reduce(grouped, 2, keepdims=True) / self.width
        return means


def _try_native(
    x: Array, weight: Array | None, bias: Array | None, groups: int, axis: int, epsilon: float
) -> tuple[Array, Array, Array] | None:
    """For dense float32, if its channels are outermost or innermost in each image."""
    if any(each is not None and each.dtype != FLOAT32 for each in (x, weight, bias)):
        return None
    gain, shift = (None if each is None else row_major(each) for each in (weight, bias))
    images, channels = len(x), x.shape[axis]
    layouts = [(x.ndim - 1, native.of_pixels, (images, -1, channels))]
    if images * groups >= thread_count():  # A task takes whole groups.
        layouts.append((1, native.of_planes, (images, channels, -1)))
    for place, kernel, shape in layouts:
        order = [other for other in range(x.ndim) if other != axis]
        order.insert(place, axis)
        if (stored := x.transpose(order)).flags.c_contiguous and x.flags.aligned:
            y, center, scale = kernel(stored.reshape(shape), gain, shift, groups, float(epsilon))
            back = [order.index(each) for each in range(x.ndim)]
            return y.reshape(stored.shape).transpose(back), center, scale
    return None


@widening_halves
def group_norm(
    x: Array, weight: Array | None, bias: Array | None, groups: int, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    if x.size >= HUGE and (results := _try_native(x, weight, bias, groups, axis, epsilon)):
        return results
    channels = _Channels(x, groups, axis)
    means, variances = map(channels.grouped, deviations.moments(x, channels.image_axes))
    center = channels.group_means(means)
    scale = 1 / np.sqrt(channels.group_means(variances + np.square(means - center)) + epsilon)
    terms = center, scale * channels.by_group(weight, 1.0), channels.by_group(bias, 0.0)
    return deviations.normalize(x, ChannelMap(*map(channels.spread, terms))), center, scale


@widening_halves
def group_norm_grad(
    dy: Array, x: Array, weight: Array | None, center: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    channels = _Channels(x, center.shape[1], axis)
    totals = deviations.gradient_sums(dy, x, channels.spread(center), channels.image_axes)
    sums, products = map(channels.grouped, totals)
    gain = scale * channels.by_group(weight, 1.0)
    share = gain / -channels.pixels
    slope = channels.group_means(share * products) * np.square(scale)
    terms = center, slope, channels.group_means(share * sums)
    through_moments = ChannelMap(*map(channels.spread, terms))
    dx = deviations.input_grad(dy, channels.spread(gain), x, through_moments)
    return dx, (products * scale).sum(0).ravel(), sums.sum(0).ravel()
