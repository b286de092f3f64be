"""Batch normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu import normalization as kernels
from oarlock.backends.shared.channel_maps import mask_bytes
from oarlock.core.declare import composite, primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape, if_negative, same
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops import reduction
from oarlock.ops.comparison import where
from oarlock.ops.memory import cast, full
from oarlock.ops.shape_rules import (
    remembered,
    require_axes,
    require_dtype,
    require_shape,
    shared_dtype,
)
from oarlock.ops.transcendental import sqrt
from oarlock.ops.views import reshaped


def check_channel_vectors(
    op: str,
    channels: int,
    dtype: NumpyDType,
    weight: Typed | None,
    bias: Typed | None,
    mean: Typed | None,
    variance: Typed | None,
) -> TensorType:
    """Validate one normalisation's vectors, and return the type of the statistics it reports."""
    if (mean is None) != (variance is None):
        raise invalid(op, "both a mean and a variance, or neither", "only one")
    accepted = frozenset({dtype, dtypes.FLOAT32} if dtype in dtypes.HALF else {dtype})
    vectors = {"a scale": weight, "a bias": bias, "a mean": mean, "a variance": variance}
    for what, vector in vectors.items():
        if vector is not None:
            require_shape(op, what, vector, (channels,))
            require_dtype(op, what, vector, accepted)
    return TensorType((channels,), dtypes.FLOAT64)


def mask_type(shape: Shape, axis: int) -> TensorType:
    """The type of the ReLU mask of a tensor: a row per pixel, a bit per channel."""
    pixels = math.prod(shape[:axis] + shape[axis + 1 :])
    return TensorType((pixels, mask_bytes(shape[axis])), dtypes.UINT8)


@remembered
def _infer_batch_norm(
    x: Typed,
    weight: Typed | None,
    bias: Typed | None,
    mean: Typed | None,
    variance: Typed | None,
    axis: int,
    epsilon: float,
) -> tuple[TensorType, ...]:
    require_axes("batch_norm", (axis,), x.ndim)
    require_dtype("batch_norm", "an input", x, dtypes.FLOATING)
    statistic = check_channel_vectors(
        "batch_norm", x.shape[axis], x.dtype, weight, bias, mean, variance
    )
    return TensorType(x.shape, x.dtype), statistic, statistic


def _batch_norm_rule(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    mean_shape: Shape | None,
    used_mean: Tensor,
    used_variance: Tensor,
    axis: int,
    epsilon: float,
) -> tuple[Tensor, ...]:
    from_batch = mean_shape is None
    return batch_norm_grad(
        grad, None, x, weight, used_mean, used_variance, axis, epsilon, from_batch, False
    )[:3]


