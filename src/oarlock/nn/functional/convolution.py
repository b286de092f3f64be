"""Convolution and its transpose. Signals and volumes go through the 2-D kernels."""

from __future__ import annotations

import functools
import warnings
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.views import Step
from oarlock.foundation.dims import Shape, same
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Window
from oarlock.nn import geometry, planes
from oarlock.nn.functional.padding import pad
from oarlock.nn.geometry import Extent, PaddingLike, PairLike
from oarlock.ops import convolution as ops
from oarlock.ops.arithmetic import add
from oarlock.ops.images import image_shape
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import Span, embed, narrowed, reshaped
from oarlock.tensor.arguments import accepts_aliases, as_dtype, shape_of

__all__ = [
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
]


@accepts_aliases(input="x")
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slide filters over signals. In either format, `weight` is [out, in / groups, length]."""
    plan = _plan("conv1d", 1, x, weight, stride, padding, dilation, groups, data_format)
    _check_fit(plan, weight)
    images, filters = planes.as_row(x, plan.channels_last), planes.as_row(weight)
    fused, rest = _split_bias(bias, x)
    out = ops.conv2d(images, filters, fused, plan.window, plan.groups, plan.channels_last)
    return _biased(plan, planes.from_row(out, plan.channels_last), rest)


@accepts_aliases(input="x")
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over images. In either format, `weight` is [out, in / groups, h, w]."""
    plan = _plan("conv2d", 2, x, weight, stride, padding, dilation, groups, data_format)
    fused, rest = _split_bias(bias, x)
    out = ops.conv2d(x, weight, fused, plan.window, plan.groups, plan.channels_last)
    return _biased(plan, out, rest)


@accepts_aliases(input="x")
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over volumes. In either format, `weight` is [out, in / groups, d, h, w]."""
    plan = _plan("conv3d", 3, x, weight, stride, padding, dilation, groups, data_format)
    _check_fit(plan, weight)
    volumes = planes.to_channels_last(x, plan.channels_last)
    if not same(sides := (plan.before[0], plan.after[0]), (0, 0)):
        volumes = pad(volumes, [0, 0, 0, 0, *sides], data_format="NDHWC")
    batch, padded_depth = volumes._data.shape[:2]
    depth = (padded_depth - plan.span(0)) // plan.stride[0] + 1
    fused, rest = _split_bias(bias, x)

    def term(tap: int) -> Tensor:
        frames = planes.as_frames(narrowed(volumes, 1, plan.planes_under(tap, depth)))
        filters = narrowed(weight, 2, tap)
        return ops.conv2d(frames, filters, None if tap else fused, plan.window, plan.groups, True)

    out = planes.from_frames(functools.reduce(add, map(term, range(plan.size[0]))), batch, depth)
    return _biased(plan, planes.from_channels_last(out, plan.channels_last), rest)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    output_padding: PairLike = 0,
    groups: int = 1,
    dilation: PairLike = 1,
    output_size: PairLike | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv1d`. `weight` is [in, out / groups, length]."""
    plan = _plan("conv1d_transpose", 1, x, weight, stride, padding, dilation, groups, data_format)
    size = _transposed_size(plan, weight, output_padding, output_size)
    images, filters = planes.as_row(x, plan.channels_last), planes.as_row(weight)
    out = _spread(plan, images, filters, size, plan.channels_last)
    return _biased(plan, planes.from_row(out, plan.channels_last), bias)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    output_size: PairLike | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv2d`. `weight` is [in, out / groups, h, w].

    A stride leaves several sizes open for the result. `output_size` picks one, or else
    `output_padding` is added to the smallest.
    """
    plan = _plan("conv2d_transpose", 2, x, weight, stride, padding, dilation, groups, data_format)
    size = _transposed_size(plan, weight, output_padding, output_size)
    return _biased(plan, _spread(plan, x, weight, size, plan.channels_last), bias)


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    output_padding: PairLike = 0,
    groups: int = 1,
    dilation: PairLike = 1,
    output_size: PairLike | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv3d`. `weight` is [in, out / groups, d, h, w]."""
    plan = _plan("conv3d_transpose", 3, x, weight, stride, padding, dilation, groups, data_format)
    size = _transposed_size(plan, weight, output_padding, output_size)
    frames = planes.as_frames(planes.to_channels_last(x, plan.channels_last))
    batch, depth = x._data.shape[0], plan.image[0]
    padded_depth = plan.before[0] + size[0] + plan.after[0]

    def term(tap: int) -> Tensor:
        spread = _spread(plan, frames, narrowed(weight, 2, tap), size, True)
        place = Step("select", ((None, plan.planes_under(tap, depth), None, None, None),))
        shape = (batch, padded_depth, *spread._data.shape[1:])
        return embed(planes.from_frames(spread, batch, depth), shape, (place,))

    padded = functools.reduce(add, map(term, range(plan.size[0])))
    out = narrowed(padded, 1, Span(plan.before[0], size[0]))
    out = out.clone() if plan.channels_last else planes.from_channels_last(out, False)
    return _biased(plan, out, bias)


def geometry_of_conv2d(x: Tensor, weight: Tensor, *settings: Any) -> tuple[Window, int, bool]:
    """The op's attributes, from the arguments of `conv2d` that follow the bias."""
    plan = _plan("conv2d", 2, x, weight, *settings)
    return plan.window, plan.groups, plan.channels_last


