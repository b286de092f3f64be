"""3x3 convolutions of stride 1 by Winograd's method.

F(4x4, 3x3) takes 36 products for 16 pixels, not 144. F(2x2, 3x3) takes 16 for 4, not 36: it saves
less, but its filters are smaller, which counts when a few pixels must repay reading them.

A tile of the result is `A.T @ ((G @ filter @ G.T) * (B.T @ tile @ B)) @ A`. Summed over channels,
the product in the middle is a matrix product for each point.
The gradients are the adjoints of these steps.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.native.gemm import multiply
from oarlock.backends.cpu.native.moments import SUM_ROWS, merge_moments
from oarlock.backends.cpu.native.outer_gemm import multiply_transposed
from oarlock.backends.cpu.native.packing import Weights, pack, packed_shape, packed_weights
from oarlock.backends.cpu.native.patches import Patches
from oarlock.backends.cpu.native.tile_transforms import Matrix, from_images, pixel_counts, to_images
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.kernel import ceil_div, round_up
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.backends.cpu.runtime.scripts import zeros
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.backends.shared.channel_maps import Moments, Rectifier
from oarlock.foundation import settings
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import Window

# By the side of a tile: where, with infinity, the polynomials are evaluated. Reciprocal pairs keep
# the error low.
_NODES = {2: (0, 1, -1), 4: (0, 1, -1, 0.5, -2)}
# Transformed elements in flight for each thread: few enough to stay in the last-level cache.
_ELEMENTS_PER_THREAD = 2**19


class _Matrices(NamedTuple):
    images: Matrix
    filters: Matrix
    flipped_filters: Matrix
    results: Matrix
    filters_back: Matrix
    results_back: Matrix


@functools.cache
def _matrices(side: int) -> _Matrices:
    """By the Toom-Cook construction, scaled so that only the filters' matrix is inexact."""
    nodes = np.array(_NODES[side], float)

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(nodes, terms, increasing=True), np.eye(terms)[-1]])

    roots = [np.delete(nodes, i) for i in range(len(nodes))]
    images = [np.append(np.poly(others)[::-1], 0) for others in roots] + [np.poly(nodes)[::-1]]
    scales = [np.prod(node - others) for node, others in zip(nodes, roots, strict=True)]
    filters, results = evaluation(3) / np.array([*scales, 1])[:, None], evaluation(side)
    matrices = (np.array(images), filters, filters[:, ::-1], results, filters.T, results.T)
    return _Matrices(*(tuple(map(tuple, matrix.tolist())) for matrix in matrices))


def best_side(
    y_shape: Shape, weight_shape: Shape, window: Window, groups: int, products: int, is_packed: bool
) -> int | None:
    """The side of the tiles to use, or None if the direct method's `products` cost less."""
    if weight_shape[1:3] != (3, 3) or groups != 1 or not window.stride == window.dilation == (1, 1):
        return None
    side = _cheapest_side(y_shape, weight_shape[0], weight_shape[3], products, is_packed)
    return side if side and settings.allows_winograd() else None


@functools.lru_cache(maxsize=1024)
def _cheapest_side(
    y_shape: Shape, filters: int, channels: int, products: int, is_packed: bool
) -> int | None:
    """By a rough count of the multiply-adds that the time would suffice for."""
    batch, height, width, _ = y_shape

    def cost(side: int | None) -> float:
        if side is None:
            return products * filters * channels
        tiles = batch * ceil_div(height, side) * ceil_div(width, side)
        # Packed filters arrive from memory while the products run. Others are transformed first.
        per_weight = max(tiles, 14) if is_packed else tiles + 32
        per_point = per_weight * filters * channels + 20 * tiles * (filters + channels)
        return float(_points(side) * per_point + 2**23) / 0.9

    return min((None, *_NODES), key=cost)


