"""Convolution, batch normalisation and a ReLU6, fused in both directions, as in MobileNets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu import normalization as kernels
from oarlock.core.declare import composite
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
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
from oarlock.ops.shape_rules import shared_dtype

_OP = "relu6_unit"


def _infer(
    x: Typed,
    weight: Typed,
    scale: Typed,
    bias: Typed,
    mean: Typed | None,
    variance: Typed | None,
    window: Window,
    groups: int,
    channels_last: bool,
    epsilon: float,
) -> tuple[TensorType, ...]:
    dtype = shared_dtype(_OP, dtypes.FLOATING, x, weight)
    shape = convolved_shape(_OP, x.shape, weight.shape, window, groups, channels_last)
    axis, out = 3 if channels_last else 1, TensorType(shape, dtype)
    statistic = check_channel_vectors(_OP, shape[axis], dtype, scale, bias, mean, variance)
    return out, mask_type(shape, axis), out, statistic, statistic


def _rule(
    grad: Tensor,
    wanted: Sequence[bool],
    mask: Tensor,
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    mean_shape: Shape | None,
    conv: Tensor,
    used_mean: Tensor,
    used_variance: Tensor,
    window: Window,
    groups: int,
    channels_last: bool,
    epsilon: float,
) -> tuple[Tensor | None, ...]:
    axis, geometry = 3 if channels_last else 1, (window, groups, channels_last)
    conv_grad, scale_grad, bias_grad, _ = batch_norm_grad(
        grad, mask, conv, scale, used_mean, used_variance, axis, epsilon, mean_shape is None, False
    )
    return (
        conv2d_input_grad(conv_grad, weight, x._data.shape, *geometry) if wanted[0] else None,
        conv2d_weight_grad(x, conv_grad, weight._data.shape, *geometry) if wanted[1] else None,
        scale_grad,
        bias_grad,
    )


@composite(
    infer=_infer,
    kernel=kernels.relu6_unit,
    grads={("x", "weight", "scale", "bias"): _rule, ("mean", "variance"): None},
    outputs=("out", "mask", "conv", "used_mean", "used_variance"),
    autocast=Autocast.LOW,
    float32_inputs=("scale", "bias", "mean", "variance"),
    flops=lambda out, weight: convolution_flops(out.shape, weight.shape),
)
def relu6_unit(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    window: Window,
    groups: int,
    channels_last: bool,
    epsilon: float,
) -> tuple[Any, ...]:
    """`relu6(BN(conv(x)))`. The other outputs are those of `resnet_unit`'s first branch."""
    conv = conv2d(x, weight, None, window, groups, channels_last)
    axis = 3 if channels_last else 1
    return (activation.relu6(batch_norm(conv, scale, bias, mean, variance, axis, epsilon)[0]),)
