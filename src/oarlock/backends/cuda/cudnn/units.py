"""cuDNN's fused graphs for the parts of a ResNet unit, on dense NHWC images.

Each function gives None if cuDNN has no engine for its graph.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cuda.channels import vectors
from oarlock.backends.cuda.cudnn import library, plans
from oarlock.backends.cuda.cudnn.convolution import geometry
from oarlock.backends.cuda.cudnn.operands import Operand, channel_vector, images, packed
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.shared.channel_maps import CHANNEL_BLOCK, Moments, Rectifier
from oarlock.foundation.dtypes import BOOL, FLOAT32, FLOAT64, HALF, UINT8, Array, NumpyDType
from oarlock.foundation.windows import Window

_THREADS = 128

# cuDNN has float32 statistics, and the inverse of the deviation in place of the variance.
_FROM_CUDNN = r"""
extern "C" __global__ void statistics_from_cudnn(
    int channels, const float* rows, bool is_inverse, double epsilon, double* first, double* second
) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) return;
    double value = rows[channels + c], variance = 1 / (value * value) - epsilon;
    first[c] = rows[c];
    second[c] = !is_inverse ? value : variance < 0 ? 0 : variance;
}
"""

_TO_CUDNN = r"""
extern "C" __global__ void statistics_to_cudnn(
    int channels, const double* mean, const double* variance, double epsilon, float* rows
) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) return;
    rows[c] = mean[c];
    rows[channels + c] = 1 / sqrt(variance[c] + epsilon);
}
"""


def _convolution_with_sums(graph: Any, x: Any, weight: Any, window: Window) -> list[Any]:
    y = graph.conv_fprop(image=x, weight=weight, **geometry(window))
    return [y, *graph.genstats(input=y)]


def _convolution_and_map(
    graph: Any,
    x: Any,
    weight: Any,
    gain: Any,
    shift: Any,
    z: Any,
    window: Window,
    rectifier: Rectifier | None,
) -> list[Any]:
    y = graph.conv_fprop(image=x, weight=weight, **geometry(window))
    y = graph.bias(input=graph.scale(input=y, scale=gain), bias=shift)
    y = y if z is None else graph.add(a=y, b=z)
    return [y if rectifier is None else graph.relu(input=y, upper_clip=rectifier.ceiling)]


def _norm_add_relu(
    graph: Any,
    x: Any,
    scale: Any,
    bias: Any,
    old_mean: Any,
    old_variance: Any,
    epsilon: Any,
    momentum: Any,
    z: Any,
    zero: Any,
) -> list[Any]:
    y, *statistics = graph.batchnorm(
        input=x,
        scale=scale,
        bias=bias,
        in_running_mean=old_mean,
        in_running_var=old_variance,
        epsilon=epsilon,
        momentum=momentum,
    )
    y = y if z is None else graph.add(a=y, b=z)
    if zero is None:
        return [y, *statistics]
    y = graph.relu(input=y)
    return [y, *statistics, graph.cmp_gt(input=y, comparison=zero)]


def _masked_norm_grad(
    graph: Any,
    dy: Any,
    mask: Any,
    x: Any,
    scale: Any,
    mean: Any,
    inverse_std: Any,
    dtype: NumpyDType,
    keep_masked: bool,
) -> list[Any]:
    if mask is not None:
        dy = graph.scale(input=dy, scale=mask).set_data_type(library.data_type(dtype))
    grads = graph.batchnorm_backward(
        grad=dy, input=x, scale=scale, mean=mean, inv_variance=inverse_std
    )
    return [*grads, dy] if keep_masked else list(grads)


def convolved_like(x: Array, weight: Array, window: Window) -> Array:
    positions = window.positions(x.shape[1:3], weight.shape[1:3])
    return empty((x.shape[0], *positions, weight.shape[0]), x.dtype)


def convolve_with_sums(x: Array, weight: Array, window: Window) -> tuple[Array, Array] | None:
    """The convolution, and float32 rows of each channel's sum and sum of squares."""
    y, sums = convolved_like(x, weight, window), empty((2, weight.shape[0]), FLOAT32)
    outputs = [images(y), channel_vector(sums[0]), channel_vector(sums[1])]
    inputs = [images(x), images(weight)]
    has_run = plans.run(_convolution_with_sums, inputs, outputs, window, totals=sums)
    return (y, sums) if has_run else None