def forward(
    x: Array,
    weight: Array,
    bias: Array | None,
    window: Window,
    side: int,
    y: Array,
    want_moments: bool,
) -> Moments | None:
    filters, channels = len(weight), weight.shape[3]
    transformed = from_images(weight, _matrices(side).filters, (1, 1), 1)
    weights = Weights(transformed, filters, 1, _points(side) * channels, channels)
    top, left = window.pad_before
    if not want_moments:
        _correlate(x, (-top, -left), side, weights, bias, y)
        return None
    matrix = _matrices(side).results_back
    counts = [pixel_counts(y[images].shape, matrix) for images in _batches(x, y, side)]
    bounds = [0, *itertools.accumulate(map(len, counts))]
    sums = zeros((1, bounds[-1], SUM_ROWS, round_up(filters, current_target().lanes)))
    parts = [sums[:, start:stop] for start, stop in itertools.pairwise(bounds)]
    _correlate(x, (-top, -left), side, weights, bias, y, sums=parts)
    return merge_moments(sums, filters, constant(np.concatenate(counts)))


def packed_filters_shape(filters: int, channels: int, side: int) -> Shape:
    return packed_shape(_points(side), filters, channels)


def pack_filters(weight: Array, side: int) -> Array:
    return pack(from_images(weight, _matrices(side).filters, (1, 1), 1).swapaxes(0, 1))


def forward_packed(
    x: Array,
    panels: Array,
    bias: Array | None,
    residual: Array | None,
    window: Window,
    side: int,
    y: Array,
    rectifier: Rectifier | None,
) -> None:
    (top, left), weights = window.pad_before, packed_weights(panels, y.shape[3])
    _correlate(x, (-top, -left), side, weights, bias, y, residual, rectifier)


def input_grad(
    dy: Array, weight: Array, window: Window, side: int, dx: Array, addend: Array | None
) -> None:
    channels = weight.shape[3]
    transformed = from_images(weight, _matrices(side).flipped_filters, (1, 1), 1)
    weights = Weights(transformed, channels, _points(side) * channels, 1, channels)
    top, left = window.pad_before
    _correlate(dy, (top - 2, left - 2), side, weights, None, dx, addend)


def weight_grad(x: Array, dy: Array, window: Window, side: int) -> Array:
    matrices, counts = _matrices(side), _tile_counts(dy, side)
    top, left = window.pad_before

    def added(total: Array | None, images: slice) -> Array:
        tiles = from_images(x[images], matrices.images, counts, side, (-top, -left))
        results = from_images(dy[images], matrices.results, counts, side)
        points = multiply_transposed(
            _by_point(results), _by_point(tiles), _points(side), interleaved=True
        )
        grad = empty((dy.shape[3], 3, 3, x.shape[3]))
        to_images(points, matrices.filters_back, grad, residual=total)
        return grad

    first, *others = _batches(x, dy, side)
    return functools.reduce(added, others, added(None, first))


def _correlate(
    x: Array,
    corner: Shape,
    side: int,
    weights: Weights,
    bias: Array | None,
    y: Array,
    residual: Array | None = None,
    rectifier: Rectifier | None = None,
    sums: Sequence[Array] = (),
) -> None:
    matrices, points, columns = _matrices(side), _points(side), weights.columns
    for images, own_sums in itertools.zip_longest(_batches(x, y, side), sums):
        tiles = from_images(x[images], matrices.images, _tile_counts(y, side), side, corner)
        products = empty((len(tiles), points, columns))
        multiply(_by_point(tiles), weights, points, products, points * columns, columns)
        ending = None if residual is None else residual[images], rectifier
        to_images(products, matrices.results_back, y[images], bias, own_sums, *ending)
        del tiles, products  # So that the next round gets the same, cached, memory.


def _points(side: int) -> int:
    return (side + 2) ** 2


def _tile_counts(y: Array, side: int) -> Shape:
    return ceil_div(y.shape[1], side), ceil_div(y.shape[2], side)


def _batches(x: Array, y: Array, side: int) -> Iterator[slice]:
    down, across = _tile_counts(y, side)
    channels = x.shape[3] + y.shape[3]
    # Each round packs the filters again, which many tiles must repay.
    tiles = max(_ELEMENTS_PER_THREAD * thread_count() // (_points(side) * channels), 3 * channels)
    size = ceil_div(len(x), max(1, len(x) * down * across // tiles))
    return (slice(start, start + size) for start in range(0, len(x), size))


def _by_point(tiles: Array) -> Patches:
    count, points, channels = tiles.shape
    return Patches(tiles, count, channels, points * channels, channels)