class _Plan(NamedTuple):
    """A convolution's arguments, read and checked."""

    op: str
    channels_last: bool
    channels: int
    groups: int
    image: Extent
    size: Extent
    stride: Extent
    dilation: Extent
    before: Extent
    after: Extent

    @property
    def window(self) -> Window:
        """How the filter moves over the last two spatial axes."""
        if len(self.size) == 2:
            return Window(self.stride, self.before, self.after, self.dilation)
        steps, sides = (self.stride, self.dilation), (self.before, self.after)
        stride, dilation = (planes.in_plane(step, 1) for step in steps)
        before, after = (planes.in_plane(side, 0) for side in sides)
        return Window(stride, before, after, dilation)

    def span(self, axis: int) -> Any:
        return self.dilation[axis] * (self.size[axis] - 1) + 1

    def planes_under(self, tap: int, count: int) -> Span:
        """The planes of a padded volume that one plane of the filter meets."""
        return Span(tap * self.dilation[0], count, self.stride[0])


def _plan(
    op: str,
    rank: int,
    x: Tensor,
    weight: Tensor,
    stride: PairLike,
    padding: PaddingLike,
    dilation: PairLike,
    groups: int,
    data_format: str,
) -> _Plan:
    channels_last = geometry.is_channels_last(op, data_format, rank)
    image = geometry.image_size(op, x, channels_last, rank)
    shape = shape_of(op, weight)
    if len(shape) != rank + 2 or any(same(length, 0) for length in shape[2:]):
        raise invalid(op, f"a weight with two channel axes and a {rank}-D window", list(shape))
    stride = geometry.per_axis(op, "stride", stride, rank)
    dilation = geometry.per_axis(op, "dilation", dilation, rank)
    groups = geometry.integer(op, "groups", groups, 1)
    sides = geometry.explicit_padding(op, padding, channels_last, rank)
    if sides is None and max(dilation) > 1:
        warnings.warn(
            f"{op}: Paddle ignores the dilation when padding is 'SAME', and Oarlock applies it. "
            "For weights that were trained under Paddle, pass dilation=1.",
            stacklevel=1,  # One place, so that a network warns once.
        )
    before, after = sides or geometry.same_padding(image, shape[2:], stride, dilation)
    channels = x._data.shape[-1 if channels_last else 1]
    return _Plan(
        op, channels_last, channels, groups, image, shape[2:], stride, dilation, before, after
    )


def _check_fit(plan: _Plan, weight: Tensor) -> None:
    """What the 2-D op would find too, but in the caller's terms."""
    shape = weight._data.shape
    _check_channels(plan, shape, shape[1] * plan.groups)
    for axis, length in enumerate(plan.image):
        if exceeds(plan.op, plan.span(axis), plan.before[axis] + length + plan.after[axis]):
            needs = f"room for a {list(plan.size)} filter of dilation {list(plan.dilation)}"
            raise invalid(plan.op, needs, f"an input of {list(plan.image)}")


def _check_channels(plan: _Plan, weight: Shape, wanted: int) -> None:
    if differ(plan.op, (plan.channels, weight[0] % plan.groups), (wanted, 0)):
        needs = f"channels that suit a weight of {list(weight)} in {plan.groups} groups"
        raise invalid(plan.op, needs, f"{plan.channels} input channels")


def _transposed_size(plan: _Plan, weight: Tensor, output_padding: Any, output_size: Any) -> Extent:
    op, rank = plan.op, len(plan.size)
    _check_channels(plan, weight._data.shape, weight._data.shape[0])
    least = [
        (length - 1) * plan.stride[axis] + plan.span(axis) - plan.before[axis] - plan.after[axis]
        for axis, length in enumerate(plan.image)
    ]
    extra = geometry.per_axis(op, "output_padding", output_padding, rank, 0)
    if output_size is None:
        size = tuple(low + more for low, more in zip(least, extra, strict=True))
    elif any(extra):
        raise invalid(op, "one of 'output_size' and 'output_padding'", "both")
    else:
        is_single = isinstance(output_size, Tensor) and output_size.shape == [1]
        given = output_size[0] if is_single else output_size
        size = geometry.per_axis(op, "output_size", given, rank)
    for low, length, stride in zip(least, size, plan.stride, strict=True):
        if exceeds(op, 1, length):
            raise invalid(op, "padding that leaves an output", f"an output of {list(size)}")
        if exceeds(op, low, length) or exceeds(op, length, low + stride - 1):
            needs = f"an output larger than {least} by less than the stride {list(plan.stride)}"
            raise invalid(op, needs, list(size))
    return size


def _spread(
    plan: _Plan, images: Tensor, filters: Tensor, size: Extent, channels_last: bool
) -> Tensor:
    channels = filters._data.shape[1] * plan.groups
    shape = image_shape(images._data.shape[0], planes.in_plane(size, 1), channels, channels_last)
    return ops.conv2d_input_grad(images, filters, shape, plan.window, plan.groups, channels_last)


def _split_bias(bias: Tensor | None, x: Tensor) -> tuple[Tensor | None, Tensor | None]:
    """A vector, which the kernel adds, or else a bias with every axis, which broadcasts."""
    return (None, bias) if isinstance(bias, Tensor) and bias.ndim == x.ndim else (bias, None)


def _biased(plan: _Plan, out: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return out
    if len(shape := shape_of(plan.op, bias)) == out.ndim:
        return out + bias
    channels = out._data.shape[-1 if plan.channels_last else 1]
    if differ(plan.op, shape, (channels,)):
        raise invalid(plan.op, f"a bias of shape [{channels}]", list(shape))
    ones = () if plan.channels_last else (1,) * len(plan.size)
    return out + reshaped(as_dtype(bias, out._data.dtype), (channels, *ones))
