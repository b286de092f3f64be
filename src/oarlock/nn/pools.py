"""Pooling of any rank. A volume's planes are pooled first, and then its depth."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import AdaptivePool, Pool
from oarlock.nn import geometry, planes
from oarlock.nn.geometry import Extent, PaddingLike, PairLike
from oarlock.ops import pooling as ops
from oarlock.ops.comparison import where
from oarlock.ops.pooling import AnyPool
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import as_dtype, widened


class Windows(NamedTuple):
    """Pooling windows over a signal, an image or a volume."""

    rank: int
    channels_last: bool
    # Over the last two spatial axes. A signal is an image of one row.
    plane: AnyPool
    # Over a volume's depth, as the height of an image of one column.
    depth: AnyPool | None
    # How many elements a whole window has. Adaptive windows differ in that.
    area: int = 0


def sliding(
    op: str,
    rank: int,
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None,
    padding: PaddingLike,
    ceil_mode: bool,
    data_format: str,
    *,
    whole: bool = False,
) -> Windows:
    """Windows of one size. With `whole`, those that stick out of the padding get more of it."""
    channels_last = geometry.is_channels_last(op, data_format, rank)
    image = geometry.image_size(op, x, channels_last, rank)
    size = geometry.per_axis(op, "kernel_size", kernel_size, rank)
    steps = size if stride is None else geometry.per_axis(op, "stride", stride, rank)
    if ceil_mode and isinstance(padding, str) and padding.upper() == "VALID":
        raise invalid(op, "ceil_mode=False with padding 'VALID'", ceil_mode)
    sides = geometry.explicit_padding(op, padding, channels_last, rank)
    before, after = sides or geometry.same_padding(image, size, steps)
    parts = ((size, 1), (steps, 1), (before, 0), (after, 0))
    flat: Extent = tuple([planes.in_plane(*part) for part in parts])
    plane, depth = Pool._make((*flat, bool(ceil_mode))), None
    if whole:
        plane = _made_whole(plane, planes.in_plane(image, 1))
    if rank == 3:
        depth = Pool._make((*((sizes[0], filler) for sizes, filler in parts), bool(ceil_mode)))
    return Windows(rank, channels_last, plane, depth, math.prod(size))


def _made_whole(pool: Pool, image: Extent) -> Pool:
    def overhang(axis: int) -> Any:
        last_start = (pool.positions(axis, image[axis]) - 1) * pool.stride[axis]
        return largest(last_start + pool.size[axis] - pool.pad_before[axis] - image[axis], 0)

    return pool._replace(pad_after=(overhang(0), overhang(1)), ceil_mode=False)


def adaptive(op: str, rank: int, x: Tensor, output_size: Any, data_format: str) -> Windows:
    """Windows that divide the input into `output_size` parts."""
    channels_last = geometry.is_channels_last(op, data_format, rank)
    size = output_extent(op, geometry.image_size(op, x, channels_last, rank), output_size)
    depth = AdaptivePool((size[0], 1)) if rank == 3 else None
    return Windows(rank, channels_last, AdaptivePool(planes.in_plane(size, 1)), depth)


def output_extent(op: str, image: Extent, output: Any) -> Extent:
    """An `output_size`, in which None keeps the image's own size."""
    if isinstance(output, list | tuple) and len(output) == len(image):
        output = [own if size is None else size for own, size in zip(image, output, strict=True)]
    return geometry.per_axis(op, "output_size", output, len(image))


def means(x: Tensor, windows: Windows, exclusive: bool = True) -> Tensor:
    rank, channels_last, plane, depth, _ = windows
    if rank == 2:
        return ops.avg_pool2d(x, plane, exclusive, channels_last)
    if depth is None:
        row = ops.avg_pool2d(planes.as_row(x, channels_last), plane, exclusive, channels_last)
        return planes.from_row(row, channels_last)
    volumes = planes.to_channels_last(widened(x), channels_last)
    frames = ops.avg_pool2d(planes.as_frames(volumes), plane, exclusive, True)
    out = ops.avg_pool2d(_as_columns(frames, volumes), depth, exclusive, True)
    return as_dtype(_from_columns(out, frames, channels_last), x._data.dtype)


def maxima(x: Tensor, windows: Windows, return_mask: bool) -> Any:
    """Each window's first maximum, and on request its position in the flattened input."""
    rank, channels_last, plane, depth, _ = windows
    if rank == 2:
        both = ops.max_pool2d(x, plane, channels_last)
        return both if return_mask else both[0]
    if depth is None:
        row, columns = ops.max_pool2d(planes.as_row(x, channels_last), plane, channels_last)
        out = planes.from_row(row, channels_last)
        return (out, planes.from_row(columns, channels_last)) if return_mask else out
    volumes = planes.to_channels_last(x, channels_last)
    frames, pixels = ops.max_pool2d(planes.as_frames(volumes), plane, True)
    best, levels = ops.max_pool2d(_as_columns(frames, volumes), depth, True)
    out = _from_columns(best, frames, channels_last)
    if not return_mask:
        return out
    pixels = _as_columns(pixels, volumes).take_along_axis(levels, 1, broadcast=False)
    positions = levels * math.prod(volumes._data.shape[2:4]) + pixels
    positions = where((levels < 0) | (pixels < 0), -1, positions)
    return out, _from_columns(positions, frames, channels_last)


def _as_columns(frames: Tensor, volumes: Tensor) -> Tensor:
    """Pooled planes as images of one column, whose channels are all of a plane's elements."""
    return reshaped(frames, (*volumes._data.shape[:2], 1, math.prod(frames._data.shape[1:])))


def _from_columns(columns: Tensor, frames: Tensor, channels_last: bool) -> Tensor:
    volumes = reshaped(columns, (*columns._data.shape[:2], *frames._data.shape[1:]))
    return planes.from_channels_last(volumes, channels_last)
