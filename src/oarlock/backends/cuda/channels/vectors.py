"""What the small kernels between two sweeps share. They work in float64, a thread to a channel."""

from __future__ import annotations

import functools

from oarlock.backends.cuda.channels.sweep import type_names
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, NumpyDType

# For `add_up_parts`: eight channels across, and their partial sums shared out downwards.
TOTALS_BLOCK = (8, 32)

_KINDS = {FLOAT32: 0, FLOAT64: 1, FLOAT16: 2, BFLOAT16: 3}

_COMMON = r"""
__device__ double element(const void* vector, int kind, int64 i, double otherwise) {
    if (!vector) return otherwise;
    if (kind == 0) return ((const float*)vector)[i];
    if (kind == 1) return ((const double*)vector)[i];
    return kind == 2 ? (float)((const float16*)vector)[i] : (float)((const bfloat16*)vector)[i];
}

// What the rounding of the centre leaves over goes into the shift.
__device__ void write_map(Real* column, int64 channels, double center, double gain, double shift) {
    Real pivot = (Real)center;
    column[0] = pivot;
    column[channels] = (Real)gain;
    column[2 * channels] = (Real)(pivot == center ? shift : shift + (pivot - center) * gain);
}

// Adds a pair down each column of the block, and says whether this thread has the totals.
__device__ bool add_down(double& first, double& second) {
    __shared__ double tile[2][32][8];
    tile[0][threadIdx.y][threadIdx.x] = first;
    tile[1][threadIdx.y][threadIdx.x] = second;
    __syncthreads();
    if (threadIdx.y) return false;
    for (int y = 1; y < 32; ++y) {
        first += tile[0][y][threadIdx.x];
        second += tile[1][y][threadIdx.x];
    }
    return true;
}

// The totals of channel `c` in [parts, 2, channels].
__device__ bool add_up_parts(
    const double* __restrict__ partials, int parts, int64 channels, int c,
    double& first, double& second
) {
    first = second = 0;
    #pragma unroll 4
    for (int part = threadIdx.y; part < (c < channels ? parts : 0); part += 32) {
        first += partials[2 * part * channels + c];
        second += partials[(2 * part + 1) * channels + c];
    }
    return add_down(first, second) && c < channels;
}
"""


@functools.cache
def kernel(source: str, dtype: NumpyDType) -> Kernel:
    """`source` for images of `dtype`."""
    return Kernel(type_names(dtype) + _COMMON + source)


def operand(vector: Array | None) -> tuple[Array | None, int]:
    """The two arguments from which `element` reads a vector of any floating dtype."""
    return (None, 0) if vector is None else (dense(vector), _KINDS[vector.dtype])
