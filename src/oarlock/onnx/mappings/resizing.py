"""Resizing: one `Resize` for all the axes where that samples as we do, and gathers elsewhere."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oarlock.backends.shared.resampling import Grid
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest, same
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, INT64
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire

_ALIGNMENTS = {"origin": "asymmetric", "corners": "align_corners", "centres": "half_pixel"}
# For each filter and rank, the sets of axes that runtimes resize together.
_AXES = {
    ("linear", 4): ({2, 3}, {1, 2}),
    ("linear", 5): ({2, 3, 4},),
    ("cubic", 4): ({2, 3},),
    **{("nearest", ndim): (set(range(ndim)),) for ndim in (3, 4, 5)},
}


class _Pass(NamedTuple):
    """The arguments of one `resample`."""

    x: Wire
    axis: int
    size: int
    grid: Grid

    @property
    def factor(self) -> float | None:
        """The scale, if it is fixed, exact in float32, and what gives the size."""
        old, scale = self.x.shape[self.axis], self.grid.scale
        if scale is None or self.grid.alignment == "corners":
            whole = self.size // old
            return whole * 1.0 if not is_variable(whole) and same(whole * old, self.size) else None
        if is_variable(scale) or float(np.float32(scale)) != scale:
            return None
        return scale if same(math.trunc(old * scale), self.size) else None

    @property
    def suits_resize(self) -> bool:
        factor = self.factor
        if self.grid.filter != "nearest":
            return factor is not None or self.grid.scale is None or self.grid.alignment == "corners"
        # We multiply by the spacing, and ONNX divides by the scale. Rounding may pick other pixels.
        is_whole = factor is not None and factor.is_integer() and self.grid.alignment == "origin"
        return is_whole and factor is not None and float(np.float32(1 / factor)) >= 1 / factor


@maps("resample")
def _resample(g: Translator, x: Wire, axis: int, size: int, grid: Grid) -> Wire:
    passes = [_Pass(x, axis, size, grid)]
    if x.dtype not in (FLOAT32, dtypes.FLOAT16) or not _go_together(passes):
        return _gathered(g, *passes[0])
    while (origin := passes[-1].x.origin)[:1] == ("resample",):
        if not _go_together(longer := [*passes, _Pass(*origin[1:])]):
            break
        passes = longer
    source, nothing = passes[-1].x, g.wire([], FLOAT32) if g.opset < 13 else None
    scales, sizes = [1.0] * x.ndim, list(source.shape)
    for each in passes:
        scales[each.axis], sizes[each.axis] = each.factor or math.nan, each.size
    target = (nothing, sizes) if np.isnan(scales).any() else (scales,)
    return g.node(
        "Resize",
        source,
        nothing,
        *target,
        since=11,
        mode=grid.filter,
        coordinate_transformation_mode=_ALIGNMENTS[grid.alignment],
        nearest_mode="floor" if grid.filter == "nearest" else None,
    )


def _go_together(passes: list[_Pass]) -> bool:
    x, _, _, grid = passes[0]
    axes = {each.axis for each in passes}
    # A node has either scales or sizes.
    has_scales = all(each.factor for each in passes)
    has_sizes = all(each.grid.scale is None or grid.alignment == "corners" for each in passes)
    return (
        len(axes) == len(passes)
        and (has_scales or has_sizes)
        and all(each.suits_resize and each.grid[:2] == grid[:2] for each in passes)
        and any(axes <= allowed for allowed in _AXES.get((grid.filter, x.ndim), ()))
    )


def _gathered(g: Translator, x: Wire, axis: int, size: int, grid: Grid) -> Wire:
    """The kernel's own sums, in its own precision."""
    last = x.shape[axis] - 1
    dtype = FLOAT64 if x.dtype == FLOAT64 and grid.filter != "nearest" else FLOAT32
    steps = g.op("count", size, 0, 1, dtype)
    if grid.alignment == "corners":
        positions = steps * (last / largest(size - 1, 1))
    else:
        spacing = x.shape[axis] / size if grid.scale is None else 1 / grid.scale
        positions = steps * spacing if grid.alignment == "origin" else (steps + 0.5) * spacing - 0.5
    left = g.node("Floor", positions)

    def neighbour(offset: int) -> Wire:
        places = g.node("Min", g.node("Max", left + offset, 0), last)
        return g.node("Gather", x, g.cast(places, INT64), axis=axis)

    if grid.filter == "nearest":
        return neighbour(0)
    fraction = positions - left
    weights = {0: 1 - fraction, 1: fraction}
    if grid.filter == "cubic":
        near = {0: fraction, 1: 1 - fraction}
        weights = {at: (d * 1.25 - 2.25) * d * d + 1 for at, d in near.items()}
        weights |= {3 * at - 1: d * (d - 1) * (d - 1) * -0.75 for at, d in near.items()}
    first, *others = (
        neighbour(offset) * g.unsqueeze(g.cast(weight, x.dtype), *range(1, x.ndim - axis))
        for offset, weight in weights.items()
    )
    return sum(others, first)
