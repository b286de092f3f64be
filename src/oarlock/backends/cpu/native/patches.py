"""A matrix whose rows are patches of images, read in place. It makes convolution a GEMM.

Row m belongs to one point of a grid over a batch of images. It is the concatenation, over the
taps, of `depth` consecutive elements at that tap's pixel, or of zeros outside the image.
A plain matrix is the special case of one tap, with no `Grid`.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.foundation.dtypes import FLOAT32, Array


@functools.lru_cache(maxsize=256)
def padding(depth: int) -> Array:
    """What a tap reads outside the image."""
    return constant(np.zeros(depth, FLOAT32))


class Grid(NamedTuple):
    """Where the rows of a patch matrix are. Fields are ints, or run-time values in a kernel."""

    height: Any
    width: Any
    # Pixels from one grid point to the next.
    step_down: Any
    step_across: Any
    image_height: Any
    image_width: Any
    # Consecutive rows belong to this many images at one point, and so meet the same padding.
    abreast: Any = 1


class Patches(NamedTuple):
    """One patch matrix for each group. Strides count elements."""

    data: Array
    rows: int
    depth: int
    pixel_stride: int
    group_stride: int
    grid: Grid | None = None
    # int64 [taps, 3]: pixels down and across from the grid point, and the weights' offset.
    taps: Array | None = None

    @property
    def tap_count(self) -> int:
        return 1 if self.taps is None else len(self.taps)


class Scatter(NamedTuple):
    """The strides at which the rows of a patch matrix's result go, if not one after another."""

    image: Any
    down: Any
    across: Any


class GridPoint:
    """Emits the address arithmetic for one row."""

    def __init__(self, b: Builder, grid: Grid, row: Value) -> None:
        self.b, self.grid = b, grid
        point, neighbour = divmod(row, grid.abreast)
        line, self.across = divmod(point, grid.width)
        first_image, self.down = divmod(line, grid.height)
        self.image = first_image * grid.abreast + neighbour

    def offset(self, scatter: Scatter) -> Value:
        """Where this row's result goes."""
        line: Value = self.image * scatter.image + self.down * scatter.down
        within_line: Value = self.across * scatter.across
        return line + within_line

    def _pixel_at(self, tap: Pointer) -> tuple[Value, Value]:
        grid = self.grid
        return self.down * grid.step_down + tap[0], self.across * grid.step_across + tap[1]

    def meets(self, tap: Pointer) -> Value:
        """Whether one entry of the tap table falls on the image, and not on its padding."""
        grid, (down, across) = self.grid, self._pixel_at(tap)
        return down.is_index_below(grid.image_height) & across.is_index_below(grid.image_width)

    def at_tap(self, data: Pointer, pixel_stride: Value, tap: Pointer, zeros: Pointer) -> Pointer:
        """The start of this row's elements for one entry of the tap table."""
        grid, (down, across) = self.grid, self._pixel_at(tap)
        pixel = (self.image * grid.image_height + down) * grid.image_width + across
        start = data + pixel * pixel_stride
        return Pointer(self.b.select(self.meets(tap), start.address, zeros.address), data.element)
