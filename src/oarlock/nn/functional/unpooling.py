"""Putting pooled maxima back where they came from."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn import geometry
from oarlock.nn.geometry import Extent, PaddingLike, PairLike
from oarlock.ops.comparison import where
from oarlock.ops.gather import put_at
from oarlock.ops.memory import count, zeros
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import integers, shape_of

__all__ = ["max_unpool1d", "max_unpool2d", "max_unpool3d"]


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCL",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with `x` at the `indices` that `max_pool1d` gave as its mask."""
    op = "max_unpool1d"
    size = _unpooled_size(op, 1, x, kernel_size, stride, padding, data_format, output_size)
    return _scattered(op, x, indices, size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with `x` at the `indices` that `max_pool2d` gave as its mask."""
    op = "max_unpool2d"
    size = _unpooled_size(op, 2, x, kernel_size, stride, padding, data_format, output_size)
    return _scattered(op, x, indices, size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with `x` at the `indices` that `max_pool3d` gave as its mask."""
    op = "max_unpool3d"
    size = _unpooled_size(op, 3, x, kernel_size, stride, padding, data_format, output_size)
    return _scattered(op, x, indices, size)


def _unpooled_size(
    op: str,
    rank: int,
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None,
    padding: PaddingLike,
    data_format: str,
    output_size: Sequence[int] | None,
) -> Extent:
    if geometry.is_channels_last(op, data_format, rank):
        raise invalid(op, f"data_format {geometry.FORMATS[rank][0]!r}", repr(data_format))
    pooled = geometry.image_size(op, x, False, rank)
    size = geometry.per_axis(op, "kernel_size", kernel_size, rank)
    steps = size if stride is None else geometry.per_axis(op, "stride", stride, rank)
    if (sides := geometry.explicit_padding(op, padding, False, rank)) is None:
        raise invalid(op, "the padding as numbers", repr(padding))
    usual = tuple(
        (windows - 1) * step + length - before - after
        for windows, step, length, before, after in zip(pooled, steps, size, *sides, strict=True)
    )
    chosen = usual if output_size is None else integers(op, "'output_size'", output_size)
    if len(chosen) not in (rank, rank + 2):
        raise invalid(op, f"an output_size of {rank} or {rank + 2} integers", list(chosen))
    chosen = chosen[-rank:]
    for length, expected, step in zip(chosen, usual, steps, strict=True):
        if exceeds(op, 1, length) or exceeds(op, abs(length - expected), step - 1):
            needs = f"an output of positive size, less than a stride away from {list(usual)}"
            raise invalid(op, needs, list(chosen))
    return chosen


@beside_inputs
def _scattered(op: str, x: Tensor, indices: Tensor, size: Extent) -> Tensor:
    shape = x._data.shape
    if differ(op, given := shape_of(op, indices), shape):
        raise invalid(op, f"indices of shape {list(shape)}", list(given))
    require_dtype(op, "indices", indices._data, dtypes.INTEGER)
    maps, area = shape[0] * shape[1], math.prod(size)
    flat = (maps, math.prod(shape[2:]))
    rows = reshaped(count(maps, 0, 1, dtypes.INT64), (maps, 1))
    # A negative index must be refused like a large one, and not count from the end.
    columns = reshaped(where(indices < 0, indices - area, indices), flat)
    out = put_at(zeros((maps, area), x._data.dtype), (rows, columns), reshaped(x, flat))
    return reshaped(out, (*shape[:2], *size))
