"""Max pooling by a factor that need not be whole."""

from __future__ import annotations

import math
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn import geometry, pools
from oarlock.nn.functional.pooling import OutputSize
from oarlock.nn.geometry import PairLike
from oarlock.ops.arithmetic import minimum
from oarlock.ops.memory import broadcast, cast, count, full
from oarlock.ops.ordering import arg_extreme
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import number
from oarlock.tensor.random import rand

__all__ = ["fractional_max_pool2d", "fractional_max_pool3d"]


def fractional_max_pool2d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: PairLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of `output_size` windows, which `random_u` between 0 and 1 places.

    Without `random_u`, each call draws one. Without `kernel_size`, the windows do not overlap.
    """
    both = _pooled("fractional_max_pool2d", 2, x, output_size, kernel_size, random_u)
    return both if return_mask else both[0]


def fractional_max_pool3d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: PairLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """`fractional_max_pool2d` for volumes."""
    both = _pooled("fractional_max_pool3d", 3, x, output_size, kernel_size, random_u)
    return both if return_mask else both[0]


@beside_inputs
def _pooled(
    op: str, rank: int, x: Tensor, output_size: Any, kernel_size: Any, random_u: float | None
) -> tuple[Tensor, Tensor]:
    image = geometry.image_size(op, x, False, rank)
    require_dtype(op, "an input", x._data, dtypes.FLOATING)
    output = pools.output_extent(op, image, output_size)
    size = geometry.per_axis(op, "kernel_size", 0 if kernel_size is None else kernel_size, rank, 0)
    if any(parts + max(k - 1, 0) > n for n, parts, k in zip(image, output, size, strict=True)):
        raise invalid(op, f"room for {list(output)} distinct windows", f"an input of {list(image)}")
    if random_u is None:
        u = rand([], "float32")
    elif 0 < (given := number(op, "'random_u'", random_u)) < 1:
        u = full((), given, dtypes.FLOAT32)
    else:
        raise invalid(op, "a random_u between 0 and 1", given)

    shape = x._data.shape
    best = x.detach()
    positions = broadcast(reshaped(count(math.prod(image), 0, 1, dtypes.INT32), image), shape)
    # The last axis first, so that among ties the first in row-major order wins.
    for axis in reversed(range(rank)):
        members = _members(int(image[axis]), int(output[axis]), size[axis], u)
        taps = best.index_select(members.flatten(), axis + 2).unflatten(axis + 2, members.shape)
        first = arg_extreme(taps, axis + 3, True)
        starts = reshaped(members[:, 0], (output[axis], *(1,) * (rank - axis - 1)))
        chosen = reshaped(first, (*taps._data.shape[: axis + 3], *taps._data.shape[axis + 4 :]))
        best = best.take_along_axis(chosen + starts, axis + 2, broadcast=False)
        positions = positions.take_along_axis(chosen + starts, axis + 2, broadcast=False)
    out = x.flatten(2).take_along_axis(positions.flatten(2), 2, broadcast=False)
    return reshaped(out, (*shape[:2], *output)), positions


def _members(length: int, parts: int, size: int, u: Tensor) -> Tensor:
    """[parts, taps]: each window's positions along one axis. A short window repeats its last.

    The arithmetic is Paddle's, and in float32 as there, since rounding moves the windows.
    """
    gaps = max(parts - 1, 1) if size else parts
    alpha = full((), length - size, dtypes.FLOAT32) / gaps
    base = length // parts
    if not size:
        u = u * minimum((base + 2) / alpha - 1, (length + 1 - base) / alpha - (parts - 1))
    steps = count(parts + 1, 0, 1, dtypes.FLOAT32)
    bounds = cast((steps + u) * alpha, dtypes.INT64) - cast(u * alpha, dtypes.INT64)
    starts = minimum(bounds[:-1], length - 1)
    lasts = minimum(starts + size if size else bounds[1:], length) - 1
    taps = count(size or base + 2, 0, 1, dtypes.INT64)
    return minimum(starts[:, None] + taps, lasts.maximum(starts)[:, None])
