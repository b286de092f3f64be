"""Batch normalisation and the fused ResNet unit, as the ops call them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from oarlock.backends.cpu import deviations
from oarlock.backends.cpu.convolution import convolve
from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.layout import from_pixels, to_pixels
from oarlock.backends.cpu.native import normalization as native
from oarlock.backends.cpu.reference import normalization as reference
from oarlock.backends.cpu.runtime.scripts import scripted
from oarlock.backends.shared.channel_maps import RELU, RELU6, ChannelMap, Moments
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, Array
from oarlock.foundation.windows import Window

# From these sizes on, row-major images are better swept as they lie than made channels-last.
_LEAST_PLANAR_SIZE, _LEAST_PLANE = 2**18, 64


def _passes(x: Array) -> ModuleType:
    return native if x.dtype == FLOAT32 and x.size else reference


@widening_halves
@scripted
def batch_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    variance: Array | None,
    axis: int,
    epsilon: float,
) -> tuple[Array, Array, Array]:
    pixels = to_pixels(x, axis)
    if mean is None and len(pixels) <= 1:
        moments, channel_map = _passing_on(x.shape[axis])
    else:
        moments = _given(mean, variance) or _passes(x).moments(pixels)
        moments, channel_map = _normalizing(_passes(x), moments, weight, bias, epsilon)
    y, _ = _passes(x).normalize(pixels, channel_map, None, None, None)
    return from_pixels(y, x.shape, axis), moments.mean, moments.variance


@widening_halves
@scripted
def resnet_unit(
    x: Array,
    filter_x: Array,
    scale_x: Array,
    bias_x: Array,
    mean_x: Array | None,
    variance_x: Array | None,
    z: Array | None,
    filter_z: Array | None,
    scale_z: Array | None,
    bias_z: Array | None,
    mean_z: Array | None,
    variance_z: Array | None,
    window_x: Window,
    window_z: Window | None,
    groups: int,
    channels_last: bool,
    epsilon: float,
    relu: bool,
) -> tuple[Array | None, ...]:
    branch = functools.partial(_branch, groups, channels_last, epsilon)
    axis = 3 if channels_last else 1
    given_x, given_z = _given(mean_x, variance_x), _given(mean_z, variance_z)
    conv_x, moments_x, map_x = branch(x, filter_x, window_x, scale_x, bias_x, given_x)
    map_z = None
    shortcut: tuple[Array | None, ...] = (None, None, None)
    if z is not None and filter_z is not None and window_z is not None:
        z, moments_z, map_z = branch(z, filter_z, window_z, scale_z, bias_z, given_z)
        shortcut = (z, *moments_z)
    y, mask = _passes(conv_x).normalize(
        to_pixels(conv_x, axis),
        map_x,
        None if z is None else to_pixels(z, axis),
        map_z,
        RELU if relu else None,
    )
    return from_pixels(y, conv_x.shape, axis), mask, conv_x, *moments_x, *shortcut


@widening_halves
@scripted
def relu6_unit(
    x: Array,
    weight: Array,
    scale: Array,
    bias: Array,
    mean: Array | None,
    variance: Array | None,
    window: Window,
    groups: int,
    channels_last: bool,
    epsilon: float,
) -> tuple[Array | None, ...]:
    axis, given = 3 if channels_last else 1, _given(mean, variance)
    conv, moments, channel_map = _branch(
        groups, channels_last, epsilon, x, weight, window, scale, bias, given
    )
    y, mask = _passes(conv).normalize(to_pixels(conv, axis), channel_map, None, None, RELU6)
    return from_pixels(y, conv.shape, axis), mask, conv, *moments


@widening_halves
def normalize_and_rectify(
    x: Array,
    x_vectors: Sequence[Array],
    z: Array | None,
    z_vectors: Sequence[Array],
    axis: int,
    epsilon: float,
) -> Array:
    return _normalize_and_rectify(x, z, axis, epsilon, *x_vectors, *z_vectors)


@scripted
def _normalize_and_rectify(
    x: Array, z: Array | None, axis: int, epsilon: float, *vectors: Array
) -> Array:
    def channel_map(weight: Array, bias: Array, *moments: Array) -> ChannelMap:
        return _normalizing(_passes(x), Moments(*moments), weight, bias, epsilon)[1]

    residual = None if z is None else to_pixels(z, axis)
    z_map = channel_map(*vectors[4:]) if vectors[4:] else None
    y, _ = _passes(x).normalize(
        to_pixels(x, axis), channel_map(*vectors[:4]), residual, z_map, RELU
    )
    return from_pixels(y, x.shape, axis)


def _branch(
    groups: int,
    channels_last: bool,
    epsilon: float,
    images: Array,
    weight: Array,
    window: Window,
    scale: Array | None,
    bias: Array | None,
    given: Moments | None,
) -> tuple[Array, Moments, ChannelMap]:
    """A convolution, its statistics, and the map that normalises it."""
    y, measured = convolve(images, weight, None, window, groups, channels_last, given is None)
    if given is None and y.size <= len(weight):
        return y, *_passing_on(len(weight))
    moments = given or measured
    assert moments is not None
    return y, *_normalizing(_passes(y), moments, scale, bias, epsilon)


@widening_halves
@scripted
def batch_norm_grad(
    dy: Array,
    mask: Array | None,
    x: Array,
    weight: Array | None,
    mean: Array,
    variance: Array,
    axis: int,
    epsilon: float,
    from_batch: bool,
    keep_masked: bool,
) -> tuple[Array, Array, Array, Array | None]:
    is_planar = axis == 1 and x.flags.c_contiguous and dy.flags.c_contiguous
    is_plain = mask is None and from_batch and not keep_masked
    if is_planar and is_plain and x.size >= _LEAST_PLANAR_SIZE and x[0, 0].size >= _LEAST_PLANE:
        return *_planar_grad(dy, x, weight, mean, variance, epsilon), None
    return _pixels_grad(dy, mask, x, weight, mean, variance, axis, epsilon, from_batch, keep_masked)


def _planar_grad(
    dy: Array, x: Array, weight: Array | None, mean: Array, variance: Array, epsilon: float
) -> tuple[Array, Array, Array]:
    def spread(vector: Array) -> Array:
        return vector.reshape(-1, *[1] * (x.ndim - 2))

    totals = deviations.gradient_sums(dy, x, spread(mean), (0, *range(2, x.ndim)))
    bias_grad, products = map(np.ravel, totals)
    operands = variance, weight, bias_grad, products, float(epsilon), x.size // len(mean)
    gain, weight_grad, slope, offset = reference.for_channels(_gradient_terms, 4, *operands)
    through_moments = ChannelMap(*map(spread, (mean, slope, offset)))
    return deviations.input_grad(dy, spread(gain), x, through_moments), weight_grad, bias_grad


def _pixels_grad(
    dy: Array,
    mask: Array | None,
    x: Array,
    weight: Array | None,
    mean: Array,
    variance: Array,
    axis: int,
    epsilon: float,
    from_batch: bool,
    keep_masked: bool,
) -> tuple[Array, Array, Array, Array | None]:
    passes = _passes(x)
    dy_pixels, x_pixels = to_pixels(dy, axis), to_pixels(x, axis)
    mask = None if mask is None else row_major(mask)
    bias_grad, products = passes.gradient_sums(dy_pixels, mask, x_pixels, mean)
    operands = variance, weight, bias_grad, products, float(epsilon), max(len(x_pixels), 1)
    gain, weight_grad, slope, offset = passes.for_channels(_gradient_terms, 4, *operands)
    through_moments = ChannelMap(mean, slope, offset) if from_batch else None
    if from_batch and len(x_pixels) <= 1:
        gain, weight_grad, bias_grad = np.ones_like(gain), np.zeros_like(gain), np.zeros_like(gain)
        through_moments = None
    dx, masked = passes.input_grad(dy_pixels, mask, gain, x_pixels, through_moments, keep_masked)
    return (
        from_pixels(dx, x.shape, axis),
        weight_grad,
        bias_grad,
        None if masked is None else from_pixels(masked, x.shape, axis),
    )


def _gradient_terms(
    sqrt: Any, variance: Any, weight: Any, total: Any, products: Any, epsilon: Any, pixels: Any
) -> tuple[Any, ...]:
    """The gain, the weight's gradient, and the gain and shift of what flows through the moments."""
    inverse_std = 1 / sqrt(variance + epsilon)
    gain = inverse_std if weight is None else inverse_std * weight
    weight_grad, share = products * inverse_std, gain / -pixels
    return gain, weight_grad, share * weight_grad * inverse_std, share * total


def _given(mean: Array | None, variance: Array | None) -> Moments | None:
    return None if mean is None or variance is None else Moments(mean, variance)


def _passing_on(channels: int) -> tuple[Moments, ChannelMap]:
    """One value per channel has no spread, and Paddle leaves it as it is."""
    return _normalizing(reference, Moments(np.zeros(channels), np.ones(channels)), None, None, 0)


def _normalizing(
    passes: ModuleType, moments: Moments, weight: Array | None, bias: Array | None, epsilon: float
) -> tuple[Moments, ChannelMap]:
    """The moments in float64, and the map that normalises by them."""
    operands = *moments, weight, bias, float(epsilon)
    mean, variance, gain, shift = passes.for_channels(_normalizing_terms, 4, *operands)
    return Moments(mean, variance), ChannelMap(mean, gain, shift)


def _normalizing_terms(
    sqrt: Any, mean: Any, variance: Any, weight: Any, bias: Any, epsilon: Any
) -> tuple[Any, ...]:
    gain = 1 / sqrt(variance + epsilon)
    return mean, variance, gain if weight is None else gain * weight, 0 if bias is None else bias
