"""Convolution and its two adjoints. Each one's gradients are the other two."""

from __future__ import annotations

import math

from oarlock.backends.cpu import convolution as kernels
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Shape
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Window
from oarlock.ops import reduction
from oarlock.ops.images import image_shape, require_pair, split_image_shape
from oarlock.ops.shape_rules import remembered, require_shape, require_sizes, shared_dtype


def convolved_shape(
    op: str, x: Shape, weight: Shape, window: Window, groups: int, channels_last: bool
) -> Shape:
    """The shape of a convolution's result. Generated code relies on these checks."""
    batch, size, channels = split_image_shape(op, x, channels_last)
    if len(weight) != 4 or min(weight[2:]) < 1:
        raise invalid(op, "a weight shaped [out, in / groups, height, width]", list(weight))
    if not (type(groups) is int or isinstance(groups, Dim)) or groups < 1 or weight[0] % groups:
        raise invalid(op, f"a number of groups that divides the {weight[0]} filters", groups)
    if channels != weight[1] * groups:
        needs = f"{weight[1] * groups} input channels for weight {list(weight)} and groups={groups}"
        raise invalid(op, needs, f"{channels} in {list(x)}")
    require_pair(op, "a stride", window.stride, 1)
    require_pair(op, "a dilation", window.dilation, 1)
    require_pair(op, "padding", window.pad_before, 0)
    require_pair(op, "padding", window.pad_after, 0)
    positions = window.positions(size, weight[2:])
    if positions[0] < 1 or positions[1] < 1:
        needs = f"room for a {list(weight[2:])} filter of dilation {list(window.dilation)}"
        raise invalid(op, needs, f"an image of {list(size)}")
    return image_shape(batch, positions, weight[0], channels_last)


def convolution_flops(result: Shape, weight: Shape) -> int:
    """As direct convolution does it, whichever method the kernel takes."""
    return 2 * int(math.prod(result) * math.prod(weight[1:]))


@remembered
def _infer_conv2d(
    x: Typed, weight: Typed, bias: Typed | None, window: Window, groups: int, channels_last: bool
) -> TensorType:
    shape = convolved_shape("conv2d", x.shape, weight.shape, window, groups, channels_last)
    if bias is not None:
        require_shape("conv2d", "a bias", bias, weight.shape[:1])
    return TensorType(shape, shared_dtype("conv2d", dtypes.FLOATING, x, weight, bias))


@primitive(
    infer=_infer_conv2d,
    kernel=kernels.conv2d,
    grads={
        "x": lambda grad, weight, x_shape, window, groups, channels_last: conv2d_input_grad(
            grad, weight, x_shape, window, groups, channels_last
        ),
        "weight": lambda grad, x, weight_shape, window, groups, channels_last: conv2d_weight_grad(
            x, grad, weight_shape, window, groups, channels_last
        ),
        "bias": lambda grad, channels_last: reduction.sum(
            grad, (0, 1, 2) if channels_last else (0, 2, 3), False
        ),
    },
    fusion=Fusion.CONTRACTION,
    autocast=Autocast.LOW,
    flops=lambda out, weight: convolution_flops(out.shape, weight.shape),
)
def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int, channels_last: bool
) -> Tensor:
    """The cross-correlation of images with filters shaped [out, in / groups, height, width]."""


@remembered
def _infer_input_grad(
    y: Typed, weight: Typed, x_shape: Shape, window: Window, groups: int, channels_last: bool
) -> TensorType:
    op = "conv2d_input_grad"
    require_sizes(op, x_shape)
    require_shape(
        op, "images", y, convolved_shape(op, x_shape, weight.shape, window, groups, channels_last)
    )
    return TensorType(x_shape, shared_dtype(op, dtypes.FLOATING, y, weight))


@primitive(
    infer=_infer_input_grad,
    kernel=kernels.conv2d_input_grad,
    grads={
        "y": lambda grad, weight, window, groups, channels_last: conv2d(
            grad, weight, None, window, groups, channels_last
        ),
        "weight": lambda grad, y, weight_shape, window, groups, channels_last: conv2d_weight_grad(
            grad, y, weight_shape, window, groups, channels_last
        ),
    },
    fusion=Fusion.CONTRACTION,
    autocast=Autocast.LOW,
    flops=lambda y, weight: convolution_flops(y.shape, weight.shape),
)
def conv2d_input_grad(
    y: Tensor, weight: Tensor, x_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Tensor:
    """The adjoint of `conv2d` in its images, also known as transposed convolution."""


@remembered
def _infer_weight_grad(
    x: Typed, y: Typed, weight_shape: Shape, window: Window, groups: int, channels_last: bool
) -> TensorType:
    op = "conv2d_weight_grad"
    require_sizes(op, weight_shape)
    require_shape(
        op, "images", y, convolved_shape(op, x.shape, weight_shape, window, groups, channels_last)
    )
    return TensorType(weight_shape, shared_dtype(op, dtypes.FLOATING, x, y))


@primitive(
    infer=_infer_weight_grad,
    kernel=kernels.conv2d_weight_grad,
    grads={
        "x": lambda grad, y, x_shape, window, groups, channels_last: conv2d_input_grad(
            y, grad, x_shape, window, groups, channels_last
        ),
        "y": lambda grad, x, window, groups, channels_last: conv2d(
            x, grad, None, window, groups, channels_last
        ),
    },
    fusion=Fusion.CONTRACTION,
    autocast=Autocast.LOW,
    flops=lambda y, weight_shape: convolution_flops(y.shape, weight_shape),
)
def conv2d_weight_grad(
    x: Tensor, y: Tensor, weight_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Tensor:
    """The adjoint of `conv2d` in its filters."""
