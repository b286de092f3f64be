"""Group normalisation in any layout: sums for each sample's channels, and then one map."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.backends.cpu.precision import widening_halves
from oarlock.backends.cpu.reductions import mean_over, sums_of
from oarlock.foundation.dtypes import FLOAT64, Array


class _Channels:
    """Moves numbers between [batch, groups, channels of a group] and shapes that suit `x`."""

    def __init__(self, x: Array, groups: int, axis: int) -> None:
        self.image_axes = tuple(other for other in range(1, x.ndim) if other != axis)
        self.pixels = max(math.prod(x.shape[other] for other in self.image_axes), 1)
        self.width = max(x.shape[axis] // groups, 1)
        self._grouped_shape = len(x), groups, x.shape[axis] // groups
        self._spread_shape = [1 if i in self.image_axes else n for i, n in enumerate(x.shape)]
        self._dtype = x.dtype

    def grouped(self, spread: Array) -> Array:
        return spread.reshape(self._grouped_shape)

    def spread(self, grouped: Array) -> Array:
        """Rounded to the dtype of `x`."""
        numbers = np.empty(self._grouped_shape, self._dtype)
        numbers[...] = grouped
        return numbers.reshape(self._spread_shape)

    def by_group(self, vector: Array | None, default: float) -> Any:
        if vector is None:
            return default
        return vector.astype(FLOAT64).reshape(self._grouped_shape[1:])

    def group_means(self, grouped: Array) -> Array:
        means: Array = np.add.reduce(grouped, 2, keepdims=True) / self.width
        return means


# Each rule first subtracts a pivot near the mean, so that a large mean costs no digits.
def _deviations(x: Array, pivot: Array) -> tuple[Array, Array]:
    deviation = x - pivot
    return deviation, deviation * deviation


def _gradient_terms(x: Array, pivot: Array, dy: Array) -> tuple[Array, Array]:
    return dy, dy * (x - pivot)


_normalize = map_kernel(lambda x, pivot, gain, shift: (x - pivot) * gain + shift)
_input_grad = map_kernel(
    lambda x, pivot, slope, shift, dy, gain: dy * gain + ((x - pivot) * slope + shift)
)


@widening_halves
def group_norm(
    x: Array, weight: Array | None, bias: Array | None, groups: int, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    channels = _Channels(x, groups, axis)
    pivot = mean_over(x, channels.image_axes, True) if x.size else channels.spread(np.zeros(()))
    sums = sums_of(_deviations, channels.image_axes, x, pivot)
    offsets, squares = (channels.grouped(each) / channels.pixels for each in sums)
    pivots = channels.grouped(pivot)
    means = pivots + offsets
    center = channels.group_means(means)
    variance = channels.group_means(squares - np.square(offsets) + np.square(means - center))
    scale = 1 / np.sqrt(np.maximum(variance, 0) + epsilon)
    gain = scale * channels.by_group(weight, 1.0)
    shift = (pivots - center) * gain + channels.by_group(bias, 0.0)
    return _normalize(x, pivot, channels.spread(gain), channels.spread(shift)), center, scale


@widening_halves
def group_norm_grad(
    dy: Array, x: Array, weight: Array | None, center: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    channels = _Channels(x, center.shape[1], axis)
    pivot = channels.spread(center)
    offsets = channels.grouped(pivot) - center
    terms = sums_of(_gradient_terms, channels.image_axes, x, pivot, dy)
    sums, products = map(channels.grouped, terms)
    products = products + offsets * sums
    gain = scale * channels.by_group(weight, 1.0)
    share = gain / -channels.pixels
    slope = channels.group_means(share * products) * np.square(scale)
    shift = channels.group_means(share * sums) + offsets * slope
    slope, shift, gain = map(channels.spread, (slope, shift, gain))
    dx = _input_grad(x, pivot, slope, shift, dy, gain)
    return dx, (products * scale).sum(0).ravel(), sums.sum(0).ravel()
