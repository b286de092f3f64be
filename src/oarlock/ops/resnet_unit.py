"""Convolution, batch normalisation, a residual and a ReLU, fused in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu import normalization as kernels
from oarlock.core.declare import composite
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Window
from oarlock.ops import activation
from oarlock.ops.convolution import (
    conv2d,
    conv2d_input_grad,
    conv2d_weight_grad,
    convolution_flops,
    convolved_shape,
)
from oarlock.ops.normalization import batch_norm, batch_norm_grad, check_channel_vectors, mask_type
from oarlock.ops.shape_rules import require_shape, shared_dtype

_OP = "resnet_unit"


def _infer(
    x: Typed,
    filter_x: Typed,
    scale_x: Typed,
    bias_x: Typed,
    mean_x: Typed | None,
    variance_x: Typed | None,
    z: Typed | None,
    filter_z: Typed | None,
    scale_z: Typed | None,
    bias_z: Typed | None,
    mean_z: Typed | None,
    variance_z: Typed | None,
    window_x: Window,
    window_z: Window | None,
    groups: int,
    channels_last: bool,
    epsilon: float,
    relu: bool,
) -> tuple[TensorType | None, ...]:
    dtype = shared_dtype(_OP, dtypes.FLOATING, x, filter_x, z, filter_z)
    shape = convolved_shape(_OP, x.shape, filter_x.shape, window_x, groups, channels_last)
    axis = 3 if channels_last else 1
    out = TensorType(shape, dtype)
    statistic = check_channel_vectors(_OP, shape[axis], dtype, scale_x, bias_x, mean_x, variance_x)
    main = (out, mask_type(shape, axis) if relu else None, out, statistic, statistic)
    if filter_z is None:
        if any(vector is not None for vector in (scale_z, bias_z, mean_z, variance_z)):
            raise invalid(_OP, "a filter for the shortcut's normalisation", None)
        if z is not None:
            require_shape(_OP, "a residual z", z, shape)
        return *main, None, None, None
    if z is None or window_z is None:
        raise invalid(_OP, "an input z for the shortcut", None)
    shortcut = convolved_shape(_OP, z.shape, filter_z.shape, window_z, groups, channels_last)
    if shortcut != shape:
        raise invalid(_OP, f"a shortcut that gives shape {list(shape)}, as x does", list(shortcut))
    check_channel_vectors(_OP, shape[axis], dtype, scale_z, bias_z, mean_z, variance_z)
    return *main, out, statistic, statistic


def _rule(
    grad: Tensor,
    wanted: Sequence[bool],
    mask: Tensor | None,
    x: Tensor,
    filter_x: Tensor,
    scale_x: Tensor,
    mean_x_shape: Shape | None,
    conv_x: Tensor,
    used_mean_x: Tensor,
    used_variance_x: Tensor,
    window_x: Window,
    z: Tensor,
    filter_z: Tensor | None,
    scale_z: Tensor,
    mean_z_shape: Shape | None,
    conv_z: Tensor,
    used_mean_z: Tensor,
    used_variance_z: Tensor,
    window_z: Window,
    groups: int,
    channels_last: bool,
    epsilon: float,
) -> tuple[Tensor | None, ...]:
    axis = 3 if channels_last else 1

    def through_convolution(
        conv_grad: Tensor, images: Tensor, weight: Tensor, window: Window, needed: Sequence[bool]
    ) -> tuple[Tensor | None, Tensor | None]:
        geometry = (window, groups, channels_last)
        weight_shape, images_shape = weight._data.shape, images._data.shape
        return (
            conv2d_input_grad(conv_grad, weight, images_shape, *geometry) if needed[0] else None,
            conv2d_weight_grad(images, conv_grad, weight_shape, *geometry) if needed[1] else None,
        )

    keep_masked = wanted[4] and filter_z is None and mask is not None
    conv_grad, scale_grad, bias_grad, masked = batch_norm_grad(
        grad, mask, conv_x, scale_x, used_mean_x, used_variance_x,
        axis, epsilon, mean_x_shape is None, keep_masked,
    )  # fmt: skip
    main = (*through_convolution(conv_grad, x, filter_x, window_x, wanted), scale_grad, bias_grad)
    if filter_z is None or not any(wanted[4:]):
        return *main, masked if keep_masked else grad, None, None, None
    conv_grad, scale_grad, bias_grad, _ = batch_norm_grad(
        grad, mask, conv_z, scale_z, used_mean_z, used_variance_z,
        axis, epsilon, mean_z_shape is None, False,
    )  # fmt: skip
    shortcut = through_convolution(conv_grad, z, filter_z, window_z, wanted[4:])
    return *main, *shortcut, scale_grad, bias_grad


@composite(
    infer=_infer,
    kernel=kernels.resnet_unit,
    grads={
        ("x", "filter_x", "scale_x", "bias_x", "z", "filter_z", "scale_z", "bias_z"): _rule,
        ("mean_x", "variance_x", "mean_z", "variance_z"): None,
    },
    outputs=(
        "out",
        "mask",
        *("conv_x", "used_mean_x", "used_variance_x"),
        *("conv_z", "used_mean_z", "used_variance_z"),
    ),
    autocast=Autocast.LOW,
    float32_inputs=(
        *("scale_x", "bias_x", "mean_x", "variance_x"),
        *("scale_z", "bias_z", "mean_z", "variance_z"),
    ),
    flops=lambda out, filter_x, filter_z: sum(
        convolution_flops(out.shape, each.shape)
        for each in (filter_x, filter_z)
        if each is not None
    ),
)
def resnet_unit(
    x: Tensor,
    filter_x: Tensor,
    scale_x: Tensor,
    bias_x: Tensor,
    mean_x: Tensor | None,
    variance_x: Tensor | None,
    z: Tensor | None,
    filter_z: Tensor | None,
    scale_z: Tensor | None,
    bias_z: Tensor | None,
    mean_z: Tensor | None,
    variance_z: Tensor | None,
    window_x: Window,
    window_z: Window | None,
    groups: int,
    channels_last: bool,
    epsilon: float,
    relu: bool,
) -> tuple[Any, ...]:
    """`relu(BN(conv(x)) + r)`, where `r` is nothing, `z`, or `BN(conv(z))` if `z` has a filter.

    The other outputs are the statistics used, and what the fused backward pass needs.
    """
    axis = 3 if channels_last else 1
    conv_x = conv2d(x, filter_x, None, window_x, groups, channels_last)
    out = batch_norm(conv_x, scale_x, bias_x, mean_x, variance_x, axis, epsilon)[0]
    if z is not None and filter_z is not None and window_z is not None:
        conv_z = conv2d(z, filter_z, None, window_z, groups, channels_last)
        z = batch_norm(conv_z, scale_z, bias_z, mean_z, variance_z, axis, epsilon)[0]
    if z is not None:
        out = out + z
    return (activation.relu(out) if relu else out,)
