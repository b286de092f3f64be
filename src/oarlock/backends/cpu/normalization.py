"""Batch normalisation and the fused ResNet unit, as the ops call them."""

from __future__ import annotations

import functools
from types import ModuleType

import numpy as np

from oarlock.backends.cpu.channel_maps import RELU, RELU6, ChannelMap, Moments
from oarlock.backends.cpu.convolution import convolve
from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.layout import from_pixels, to_pixels
from oarlock.backends.cpu.native import normalization as native
from oarlock.backends.cpu.precision import widening_halves
from oarlock.backends.cpu.reference import normalization as reference
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array
from oarlock.foundation.windows import Window


def _passes(x: Array) -> ModuleType:
    return native if x.dtype == FLOAT32 and x.size else reference


@widening_halves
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
        channel_map = _normalizing(moments, weight, bias, epsilon)
    y, _ = _passes(x).normalize(pixels, channel_map, None, None, None)
    return from_pixels(y, x.shape, axis), moments.mean, moments.variance


@widening_halves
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
    return y, moments, _normalizing(moments, scale, bias, epsilon)


@widening_halves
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
    passes = _passes(x)
    dy_pixels, x_pixels = to_pixels(dy, axis), to_pixels(x, axis)
    mask = None if mask is None else row_major(mask)
    inverse_std = 1 / np.sqrt(variance + epsilon)
    gain = inverse_std if weight is None else inverse_std * weight
    bias_grad, products = passes.gradient_sums(dy_pixels, mask, x_pixels, mean)
    weight_grad = products * inverse_std
    through_moments = None
    if from_batch and len(x_pixels) <= 1:
        gain, weight_grad, bias_grad = np.ones_like(gain), np.zeros_like(gain), np.zeros_like(gain)
    elif from_batch:
        share = gain / -len(x_pixels)
        through_moments = ChannelMap(mean, share * weight_grad * inverse_std, share * bias_grad)
    dx, masked = passes.input_grad(dy_pixels, mask, gain, x_pixels, through_moments, keep_masked)
    return (
        from_pixels(dx, x.shape, axis),
        weight_grad,
        bias_grad,
        None if masked is None else from_pixels(masked, x.shape, axis),
    )


def _given(mean: Array | None, variance: Array | None) -> Moments | None:
    if mean is None or variance is None:
        return None
    return Moments(mean.astype(FLOAT64), variance.astype(FLOAT64))


def _passing_on(channels: int) -> tuple[Moments, ChannelMap]:
    """One value per channel has no spread, and Paddle leaves it as it is."""
    moments = Moments(np.zeros(channels), np.ones(channels))
    return moments, _normalizing(moments, None, None, 0)


def _normalizing(
    moments: Moments, weight: Array | None, bias: Array | None, epsilon: float
) -> ChannelMap:
    gain = 1 / np.sqrt(moments.variance + epsilon)
    shift = np.zeros_like(gain) if bias is None else bias.astype(FLOAT64)
    return ChannelMap(moments.mean, gain if weight is None else gain * weight, shift)