@composite(
    infer=_infer_batch_norm,
    kernel=kernels.batch_norm,
    grads={("x", "weight", "bias"): _batch_norm_rule, "mean": None, "variance": None},
    outputs=("out", "used_mean", "used_variance"),
    float32_inputs=("weight", "bias", "mean", "variance"),
)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    axis: int,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise each channel by the given statistics, or else by those of the batch.

    Also returns the mean and the biased variance that it used, in float64. A batch with one value
    per channel is passed on unchanged, as in Paddle.
    """
    shape, dtype = x._data.shape, x._data.dtype
    others = tuple(other for other in range(x.ndim) if other != axis)

    def along_channels(vector: Tensor) -> Tensor:
        return reshaped(vector, reduction.reduced_shape(shape, others, keepdim=True))

    if dtype in dtypes.HALF:
        x = cast(x, dtypes.FLOAT32)
    is_single = 0
    if mean is None or variance is None:
        values = math.prod(shape[other] for other in others)
        is_single, count = if_negative(values - 2, 1, 0), full((), values, x._data.dtype)
        mean = reduction.sum(x, others, False) / count
        deviation = x - along_channels(mean)
        variance = reduction.sum(deviation * deviation, others, False) / count
    else:
        deviation = x - along_channels(mean)
    out = deviation / along_channels(sqrt(variance + (epsilon + is_single)))
    if weight is not None:
        out = out * along_channels(weight)
    if bias is not None:
        out = out + along_channels(bias)
    if not same(is_single, 0):
        out = where(full((), is_single, dtypes.BOOL), x, out)
    return cast(out, dtype), cast(mean, dtypes.FLOAT64), cast(variance, dtypes.FLOAT64)


@remembered
def _infer_batch_norm_grad(
    y: Typed,
    mask: Typed | None,
    x: Typed,
    weight: Typed | None,
    mean: Typed,
    variance: Typed,
    axis: int,
    epsilon: float,
    from_batch: bool,
    keep_masked: bool,
) -> tuple[TensorType | None, ...]:
    op = "batch_norm_grad"
    require_axes(op, (axis,), x.ndim)
    require_shape(op, "a gradient", y, x.shape)
    like_x = TensorType(x.shape, shared_dtype(op, dtypes.FLOATING, x, y))
    vector = check_channel_vectors(op, x.shape[axis], x.dtype, weight, None, None, None)
    check_channel_vectors(op, x.shape[axis], dtypes.FLOAT64, None, None, mean, variance)
    if mask is not None:
        require_shape(op, "a mask", mask, mask_type(x.shape, axis).shape)
        require_dtype(op, "a mask", mask, frozenset({dtypes.UINT8}))
    return like_x, vector, vector, like_x if keep_masked else None


@primitive(
    infer=_infer_batch_norm_grad,
    kernel=kernels.batch_norm_grad,
    grads=None,
    outputs=("x_grad", "weight_grad", "bias_grad", "masked"),
)
def batch_norm_grad(
    y: Tensor,
    mask: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    axis: int,
    epsilon: float,
    from_batch: bool,
    keep_masked: bool,
) -> tuple[Any, ...]:
    """The first derivatives of `batch_norm`, for an output gradient `y` that a ReLU may mask.

    With `keep_masked` it also returns the masked `y`, which is the gradient of a residual.
    """


def _infer_normalize_and_rectify(
    x: Typed,
    x_vectors: Sequence[Typed],
    z: Typed | None,
    z_vectors: Sequence[Typed],
    axis: int,
    epsilon: float,
) -> TensorType:
    op = "normalize_and_rectify"
    require_axes(op, (axis,), x.ndim)
    dtype = shared_dtype(op, dtypes.FLOATING, x, z)
    if len(x_vectors) != 4 or len(z_vectors) not in ((0,) if z is None else (0, 4)):
        raise invalid(op, "four vectors for each normalisation", [len(x_vectors), len(z_vectors)])
    for weight, bias, mean, variance in filter(None, (x_vectors, z_vectors)):
        check_channel_vectors(op, x.shape[axis], dtype, weight, bias, None, None)
        check_channel_vectors(op, x.shape[axis], dtypes.FLOAT64, None, None, mean, variance)
    if z is not None:
        require_shape(op, "a residual z", z, x.shape)
    return TensorType(x.shape, dtype)


@primitive(infer=_infer_normalize_and_rectify, kernel=kernels.normalize_and_rectify, grads=None)
def normalize_and_rectify(
    x: Tensor,
    x_vectors: Sequence[Tensor],
    z: Tensor | None,
    z_vectors: Sequence[Tensor],
    axis: int,
    epsilon: float,
) -> Tensor:
    """`relu(BN(x) + r)`: the last step of `resnet_unit`, bit for bit.

    The vectors are a weight, a bias, and a float64 mean and variance. `r` is nothing, `z`, or
    `BN(z)` if `z` has vectors.
    """


def _infer_moving_average(running: Typed, batch: Typed, momentum: float) -> TensorType:
    require_dtype("moving_average", "running statistics", running, dtypes.FLOATING)
    require_shape("moving_average", "batch statistics", batch, (math.prod(running.shape),))
    return TensorType(running.shape, running.dtype)


def _moving_average_kernel(running: Array, batch: Array, momentum: float) -> Array:
    old = running.astype(dtypes.FLOAT64)
    running[...] = momentum * old + (1 - momentum) * batch.reshape(running.shape)
    return running


@primitive(infer=_infer_moving_average, kernel=_moving_average_kernel, grads=None, overwrites=1)
def moving_average(running: Tensor, batch: Tensor, momentum: float) -> Tensor:
    """`momentum * running + (1 - momentum) * batch`, in the shape and dtype of `running`."""