def convolve_and_map(
    x: Array,
    weight: Array,
    window: Window,
    table: Array,
    z: Array | None,
    rectifier: Rectifier | None,
) -> Array | None:
    """`rectifier(convolution * gain + shift + z)`, for a table whose centres are zero."""
    y = convolved_like(x, weight, window)
    inputs = [images(x), images(weight), channel_vector(table[0, 1]), channel_vector(table[0, 2])]
    residual = None if z is None else images(z)
    has_run = plans.run(_convolution_and_map, [*inputs, residual], [images(y)], window, rectifier)
    return y if has_run else None


def can_normalize(dtype: NumpyDType, channels: int, *parameters: Array | None) -> bool:
    """Our masks are padded where cuDNN's are not, and its statistics are too coarse for float32."""
    are_wide = all(each is not None and each.dtype == FLOAT32 for each in parameters)
    return dtype in HALF and channels % CHANNEL_BLOCK == 0 and are_wide


def normalize(
    x: Array, scale: Array, bias: Array, z: Array | None, epsilon: float, relu: bool
) -> tuple[Array, Array | None, Moments] | None:
    """`BN(x) + z` by the batch's statistics, perhaps with a ReLU and its mask."""
    channels = x.shape[3]
    y, rows = empty(x.shape, x.dtype), empty((4, channels), FLOAT32)
    mask = empty((x.size // channels, channels // 8), UINT8) if relu else None
    parameters = [channel_vector(dense(each)) for each in (scale, bias)]
    # The front end insists on running statistics. Any numbers will do, as the results are dropped.
    inputs = [images(x), *parameters, *parameters, _number(epsilon), _number(0.5)]
    rest = [None if z is None else images(z), _number(0) if relu else None]
    outputs = [images(y), *(channel_vector(rows[i]) for i in range(4))]
    outputs += [] if mask is None else [_bits(mask, y)]
    if not plans.run(_norm_add_relu, [*inputs, *rest], outputs):
        return None
    return y, mask, Moments(*_widened(rows, True, epsilon))


def normalize_grad(
    dy: Array,
    mask: Array | None,
    x: Array,
    scale: Array,
    moments: Moments,
    epsilon: float,
    keep_masked: bool,
) -> tuple[Array, Array, Array, Array | None] | None:
    """The gradients of `x`, the scale and the bias, and with a mask perhaps the masked `dy`."""
    channels = x.shape[3]
    statistics, rows = empty((2, channels), FLOAT32), empty((2, channels), FLOAT32)
    vectors.kernel(_TO_CUDNN, FLOAT32)(
        -(-channels // _THREADS), _THREADS, channels, *moments, epsilon, statistics
    )
    dx, masked = empty(x.shape, x.dtype), empty(x.shape, x.dtype) if keep_masked else None
    inputs = [images(dy), None if mask is None else _bits(mask, x), images(x)]
    inputs += map(channel_vector, (dense(scale), statistics[0], statistics[1]))
    outputs = [images(dx), channel_vector(rows[0]), channel_vector(rows[1])]
    outputs += [] if masked is None else [images(masked)]
    if not plans.run(_masked_norm_grad, inputs, outputs, x.dtype, keep_masked):
        return None
    return dx, *_widened(rows, False, 0), masked


def _number(value: float) -> Operand:
    return packed(np.full((1, 1, 1, 1), value, FLOAT32))


def _bits(mask: Array, like: Array) -> Operand:
    """cuDNN's booleans are bits, lowest first."""
    return images(like)._replace(array=mask.view(BOOL))


def _widened(rows: Array, is_inverse: bool, epsilon: float) -> tuple[Array, Array]:
    channels = rows.shape[1]
    first, second = empty((channels,), FLOAT64), empty((channels,), FLOAT64)
    vectors.kernel(_FROM_CUDNN, FLOAT32)(
        -(-channels // _THREADS), _THREADS, channels, rows, is_inverse, epsilon, first, second
    )
    return first, second
