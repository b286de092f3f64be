"""Convolution and its adjoints as plain loops, for the shapes that cuDNN has no engine for.

They are slow, and take any size. All arrays are row-major with channels last.
"""

from __future__ import annotations

import functools

from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import C_TYPES
from oarlock.foundation.dtypes import FLOAT64, Array, NumpyDType
from oarlock.foundation.windows import Window

_THREADS = 128
_MOST_BLOCKS = 2**16

_SOURCE = r"""
typedef %(type)s T;
typedef %(sum)s Sum;

extern "C" __global__ void direct_%(result)s(
    %(type)s* x, %(type)s* weight, %(type)s* y, int64 count,
    int64 batch, int64 height, int64 width, int64 channels,
    int64 filters, int64 taps_down, int64 taps_across, int64 group_channels,
    int64 rows, int64 columns, int64 group_filters,
    int64 stride_down, int64 stride_across, int64 top, int64 left,
    int64 gap_down, int64 gap_across
) {
    int64 step = (int64)gridDim.x * blockDim.x;
    for (int64 at = (int64)blockIdx.x * blockDim.x + threadIdx.x; at < count; at += step) {
        Sum sum = 0;
        %(body)s
        %(result)s[at] = T(sum);
    }
}
"""

_BODIES = {
    "y": r"""
        int64 filter = at % filters, column = at / filters % columns;
        int64 row = at / filters / columns % rows, image = at / filters / columns / rows;
        for (int64 i = 0; i < taps_down; i++) for (int64 j = 0; j < taps_across; j++) {
            int64 down = row * stride_down - top + i * gap_down;
            int64 across = column * stride_across - left + j * gap_across;
            if (down < 0 || down >= height || across < 0 || across >= width) continue;
            int64 pixel = ((image * height + down) * width + across) * channels;
            int64 tap = ((filter * taps_down + i) * taps_across + j) * group_channels;
            pixel += filter / group_filters * group_channels;
            for (int64 c = 0; c < group_channels; c++)
                sum += (Sum)x[pixel + c] * (Sum)weight[tap + c];
        }
    """,
    "x": r"""
        int64 channel = at % channels, across = at / channels % width;
        int64 down = at / channels / width % height, image = at / channels / width / height;
        int64 first = channel / group_channels * group_filters, c = channel % group_channels;
        for (int64 i = 0; i < taps_down; i++) for (int64 j = 0; j < taps_across; j++) {
            int64 row = down + top - i * gap_down, column = across + left - j * gap_across;
            if (row < 0 || column < 0 || row % stride_down || column % stride_across) continue;
            row /= stride_down;
            column /= stride_across;
            if (row >= rows || column >= columns) continue;
            int64 pixel = ((image * rows + row) * columns + column) * filters;
            for (int64 filter = first; filter < first + group_filters; filter++) {
                int64 tap = ((filter * taps_down + i) * taps_across + j) * group_channels;
                sum += (Sum)y[pixel + filter] * (Sum)weight[tap + c];
            }
        }
    """,
    "weight": r"""
        int64 j = at / group_channels % taps_across;
        int64 i = at / group_channels / taps_across % taps_down;
        int64 filter = at / group_channels / taps_across / taps_down;
        int64 channel = filter / group_filters * group_channels + at % group_channels;
        for (int64 image = 0; image < batch; image++) for (int64 row = 0; row < rows; row++) {
            int64 down = row * stride_down - top + i * gap_down;
            if (down < 0 || down >= height) continue;
            for (int64 column = 0; column < columns; column++) {
                int64 across = column * stride_across - left + j * gap_across;
                if (across < 0 || across >= width) continue;
                sum += (Sum)x[((image * height + down) * width + across) * channels + channel]
                    * (Sum)y[((image * rows + row) * columns + column) * filters + filter];
            }
        }
    """,
}


@functools.cache
def _kernel(result: str, dtype: NumpyDType) -> Kernel:
    # One thread sums a filter's gradient over the whole batch, which float would not survive.
    wide = "double" if dtype == FLOAT64 or result == "weight" else "float"
    words = {"type": C_TYPES[dtype], "sum": wide, "result": result, "body": _BODIES[result]}
    return Kernel(_SOURCE % words)


def compute(result: str, x: Array, weight: Array, y: Array, window: Window, groups: int) -> None:
    """Fill the array named `result` from the other two."""
    count = {"x": x, "weight": weight, "y": y}[result].size
    sizes = *x.shape, *weight.shape, *y.shape[1:3], len(weight) // groups
    steps = *window.stride, *window.pad_before, *window.dilation
    blocks = min(-(-count // _THREADS), _MOST_BLOCKS)
    _kernel(result, x.dtype)(blocks, _THREADS, x, weight, y, count, *sizes, *steps)
