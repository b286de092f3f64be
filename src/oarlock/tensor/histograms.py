"""Counting how many elements fall in each bin. No result has a gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import detach
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, FLOATING, INT64, default_float
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops import comparison, counting, memory
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import Int, Number, as_dtype, integer, number, shape_of
from oarlock.tensor.binding import method
from oarlock.tensor.creation import to_tensor

__all__ = ["bincount", "histogram", "histogram_bin_edges", "histogramdd"]


@method
def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: Int = 0, name: str | None = None
) -> Tensor:
    """How often each number from 0 up occurs in the vector `x`, or its total weight."""
    totals = counting.tally(x, weights, integer("bincount", "minlength", minlength), True)
    is_single = weights is not None and weights._data.dtype == FLOAT32
    return as_dtype(totals, FLOAT32) if is_single else totals


def _extent(x: Tensor) -> tuple[Tensor, Tensor]:
    """The least and the greatest element that is not NaN, in float64; zeros if there are none."""
    if x.size == 0:
        return memory.full((), 0, FLOAT64), memory.full((), 0, FLOAT64)
    x = as_dtype(detach(x), FLOAT64)
    is_nan = comparison.isnan(x)
    return comparison.where(is_nan, math.inf, x).min(), comparison.where(is_nan, -math.inf, x).max()


def _given_extent(op: str, low: Number, high: Number) -> tuple[Tensor, Tensor]:
    low, high = number(op, "min", low), number(op, "max", high)
    if not -math.inf < low <= high < math.inf:
        raise invalid(op, "a finite range whose min is at most its max", f"{low} to {high}")
    return memory.full((), low, FLOAT64), memory.full((), high, FLOAT64)


def _even_edges(op: str, extent: tuple[Tensor, Tensor], bins: int, margin: float) -> Tensor:
    """The edges of equal bins. An extent of no width gets `margin` on each side."""
    bins = integer(op, "the number of bins", bins)
    if bins < 1:
        raise invalid(op, "at least one bin", bins)
    widening = as_dtype(extent[0] == extent[1], FLOAT64) * margin
    low, high = extent[0] - widening, extent[1] + widening
    steps = memory.count(bins + 1, 0, 1, FLOAT64)
    return comparison.where(steps == bins, high, low + (high - low) * steps / bins)


def _flat_weights(op: str, weights: Tensor | None, shape: Sequence[int]) -> Tensor | None:
    if weights is None:
        return None
    if differ(op, shape_of(op, weights), tuple(shape)):
        raise failed_assertion(op, f"weights of shape {list(shape)}", list(weights.shape))
    return reshaped(weights, (weights.size,))


@method
@beside_inputs
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """How many elements fall in each of `bins` equal bins from `min` to `max`.

    If those are equal, the bins span the data. Weights and densities are float32.
    """
    weight = _flat_weights("histogram", weight, shape_of("histogram", input))
    extent = _extent(input) if min == max else _given_extent("histogram", min, max)
    edges = _even_edges("histogram", extent, bins, 1)
    # An element that is written as an edge is, such as 0.1 in float32, counts as lying on it.
    rounded = as_dtype(edges, FLOAT32) if input._data.dtype == FLOAT32 else edges
    numbers = counting.bin_numbers(reshaped(input, (input.size,)), rounded)
    totals = counting.tally(numbers, weight, edges.shape[0] - 1, False)
    if density:
        totals = as_dtype(totals, FLOAT64)
        totals = totals / (totals.sum() * edges.diff())
    return as_dtype(totals, FLOAT32) if density or weight is not None else totals


@method
@beside_inputs
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of `bins` equal bins from `min` to `max`, or over the data if both are zero."""
    op = "histogram_bin_edges"
    shape_of(op, input)
    extent = _extent(input) if min == max == 0 else _given_extent(op, min, max)
    return as_dtype(_even_edges(op, extent, bins, 0.5), default_float())


def _grid(points: Tensor, bins: Any, ranges: Sequence[float] | None) -> list[Tensor]:
    """The edges along each coordinate of the points."""
    op, count = "histogramdd", points.shape[1]
    bins = bins if isinstance(bins, list | tuple) else [bins] * count
    if len(bins) != count:
        raise failed_assertion(op, f"bins for each of {count} coordinates", len(bins))
    if ranges is not None and len(ranges) != 2 * count:
        raise failed_assertion(op, f"{2 * count} numbers in ranges", len(ranges))
    grid = []
    for axis, given in enumerate(bins):
        if isinstance(given, Tensor | Sequence):
            edges = detach(given) if isinstance(given, Tensor) else to_tensor(given, FLOAT64)
        elif ranges is None:
            edges = _even_edges(op, _extent(points[:, axis]), given, 0)
        else:
            edges = _even_edges(op, _given_extent(op, *ranges[2 * axis : 2 * axis + 2]), given, 0)
        grid.append(memory.cast(edges, points._data.dtype))
    return grid


@method
@beside_inputs
def histogramdd(
    x: Tensor,
    bins: int | list[int] | tuple[Tensor, ...] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """How many points fall in each cell of a grid, and the grid's edges along each coordinate.

    The last axis of `x` holds the coordinates. `bins` has a count or the edges for each, and
    `ranges` its least and greatest value in turn.
    """
    shape = shape_of("histogramdd", x)
    if len(shape) < 2:
        raise failed_assertion("histogramdd", "at least two axes", list(shape))
    require_dtype("histogramdd", "points", x._data, FLOATING)
    weights = _flat_weights("histogramdd", weights, shape[:-1])
    points = reshaped(x, (math.prod(shape[:-1]), shape[-1]))
    grid = _grid(points, bins, ranges)
    cells = memory.zeros(points._data.shape[:1], INT64)
    for axis, edges in enumerate(grid):
        cells = cells * edges.shape[0] + counting.bin_numbers(points[:, axis], edges)
    # Each axis has one more position, for the points outside.
    sizes = tuple(edges.shape[0] for edges in grid)
    totals = reshaped(counting.tally(cells, weights, math.prod(sizes), False), sizes)
    totals = as_dtype(totals[(slice(-1),) * len(grid)], FLOAT64)
    if density:
        totals = totals / totals.sum()
        for axis, edges in enumerate(grid):
            totals = totals / edges.diff().reshape([-1] + [1] * (len(grid) - axis - 1))
    return memory.cast(totals, x._data.dtype), grid
