"""Reading images and volumes at arbitrary places."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn import planes
from oarlock.ops.arithmetic import minimum
from oarlock.ops.blending import blend_rows
from oarlock.ops.comparison import where
from oarlock.ops.joining import concat
from oarlock.ops.matmul import matmul
from oarlock.ops.memory import broadcast, cast, contiguous, count, full
from oarlock.ops.rounding import rint
from oarlock.ops.shape_rules import require_dtype, shared_dtype
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import narrowed, reshaped
from oarlock.tensor.arguments import Ints, accepts_aliases, as_dtype, integers, shape_of, widened

__all__ = ["affine_grid", "grid_sample"]

_MODES = ("bilinear", "nearest")
_PADDING_MODES = ("zeros", "border", "reflection")


@beside_inputs
def affine_grid(
    theta: Tensor, out_shape: Ints, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """The grid for `grid_sample` that warps by matrices `theta`, [N, 2, 3] or [N, 3, 4].

    `out_shape` is the warped batch's: [N, C, H, W] or [N, C, D, H, W].
    """
    op = "affine_grid"
    if not isinstance(theta, Tensor):
        raise wrong_type(op, "a Tensor for 'theta'", type(theta).__name__)
    require_dtype(op, "matrices", theta._data, dtypes.FLOATING)
    shape = integers(op, "'out_shape'", out_shape)
    image, rank = shape[2:], len(shape) - 2
    if rank not in (2, 3) or any(exceeds(op, 0, length) for length in image):
        raise invalid(op, "an out_shape of 4 or 5 sizes", list(shape))
    if differ(op, theta._data.shape, wanted := (shape[0], rank, rank + 1)):
        raise invalid(op, f"a theta of shape {list(wanted)}", list(theta.shape))
    matrices = widened(theta)
    dtype = matrices._data.dtype

    def coordinate(axis: int) -> Tensor:
        length = image[axis]
        extent = largest(length - 1, 1) if align_corners else length
        line = count(length, 1 - length, 2, dtype) / extent
        return broadcast(reshaped(line, (length, *(1,) * (rank - axis))), (*image, 1))

    columns = [*map(coordinate, reversed(range(rank))), full((*image, 1), 1, dtype)]
    points = reshaped(concat(columns, rank), (1, math.prod(image), rank + 1))
    grid = reshaped(matmul(points, matrices, False, True), (shape[0], *image, rank))
    return as_dtype(grid, theta._data.dtype)


@accepts_aliases(input="x")
@beside_inputs
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read NCHW images at the (x, y) points of `grid`, [N, H, W, 2]; or volumes at (x, y, z).

    -1 and 1 are the input's edges, or with `align_corners` the centres of its outermost pixels.
    Beyond them, `padding_mode` gives "zeros", the "border", or a "reflection".
    """
    _check_sampling(x, grid, mode, padding_mode, align_corners)
    batch, channels, *image = x._data.shape
    output = grid._data.shape[1:-1]
    points = (batch, math.prod(output))
    coordinates = reshaped(widened(grid), (*points, len(image)))

    # Every axis puts its neighbours on a new first axis, so that together they span the corners.
    rows = reshaped(count(batch, 0, 1, dtypes.INT64), (1, batch, 1))
    weights = full((1, 1, 1), 1, coordinates._data.dtype)
    inside = full((1, 1, 1), True, dtypes.BOOL)
    for axis, length in enumerate(image):
        along = contiguous(narrowed(coordinates, 2, len(image) - 1 - axis))
        pixels, shares = _neighbours(_position(along, length, padding_mode, align_corners), mode)
        exists = (pixels >= 0) & (pixels <= length - 1)
        corners = (pixels._data.shape[0] * rows._data.shape[0], *points)
        rows = reshaped(rows * length + cast(where(exists, pixels, 0), dtypes.INT64), corners)
        weights, inside = reshaped(weights * shares, corners), reshaped(inside & exists, corners)

    terms = (rows._data.shape[0], math.prod(points))
    table = planes.to_channels_last(widened(x), False)
    table = reshaped(table, (batch * math.prod(image), channels))
    out = blend_rows(table, reshaped(where(inside, rows, -1), terms), reshaped(weights, terms))
    out = planes.from_channels_last(reshaped(out, (batch, *output, channels)), False)
    return as_dtype(out, x._data.dtype)


def _check_sampling(x: Tensor, grid: Tensor, mode: str, padding: str, align_corners: bool) -> None:
    op = "grid_sample"
    for what, given, known in (("mode", mode, _MODES), ("padding_mode", padding, _PADDING_MODES)):
        if given not in known:
            raise invalid(op, f"a {what} among {', '.join(known)}", repr(given))
    if not isinstance(align_corners, bool):
        raise invalid(op, "True or False for 'align_corners'", repr(align_corners))
    shape, points = shape_of(op, x), shape_of(op, grid)
    if (
        len(shape) not in (4, 5)
        or len(points) != len(shape)
        or differ(op, (points[0], points[-1]), (shape[0], len(shape) - 2))
    ):
        needs = (
            "NCHW images with an [N, H, W, 2] grid, or NCDHW volumes with an [N, D, H, W, 3] one"
        )
        raise invalid(op, needs, f"{list(shape)} and {list(points)}")
    shared_dtype(op, dtypes.FLOATING, widened(x)._data, widened(grid)._data)


def _position(coordinate: Tensor, length: int, padding_mode: str, align_corners: bool) -> Tensor:
    """A coordinate in pixels, of which the first has its centre at 0."""
    extent, margin = (length - 1, 0.0) if align_corners else (length, 0.5)
    from_edge = (coordinate + 1) * (extent / 2)
    if padding_mode == "reflection":
        period = largest(2 * extent, 1)
        phase = abs(from_edge) - (abs(from_edge) / period).floor().detach() * period
        from_edge = minimum(phase, period - phase)
    position = from_edge - margin
    return position if padding_mode == "zeros" else position.clip(0, length - 1)


def _neighbours(position: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    """The pixels to read along one axis and their weights, each [pixels, 1, *position.shape]."""
    position = reshaped(position, (1, 1, *position._data.shape))
    if mode == "nearest":
        pixel = rint(position)
        # Exactly one, by a route that gives the grid its gradient of zero.
        return pixel.detach(), where(pixel.isfinite(), pixel - pixel.detach(), 0) + 1
    low = position.detach().floor()
    fraction = position - low
    return concat([low, low + 1], 0), concat([1 - fraction, fraction], 0)
