import numpy as np

from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.windows import Window
from tests.ops.samples import Row, integers, positive, real
from tests.ops.samples.convolution import conv2d

EPSILON = 1e-3


def batch_norm(x, weight, bias, mean, variance, axis, epsilon):
    x = np.moveaxis(x, axis, -1)
    if mean is None:
        others = tuple(range(x.ndim - 1))
        mean, variance = x.mean(others), x.var(others)
    y = (x - mean) / np.sqrt(variance + epsilon) * (1 if weight is None else weight)
    return np.moveaxis(y + (0 if bias is None else bias), -1, axis), mean, variance


def batch_norm_grad(y, mask, x, weight, mean, variance, axis, epsilon, from_batch, keep_masked):
    y, x = np.moveaxis(y, axis, -1), np.moveaxis(x, axis, -1)
    if mask is not None:
        channel = np.arange(y.shape[-1])
        y = y * (mask[:, channel // 8] >> channel % 8 & 1).reshape(y.shape)
    others, deviation = tuple(range(x.ndim - 1)), np.sqrt(variance + epsilon)
    normalized = (x - mean) / deviation
    through_statistics = (
        y.mean(others) + normalized * (y * normalized).mean(others) if from_batch else 0
    )
    x_grad = (y - through_statistics) * (1 if weight is None else weight) / deviation
    masked = np.moveaxis(y, -1, axis) if keep_masked else None
    return np.moveaxis(x_grad, -1, axis), (y * normalized).sum(others), y.sum(others), masked


def resnet_unit(*arguments):
    *tensors, window_x, window_z, groups, channels_last, epsilon, relu = arguments

    def branch(window, images, weight, *vectors):
        convolved = conv2d(images, weight, None, window, groups, channels_last)
        return convolved, *batch_norm(convolved, *vectors, 3 if channels_last else 1, epsilon)

    conv_x, y, *statistics = branch(window_x, *tensors[:6])
    conv_z, z, *shortcut = (
        (None, tensors[6], None, None) if window_z is None else branch(window_z, *tensors[6:])
    )
    y = y + (0 if z is None else z)
    return (
        np.maximum(y, 0) if relu else y,
        ... if relu else None,
        conv_x,
        *statistics,
        conv_z,
        *shortcut,
    )


def relu6_unit(x, weight, scale, bias, mean, variance, window, groups, channels_last, epsilon):
    conv = conv2d(x, weight, None, window, groups, channels_last)
    axis = 3 if channels_last else 1
    y, *statistics = batch_norm(conv, scale, bias, mean, variance, axis, epsilon)
    return np.clip(y, 0, 6), ..., conv, *statistics


def normalize_and_rectify(x, x_vectors, z, z_vectors, axis, epsilon):
    residual = batch_norm(z, *z_vectors, axis, epsilon)[0] if z_vectors else 0 if z is None else z
    return np.maximum(batch_norm(x, *x_vectors, axis, epsilon)[0] + residual, 0)


def vectors():
    return [real(3), real(3), real(3), positive(3)]


def branch(x, weight, running=False):
    channels = len(weight)
    statistics = (real(channels), positive(channels)) if running else (None, None)
    return x, weight, real(channels), real(channels), *statistics


NOTHING = (None,) * 5
PADDED, STRIDED = Window(pad_before=(1, 1), pad_after=(1, 1)), Window((2, 2))
DEPTHWISE = real(2, 3, 3, 3), real(3, 1, 3, 3)
UNITS = [
    (*branch(real(2, 2, 3, 3), real(3, 2, 3, 3)), None, *NOTHING, PADDED, None, 1, False),
    (
        *branch(real(2, 2, 2, 4), real(2, 2, 1, 1)),
        real(2, 2, 2, 2),
        *NOTHING,
        Window(),
        None,
        2,
        True,
    ),
    (
        *branch(real(3, 2, 2, 2), real(3, 2, 3, 3)),
        *branch(real(3, 4, 3, 3), real(3, 4, 1, 1)),
        *(PADDED, STRIDED, 1, False),
    ),
    (
        *branch(real(1, 2, 2, 2), real(3, 2, 1, 1), running=True),
        *branch(real(1, 3, 3, 2), real(3, 2, 1, 1), running=True),
        *(Window(), STRIDED, 1, True),
    ),
]
_VECTORS = [f"{vector}_{side}" for vector in ("scale", "bias", "mean", "variance") for side in "xz"]
_MASK = integers(0, 256, 6, 2).astype(np.uint8)

ROWS = [
    Row(
        "batch_norm",
        batch_norm,
        (real(3, 2, 2, 2), real(2), real(2), None, None, 1, EPSILON),
        (real(2, 4, 3), None, None, None, None, 2, EPSILON),
        (real(4, 3), real(3), None, real(3), positive(3), 1, EPSILON),
        (real(0, 3), real(3), real(3), real(3), positive(3), 1, EPSILON),
        single=("weight", "bias", "mean", "variance"),
    ),
    Row(
        "batch_norm_grad",
        batch_norm_grad,
        (
            real(2, 9, 3),
            _MASK,
            real(2, 9, 3),
            real(9),
            real(9),
            positive(9),
            1,
            EPSILON,
            True,
            True,
        ),
        (real(4, 3), None, real(4, 3), None, real(3), positive(3), 1, EPSILON, False, False),
        dtypes=(),
    ),
    Row(
        "resnet_unit",
        resnet_unit,
        *((*unit, EPSILON, False) for unit in UNITS),
        single=_VECTORS,
        slack=4,
    ),
    # In half precision, rounding would flip the ReLU of elements near zero.
    Row("resnet_unit", resnet_unit, *((*unit, EPSILON, True) for unit in UNITS), dtypes=(FLOAT32,)),
    Row(
        "relu6_unit",
        relu6_unit,
        (*DEPTHWISE, 5 + real(3), 2 + real(3), None, None, PADDED, 3, False, EPSILON),
        (*branch(real(1, 3, 3, 2), real(3, 2, 1, 1), running=True), STRIDED, 1, True, EPSILON),
        dtypes=(FLOAT32,),
    ),
    Row(
        "normalize_and_rectify",
        normalize_and_rectify,
        (real(2, 3, 4), vectors(), None, [], 1, EPSILON),
        (real(4, 3), vectors(), real(4, 3), [], 1, EPSILON),
        (real(4, 3), vectors(), real(4, 3), vectors(), 1, EPSILON),
        dtypes=(),
    ),
    Row(
        "moving_average",
        lambda running, batch, momentum: (
            momentum * running + (1 - momentum) * batch.reshape(running.shape)
        ),
        (real(3), real(3), 0.9),
        (real(1, 3, 1, 1), real(3), 0.25),
    ),
]
