"""Convolution and its adjoints, as the ops call them. Results are channels-last in memory."""

from __future__ import annotations

import math
from types import ModuleType

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.layout import as_nhwc, from_nhwc, nhwc_shape, to_nhwc
from oarlock.backends.cpu.native import convolution as native
from oarlock.backends.cpu.native.convolution import Packing as Packing
from oarlock.backends.cpu.reference import convolution as reference
from oarlock.backends.cpu.runtime.scripts import scripted
from oarlock.backends.shared.channel_maps import Moments, Rectifier
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array
from oarlock.foundation.windows import Window


def _kernels(first: Array, second: Array, result_size: int = 1) -> ModuleType:
    return (
        native
        if first.dtype == FLOAT32 and first.size and second.size and result_size
        else reference
    )


def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    window: Window,
    groups: int,
    channels_last: bool,
    want_moments: bool,
) -> tuple[Array, Moments | None]:
    """The convolution, and on request each channel's moments, gathered as it is computed."""
    bias = None if bias is None else row_major(bias)
    y, moments = _kernels(x, weight).forward(
        as_nhwc(x, channels_last), to_nhwc(weight, False), bias, window, groups, want_moments
    )
    return from_nhwc(y, channels_last), moments


@widening_halves
@scripted
def conv2d(
    x: Array, weight: Array, bias: Array | None, window: Window, groups: int, channels_last: bool
) -> Array:
    return convolve(x, weight, bias, window, groups, channels_last, False)[0]


def packing_for(
    x_shape: Shape, weight_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Packing:
    """This and the next two functions serve inference, on float32 arrays that are not empty."""
    shapes = nhwc_shape(x_shape, channels_last), nhwc_shape(weight_shape, False)
    return native.packing_for(*shapes, window, groups)


def pack_filters(weight: Array, packing: Packing) -> Array:
    return native.pack_filters(to_nhwc(weight, False), packing)


@scripted
def packed_conv2d(
    x: Array,
    packed: Array,
    bias: Array | None,
    residual: Array | None,
    packing: Packing,
    window: Window,
    channels_last: bool,
    rectifier: Rectifier | None,
) -> Array:
    residual = None if residual is None else to_nhwc(residual, channels_last)
    y = native.forward_packed(
        as_nhwc(x, channels_last), packed, bias, residual, packing, window, rectifier
    )
    return from_nhwc(y, channels_last)


@scripted
def conv2d_input_grad_plus(
    dy: Array,
    weight: Array,
    x_shape: Shape,
    window: Window,
    groups: int,
    channels_last: bool,
    addend: Array,
) -> Array:
    """`conv2d_input_grad(...) + addend` in one pass, on float32 arrays that are not empty."""
    dx = native.input_grad(
        to_nhwc(dy, channels_last),
        to_nhwc(weight, False),
        nhwc_shape(x_shape, channels_last),
        window,
        groups,
        to_nhwc(addend, channels_last),
    )
    return from_nhwc(dx, channels_last)


@widening_halves
@scripted
def conv2d_input_grad(
    dy: Array, weight: Array, x_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Array:
    dx = _kernels(dy, weight, math.prod(x_shape)).input_grad(
        to_nhwc(dy, channels_last),
        to_nhwc(weight, False),
        nhwc_shape(x_shape, channels_last),
        window,
        groups,
    )
    return from_nhwc(dx, channels_last)


@widening_halves
@scripted
def conv2d_weight_grad(
    x: Array, dy: Array, weight_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Array:
    grad = _kernels(x, dy).weight_grad(
        as_nhwc(x, channels_last),
        to_nhwc(dy, channels_last),
        nhwc_shape(weight_shape, False),
        window,
        groups,
    )
    return from_nhwc(grad, False)
