"""Which inputs each output of a resized axis is made from, and with what weights."""

from __future__ import annotations

import functools
import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType

Filter: TypeAlias = Literal["nearest", "linear", "cubic"]


class Grid(NamedTuple):
    """Where in the input each output is sampled, and how."""

    filter: Filter
    # What the two grids have in common: their first sample, their end samples, or their extent.
    alignment: Literal["origin", "corners", "centres"]
    # How many outputs there are to one input, if that is not just the ratio of their counts.
    scale: float | None = None


class Tap(NamedTuple):
    """For each output, one of its inputs and that input's weight. The sources never decrease."""

    sources: Array
    weights: Array | None


def _positions(grid: Grid, inputs: int, outputs: int, dtype: NumpyDType) -> Array:
    # Rounding decides which pixel is the nearest, and Paddle does that sum in float32.
    steps = np.arange(outputs, dtype=FLOAT32 if grid.filter == "nearest" else dtype)
    if grid.alignment == "corners":
        return steps * ((inputs - 1) / (outputs - 1) if outputs > 1 else 0)
    spacing = inputs / outputs if grid.scale is None else 1 / grid.scale
    return steps * spacing if grid.alignment == "origin" else (steps + 0.5) * spacing - 0.5


def _cubic(distance: Array, slope: float = -0.75) -> Array:
    """Keys's convolution kernel, up to distance two. `slope` is its slope at distance one."""
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    weights: Array = np.where(distance <= 1, near, far)
    return weights


def _smooth_taps(grid: Grid, inputs: int, outputs: int, dtype: NumpyDType) -> tuple[Tap, ...]:
    """The filter widens by as much as the axis shrinks, so that every input counts."""
    if grid.alignment == "corners":
        spacing = (inputs - 1) / (outputs - 1) if outputs > 1 else 0
    else:
        spacing = inputs / outputs if grid.scale is None else 1 / grid.scale
    stretch, radius = max(spacing, 1), 1 if grid.filter == "linear" else 2
    centres = (np.arange(outputs) + 0.5) * spacing - 0.5
    first = np.floor(centres - radius * stretch).astype(np.intp) + 1
    sources = first + np.arange(math.ceil(2 * radius * stretch))[:, None]
    distance = np.minimum(abs(sources - centres) / stretch, radius)
    weights = 1 - distance if radius == 1 else _cubic(distance, -0.5)
    weights *= (sources >= 0) & (sources < inputs)
    total = weights.sum(0)
    weights /= np.where(total, total, 1)
    return tuple(map(Tap, sources.clip(0, inputs - 1), weights.astype(dtype)))


@functools.lru_cache(maxsize=256)
def taps_for(
    grid: Grid, smooth: bool, inputs: int, outputs: int, dtype: NumpyDType
) -> tuple[Tap, ...]:
    if inputs == outputs and grid.scale in (None, 1):
        return (Tap(np.arange(inputs), None),)
    if smooth:
        return _smooth_taps(grid, inputs, outputs, dtype)
    positions = _positions(grid, inputs, outputs, dtype)
    if grid.filter == "linear":
        positions = positions.clip(0, inputs - 1)
    left = np.floor(positions)

    def tap(offset: int, weights: Array | None) -> Tap:
        return Tap((left.astype(np.intp) + offset).clip(0, inputs - 1), weights)

    fraction = positions - left
    if grid.filter == "nearest":
        return (tap(0, None),)
    if grid.filter == "linear":
        return tap(0, 1 - fraction), tap(1, fraction)
    return tuple(tap(offset, _cubic(abs(fraction - offset))) for offset in (-1, 0, 1, 2))
