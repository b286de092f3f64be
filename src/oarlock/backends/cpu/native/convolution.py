"""Convolution and its adjoints as GEMMs. Images are NHWC, and weights OHWI.

All are dense, except that the images `x` may have any strides.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import depthwise, winograd
from oarlock.backends.cpu.native.gemm import multiply
from oarlock.backends.cpu.native.margins import with_margins
from oarlock.backends.cpu.native.outer_gemm import multiply_transposed
from oarlock.backends.cpu.native.packing import Weights, pack, packed_shape, packed_weights
from oarlock.backends.cpu.native.patches import Patches, Scatter
from oarlock.backends.cpu.native.taps import adjoint_coverages, forward_coverage
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.shared.channel_maps import Moments, Rectifier
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import Window

# With fewer channels than this, a tap is too short to pay for finding its pixel.
_FEW_CHANNELS = 16
_POINTWISE = Window()


class _Geometry(NamedTuple):
    y_shape: Shape
    is_pointwise: bool
    is_depthwise: bool
    # With real pixels, for one pair of channels.
    products: int


@functools.lru_cache(maxsize=1024)
def _geometry(x_shape: Shape, filter_shape: Shape, window: Window, groups: int) -> _Geometry:
    filters, coverage = filter_shape[0], forward_coverage(x_shape, filter_shape, window)
    y_shape = (x_shape[0], coverage.grid.height, coverage.grid.width, filters)
    is_pointwise = filter_shape[1:3] == (1, 1) and window == _POINTWISE
    is_depthwise = x_shape[3] == filters == groups > 1 and not is_pointwise
    # Padding is skipped only where a whole tile of rows meets it.
    products = coverage.rows * len(coverage.live_taps)
    if coverage.grid.abreast > 1:
        products = (products + 3 * coverage.products) // 4
    return _Geometry(y_shape, is_pointwise, is_depthwise, products)


def forward(
    x: Array, weight: Array, bias: Array | None, window: Window, groups: int, want_moments: bool
) -> tuple[Array, Moments | None]:
    y_shape, _, is_depthwise, products = _geometry(x.shape, weight.shape, window, groups)
    y = empty(y_shape)
    if side := winograd.best_side(y_shape, weight.shape, window, groups, products, False):
        return y, winograd.forward(row_major(x), weight, bias, window, side, y, want_moments)
    patches, scatter = _patches(x, weight.shape, window, every_tap=False)
    if is_depthwise:
        assert scatter is not None
        by_tap = depthwise.by_tap(weight)
        return y, depthwise.correlate(
            patches, by_tap, y, scatter, bias=bias, want_moments=want_moments
        )
    filters = len(weight)
    columns, per_filter = filters // groups, weight.size // filters
    weights = Weights(weight, columns, 1, per_filter, columns * per_filter)
    return y, multiply(
        patches, weights, groups, y, filters, columns,
        scatter=scatter, bias=bias, want_moments=want_moments,
    )  # fmt: skip


class Packing(NamedTuple):
    """The form in which a convolution wants filters that serve many calls."""

    filter_shape: Shape
    groups: int
    packed_shape: Shape
    is_depthwise: bool = False
    winograd_side: int | None = None


def packing_for(x_shape: Shape, filter_shape: Shape, window: Window, groups: int) -> Packing:
    filters, length = filter_shape[0], math.prod(filter_shape[1:])
    y_shape, _, is_depthwise, products = _geometry(x_shape, filter_shape, window, groups)
    if side := winograd.best_side(y_shape, filter_shape, window, groups, products, True):
        shape = winograd.packed_filters_shape(filters, filter_shape[3], side)
        return Packing(filter_shape, groups, shape, winograd_side=side)
    if is_depthwise:
        return Packing(filter_shape, groups, (length, filters), is_depthwise=True)
    return Packing(filter_shape, groups, packed_shape(groups, filters // groups, length))


def pack_filters(weight: Array, packing: Packing) -> Array:
    if packing.winograd_side:
        return winograd.pack_filters(weight, packing.winograd_side)
    if packing.is_depthwise:
        return depthwise.by_tap(weight)
    return pack(weight.reshape(packing.groups, -1, weight[0].size))


def forward_packed(
    x: Array,
    packed: Array,
    bias: Array | None,
    residual: Array | None,
    packing: Packing,
    window: Window,
    rectifier: Rectifier | None,
) -> Array:
    filter_shape, groups, _, is_depthwise, side = packing
    y = empty(_geometry(x.shape, filter_shape, window, groups).y_shape)
    if side:
        winograd.forward_packed(row_major(x), packed, bias, residual, window, side, y, rectifier)
        return y
    patches, scatter = _patches(x, filter_shape, window, every_tap=True)
    if is_depthwise:
        assert scatter is not None
        depthwise.correlate(
            patches, packed, y, scatter, bias=bias, residual=residual, rectifier=rectifier
        )
        return y
    filters = filter_shape[0]
    columns = filters // groups
    multiply(
        patches, packed_weights(packed, columns), groups, y, filters, columns,
        scatter=scatter, bias=bias, residual=residual, rectifier=rectifier,
    )  # fmt: skip
    return y


def weight_grad(x: Array, dy: Array, weight_shape: Shape, window: Window, groups: int) -> Array:
    _, _, is_depthwise, products = _geometry(x.shape, weight_shape, window, groups)
    if side := winograd.best_side(dy.shape, weight_shape, window, groups, products, False):
        return winograd.weight_grad(row_major(x), dy, window, side)
    filters = weight_shape[0]
    patches, scatter = _patches(x, weight_shape, window, every_tap=True)
    if is_depthwise:
        assert scatter is not None
        return depthwise.weight_grad(patches, dy, scatter).reshape(weight_shape)
    if patches.grid is not None and patches.grid.abreast > 1:  # The rows follow those of `dy`.
        patches = patches._replace(grid=patches.grid._replace(abreast=1))
    left = Patches(dy, patches.rows, filters // groups, filters, filters // groups)
    return multiply_transposed(left, patches, groups).reshape(weight_shape)


def input_grad(
    dy: Array,
    weight: Array,
    x_shape: Shape,
    window: Window,
    groups: int,
    addend: Array | None = None,
) -> Array:
    """One stride-1 GEMM for each phase of the stride."""
    _, is_pointwise, is_depthwise, products = _geometry(x_shape, weight.shape, window, groups)
    dx = empty(x_shape)
    if side := winograd.best_side(x_shape, weight.shape, window, groups, products, False):
        winograd.input_grad(dy, weight, window, side, dx, addend)
        return dx
    filters, channels = len(weight), x_shape[3]
    depth, columns, per_filter = filters // groups, channels // groups, weight.size // filters
    weights = Weights(weight, columns, per_filter, 1, depth * per_filter)
    if is_pointwise:
        patches = Patches(dy, dx.size // channels, depth, filters, depth)
        multiply(patches, weights, groups, dx, channels, columns, residual=addend)
        return dx
    by_tap = depthwise.by_tap(weight) if is_depthwise else None
    down, across = window.stride
    for (top, left), coverage in adjoint_coverages(x_shape, weight.shape, window).items():
        rows, grid, _, taps, _, scatter = coverage
        phase = dx[:, top::down, left::across]
        residual = None if addend is None else addend[:, top::down, left::across]
        patches = Patches(dy, rows, depth, filters, depth, grid, taps)
        if by_tap is not None:
            depthwise.correlate(patches, by_tap, phase, scatter, residual=residual)
        else:
            multiply(
                patches, weights, groups, phase, 0, columns, scatter=scatter, residual=residual
            )
    return dx


def _patches(
    x: Array, filter_shape: Shape, window: Window, *, every_tap: bool
) -> tuple[Patches, Scatter | None]:
    """The patches, and where their results go. Packed filters and gradients need `every_tap`."""
    batch, height, width, channels = x.shape
    filters, filter_height, filter_width, depth = filter_shape
    if filter_height == filter_width == 1 and window == _POINTWISE:
        return Patches(row_major(x), batch * height * width, depth, channels, depth), None
    if depth == channels < _FEW_CHANNELS and filter_width > 1 and window.dilation[1] == 1:
        # With real zeros at the sides, each row of the filter is one run of memory, and one tap.
        x = with_margins(x, window.pad_before[1], window.pad_after[1])
        # The padding after shrinks by as much as the filter does, which keeps the positions.
        top, bottom = window.pad_before[0], window.pad_after[0]
        window = Window(window.stride, (top, 0), (bottom, 1 - filter_width), window.dilation)
        depth *= filter_width
        filter_shape = (filters, filter_height, 1, depth)
    rows, grid, taps, live_taps, _, scatter = forward_coverage(x.shape, filter_shape, window)
    patches = Patches(
        row_major(x), rows, depth, channels, depth, grid, taps if every_tap else live_taps
    )
    return patches, scatter
