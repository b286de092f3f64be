"""Convolution whose taps move by learned offsets."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import invalid
from oarlock.nn import geometry
from oarlock.nn.functional import conv2d, pad
from oarlock.nn.geometry import PairLike
from oarlock.ops.row_links import mix_rows
from oarlock.tensor import arange, stack, where, zeros_like
from oarlock.tensor.arguments import as_dtype, widened
from oarlock.vision.ops.arguments import floating

__all__ = ["deform_conv2d"]


@beside_inputs
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PairLike = 0,
    dilation: PairLike = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution that samples each tap bilinearly, at its usual place plus an offset.

    For each deformable group and tap, `offset` has two channels (down, right), and `mask` has one
    that weights the sample.
    """
    op = "deform_conv2d"
    strides, dilations = (
        geometry.pair(op, "stride", stride),
        geometry.pair(op, "dilation", dilation),
    )
    margins = geometry.pair(op, "padding", padding, 0)
    groups = geometry.integer(op, "groups", groups, 1)
    moving = geometry.integer(op, "deformable_groups", deformable_groups, 1)
    images, channels, *image = floating(op, "images", x, "images", "channels", "height", "width")
    if channels % groups or channels % moving:
        raise invalid(op, f"groups that divide {channels} channels", f"{groups} and {moving}")
    _, _, *window = floating(op, "a weight", weight, "out", channels // groups, "height", "width")
    taps = window[0] * window[1]
    size = [
        (image[i] + 2 * margins[i] - dilations[i] * (window[i] - 1) - 1) // strides[i] + 1
        for i in range(2)
    ]
    floating(op, "an offset", offset, images, 2 * moving * taps, *size)
    wide = widened(x)
    dtype = wide._data.dtype

    def places(axis: int) -> Tensor:
        """[output position, tap]."""
        starts = arange(size[axis]).unsqueeze(1) * strides[axis] - margins[axis]
        return as_dtype(starts + arange(window[axis]) * dilations[axis], dtype)

    def by_sample(planes: Tensor, parts: int) -> Tensor:
        """[part, image, row, column, tap row, tap column, deformable group]."""
        planes = as_dtype(planes, dtype).reshape([images, moving, *window, parts, *size])
        return planes.transpose([4, 0, 5, 6, 2, 3, 1])

    down, right = by_sample(offset, 2).unbind(0)
    down = down + places(0)[:, None, :, None, None]
    right = right + places(1)[:, None, :, None]
    strength = None
    if mask is not None:
        floating(op, "a mask", mask, images, moving * taps, *size)
        strength = by_sample(mask, 1)[0]
    samples = _sampled(wide, down, right, strength)

    # What remains is a 1x1 convolution, whose channels are each group's taps.
    samples = samples.reshape([images, *size, taps, groups, channels // groups])
    patches = as_dtype(samples, x._data.dtype).transpose([0, 1, 2, 4, 3, 5]).flatten(3)
    filters = weight.transpose([0, 2, 3, 1]).flatten(1).unsqueeze([2, 3])
    return conv2d(patches.transpose([0, 3, 1, 2]), filters, bias, groups=groups)


def _sampled(x: Tensor, down: Tensor, right: Tensor, strength: Tensor | None) -> Tensor:
    """A row for each place, which holds its deformable group's channels. Outside is zero."""
    images, channels, height, width = x.shape
    moving = down.shape[-1]
    inside = (down > -1) & (down < height) & (right > -1) & (right < width)
    rows, row_weights = _neighbours(down, inside)
    columns, column_weights = _neighbours(right, inside)
    # Multiplying, unlike selecting, lets a NaN offset show in the result.
    presence = as_dtype(inside, x._data.dtype) + 0 * (down + right).detach()
    row_weights = row_weights * (presence if strength is None else presence * strength)[..., None]
    weights = row_weights[..., None] * column_weights[..., None, :]

    # With a border of zeros, all four neighbours of a place inside exist.
    bordered = pad(x, [1, 1, 1, 1]).transpose([0, 2, 3, 1]).flatten(0, 2)
    pixels = bordered.unflatten(1, [moving, channels // moving]).flatten(0, 1)
    rows = rows + 1 + arange(images).reshape([-1, *[1] * 6]) * (height + 2)
    columns = (columns + 1) * moving + arange(moving)[:, None]
    sources = (rows[..., None] * ((width + 2) * moving) + columns[..., None, :]).flatten()
    count = math.prod(down.shape)
    return mix_rows(pixels, weights.flatten(), arange(4 * count) // 4, sources, count)


def _neighbours(place: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """The pixels before and after each place, and their weights, along a new last axis."""
    place = where(inside, place, zeros_like(place))
    before = place.detach().floor()
    fraction = place - before
    return before.astype("int64")[..., None] + arange(2), stack([1 - fraction, fraction], -1)
