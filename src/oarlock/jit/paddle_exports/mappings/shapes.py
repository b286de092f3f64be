"""Ops that rearrange, join, split and pad."""

from __future__ import annotations

from oarlock import tensor as T
from oarlock.core.tensor import Tensor
from oarlock.jit.paddle_exports.mappings.table import (
    as_int,
    as_ints,
    as_number,
    layout,
    map_plainly,
    maps,
    require,
)
from oarlock.nn import functional as F

map_plainly(T, 1, "broadcast_tensors numel")

maps("shape")(lambda x: T.shape(x).astype("int32"))
maps("shape64")(lambda x: T.shape(x).astype("int64"))

maps("expand")(lambda x, shape: T.expand(x, as_ints(shape)))
maps("flatten")(lambda x, *, start_axis, stop_axis: T.flatten(x, start_axis, stop_axis))
maps("flip")(lambda x, *, axis: T.flip(x, axis))
maps("reshape")(lambda x, shape: T.reshape(x, as_ints(shape)))
maps("roll")(lambda x, shifts, *, axis: T.roll(x, as_ints(shifts), axis or None))
maps("squeeze")(lambda x, axes: T.squeeze(x, as_ints(axes) or None))
maps("tile")(lambda x, counts: T.tile(x, as_ints(counts)))
maps("transpose")(lambda x, *, perm: T.transpose(x, perm))
maps("tril")(lambda x, *, diagonal: T.tril(x, diagonal))
maps("triu")(lambda x, *, diagonal: T.triu(x, diagonal))
maps("unsqueeze")(lambda x, axes: T.unsqueeze(x, as_ints(axes)))

maps("concat")(lambda parts, axis: T.concat(parts, as_int(axis)))
maps("split")(lambda x, sizes, axis: list(T.split(x, as_ints(sizes), as_int(axis))))
maps("split_with_num")(lambda x, axis, *, num: list(T.split(x, num, as_int(axis))))
maps("stack")(lambda parts, *, axis: T.stack(parts, axis))
maps("unbind")(lambda x, *, axis: list(T.unbind(x, axis)))
maps("unstack")(lambda x, *, axis, num: list(T.unstack(x, axis, num)))


@maps("expand_as")
def _expand_as(x: Tensor, other: Tensor | None, *, target_shape: list[int]) -> Tensor:
    return T.expand(x, target_shape if other is None else other.shape)


@maps("repeat_interleave")
def _repeat_interleave(x: Tensor, *, repeats: int, axis: int, output_size: int = -1) -> Tensor:
    require("repeat_interleave", "output_size", output_size, -1, x.shape[axis] * repeats)
    return T.repeat_interleave(x, repeats, axis)


@maps("pad")
def _pad(x: Tensor, value: Tensor, *, paddings: list[int]) -> Tensor:
    return F.pad(x, paddings, value=as_number(value))


@maps("pad3d")
def _pad3d(x: Tensor, widths: Tensor, *, mode: str, pad_value: float, data_format: str) -> Tensor:
    return F.pad(x, as_ints(widths), mode, pad_value, layout("pad3d", data_format, x))


@maps("pixel_shuffle")
def _pixel_shuffle(x: Tensor, *, upscale_factor: int, data_format: str) -> Tensor:
    return F.pixel_shuffle(x, upscale_factor, data_format)


@maps("pixel_unshuffle")
def _pixel_unshuffle(x: Tensor, *, downscale_factor: int, data_format: str) -> Tensor:
    return F.pixel_unshuffle(x, downscale_factor, data_format)


@maps("channel_shuffle")
def _channel_shuffle(x: Tensor, *, groups: int, data_format: str) -> Tensor:
    return F.channel_shuffle(x, groups, data_format)
