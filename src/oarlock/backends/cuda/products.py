"""Matrix products of arrays in any layout, with as few copies as cuBLAS allows."""

from __future__ import annotations

import functools
import math

import cupy
import numpy as np

from oarlock.backends.cuda import copies, cublas
from oarlock.backends.cuda.cublas import Matrices
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime import memory
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import C_TYPES
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid

_THREADS = 256
_MOST_BLOCKS = 2**16

_INTEGER_SOURCE = r"""
extern "C" __global__ void integer_product(
    const %(type)s* x, int64 x_matrix, int64 x_row, int64 x_column,
    const %(type)s* y, int64 y_matrix, int64 y_row, int64 y_column,
    %(type)s* out, int64 count, int64 rows, int64 columns, int64 depth, bool adds
) {
    int64 step = (int64)gridDim.x * blockDim.x;
    for (int64 at = (int64)blockIdx.x * blockDim.x + threadIdx.x; at < count; at += step) {
        int64 column = at %% columns, row = at / columns %% rows, matrix = at / columns / rows;
        const %(type)s* left = x + matrix * x_matrix + row * x_row;
        const %(type)s* right = y + matrix * y_matrix + column * y_column;
        // Unsigned, so that it wraps around.
        uint64 sum = adds ? (uint64)out[at] : 0;
        for (int64 k = 0; k < depth; k++)
            sum += (uint64)left[k * x_column] * (uint64)right[k * y_row];
        out[at] = (%(type)s)sum;
    }
}
"""


def product(
    x: Array,
    y: Array,
    bias: Array | None = None,
    *,
    scale: float = 1.0,
    dtype: NumpyDType | None = None,
) -> Array:
    """`scale * x @ y + bias`, row-major. Halves are summed in float32, which may be the `dtype`."""
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2]) if x.ndim + y.ndim > 4 else ()
    (rows, depth), columns = x.shape[-2:], y.shape[-1]
    out = memory.empty((*batch, rows, columns), x.dtype if dtype is None else dtype)
    if not out.size:
        return out
    if bias is not None:
        copies.copy_into(out, bias)
    if not depth:
        return out if bias is not None else copies.zeros(out.shape, out.dtype)
    target = out
    if batch and math.prod(y.shape[:-2]) == 1 and _step(x, x.shape[:-1], 1) is not None:
        # One tall product is faster than many short ones.
        tall = out.size // columns
        x, y, target = x.reshape(tall, depth), y.reshape(depth, columns), out.reshape(tall, columns)
        batch = ()
    if max(*target.shape[-2:], depth, math.prod(batch)) > cublas.LARGEST_SIZE:
        got = f"{list(x.shape)} and {list(y.shape)}"
        raise invalid("matmul", "fewer than 2**31 rows, columns and matrices on a GPU", got)
    left, right = _matrices(x, batch), _matrices(y, batch)
    if x.dtype in dtypes.INTEGER:
        assert scale == 1
        _multiply_integers(left, right, target, depth, bias is not None)
    else:
        cublas.multiply(left, right, target, depth, scale, bias is not None)
    return out


def _step(x: Array, batch: Shape, inner_axes: int) -> int | None:
    """The one stride, in elements, that walks all but the inner axes as broadcast to `batch`."""
    step, count = 0, 1
    for axis in range(-1, -len(batch) - 1, -1):
        if batch[axis] == 1:
            continue
        own = axis - inner_axes
        stride = x.strides[own] // x.itemsize if -own <= x.ndim and x.shape[own] > 1 else 0
        if count == 1:
            step = stride
        if stride < 0 or stride != step * count:
            return None
        count *= batch[axis]
    return step


def _in_place(x: Array, batch: Shape) -> Matrices | None:
    if (matrix_step := _step(x, batch, 2)) is None:
        return None
    for lines, along in ((-2, -1), (-1, -2)):
        length = x.shape[along]
        line_step = x.strides[lines] // x.itemsize if x.shape[lines] > 1 else length
        has_dense_lines = length == 1 or x.strides[along] == x.itemsize
        if has_dense_lines and length <= line_step <= cublas.LARGEST_SIZE:
            return Matrices(x, along == -2, line_step, matrix_step)
    return None


def _matrices(x: Array, batch: Shape) -> Matrices:
    if (found := _in_place(x, batch)) is not None:
        return found
    if math.prod(x.shape[:-2]) > 1:
        x = cupy.broadcast_to(x, (*batch, *x.shape[-2:]))
    # A copy that keeps the inner axis inner is the faster one.
    is_transposed = abs(x.strides[-2]) < abs(x.strides[-1])
    copy = dense(x.swapaxes(-1, -2)).swapaxes(-1, -2) if is_transposed else dense(x)
    found = _in_place(copy, batch)
    assert found is not None
    return found


@functools.cache
def _integer_kernel(dtype: NumpyDType) -> Kernel:
    return Kernel(_INTEGER_SOURCE % {"type": C_TYPES[dtype]})


def _multiply_integers(x: Matrices, y: Matrices, out: Array, depth: int, adds: bool) -> None:
    def described(each: Matrices) -> tuple[object, ...]:
        steps = (1, each.line_step) if each.is_transposed else (each.line_step, 1)
        return each.array, each.matrix_step, *steps

    blocks = min(-(-out.size // _THREADS), _MOST_BLOCKS)
    sizes = out.size, *out.shape[-2:], depth
    _integer_kernel(out.dtype)(blocks, _THREADS, *described(x), *described(y), out, *sizes, adds)
