"""Normalisation's sweeps over an array in any layout, given float64 numbers that broadcast to it.

Each first subtracts a *pivot*, the centre rounded to the array's dtype, so that a large mean costs
no digits. What the rounding leaves over goes into the float64 terms.
"""

from __future__ import annotations

import math

import numpy as np

from oarlock.backends.cpu.copies import HUGE
from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.backends.cpu.reductions import mean_over, sum_over, sums_of
from oarlock.backends.cpu.runtime.kernel import ceil_div
from oarlock.backends.shared.channel_maps import ChannelMap, Moments
from oarlock.foundation.dtypes import Array


def _deviations(x: Array, pivot: Array) -> tuple[Array, Array]:
    deviation = x - pivot
    return deviation, deviation * deviation


def _gradient_terms(x: Array, pivot: Array, dy: Array) -> tuple[Array, Array]:
    return dy, dy * (x - pivot)


_normalize = map_kernel(lambda x, pivot, gain, shift: (x - pivot) * gain + shift)
_input_grad = map_kernel(
    lambda x, pivot, slope, shift, dy, gain: dy * gain + ((x - pivot) * slope + shift)
)


def _sample(x: Array, axes: tuple[int, ...]) -> Array:
    """The mean of any eighth of the elements is within three deviations of the mean of all."""
    if x.size < HUGE or not axes:
        return x
    return x[(slice(None),) * axes[0] + (slice(ceil_div(x.shape[axes[0]], 8)),)]


def moments(x: Array, axes: tuple[int, ...]) -> Moments:
    count = max(math.prod([x.shape[axis] for axis in axes]), 1)
    pivot = (mean_over if x.size else sum_over)(_sample(x, axes), axes, True)
    offset, square = (total / count for total in sums_of(_deviations, axes, x, pivot))
    return Moments(pivot + offset, np.maximum(square - offset * offset, 0))


def normalize(x: Array, x_map: ChannelMap) -> Array:
    return _normalize(x, *_rounded(x_map, x))


def gradient_sums(dy: Array, x: Array, center: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The sums of `dy`, and of `dy * (x - center)`."""
    pivot = center.astype(x.dtype)
    total, products = sums_of(_gradient_terms, axes, x, pivot, dy)
    return total, products + (pivot - center) * total


def input_grad(dy: Array, gain: Array, x: Array, through_moments: ChannelMap) -> Array:
    """`dy * gain`, plus the map of `x`."""
    return _input_grad(x, *_rounded(through_moments, x), dy, gain.astype(x.dtype))


def _rounded(x_map: ChannelMap, x: Array) -> tuple[Array, Array, Array]:
    center, gain, shift = x_map
    pivot = center.astype(x.dtype)
    return pivot, gain.astype(x.dtype), (shift + (pivot - center) * gain).astype(x.dtype)
