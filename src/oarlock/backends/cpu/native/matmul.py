"""Batched matrix products of arrays with any strides."""

from __future__ import annotations

import math

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native.gemm import multiply
from oarlock.backends.cpu.native.outer_gemm import multiply_transposed
from oarlock.backends.cpu.native.packing import Weights
from oarlock.backends.cpu.native.patches import Patches
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.shared.channel_maps import Rectifier
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

_ELEMENT = 4
# A tile adds its whole depth in order, from packed memory. Longer sums would drift, and fill it.
LONGEST_SUM = 2**15


def matmul(
    x: Array,
    y: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    rectifier: Rectifier | None = None,
) -> Array:
    """`rectifier(x @ y + bias + residual)`, for operands that are not empty.

    A bias needs a 2-D `y`. The other options need a depth of at most `LONGEST_SUM`.
    """
    if y.ndim == 2:
        shape = (*x.shape[:-1], y.shape[1])
        x, y = (x if x.ndim == 2 else row_major(x)).reshape(1, -1, len(y)), y[None]
    else:
        batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        shape = (*batch, x.shape[-2], y.shape[-1])
        x, y = _one_batch_axis(x, batch), _one_batch_axis(y, batch)
    groups, rows, depth = x.shape
    columns = y.shape[2]
    if _ELEMENT not in y.strides[1:] or not y.flags.aligned:
        y = row_major(y)
    if x.strides[2] != _ELEMENT or not x.flags.aligned:
        is_plain = bias is None and residual is None and rectifier is None
        if x.strides[1] == y.strides[2] == _ELEMENT and is_plain and x.flags.aligned:
            return multiply_transposed(_matrices(x.mT), _matrices(y), groups).reshape(shape)
        x = row_major(x)
    if depth > LONGEST_SUM:
        half = depth // 2
        out = matmul(x[..., :half], y[:, :half], bias)
        out += matmul(x[..., half:], y[:, half:])
        return out.reshape(shape)
    out = empty(shape)
    group_stride, depth_stride, column_stride = (stride // _ELEMENT for stride in y.strides)
    weights = Weights(y, columns, depth_stride, column_stride, group_stride)
    multiply(
        _matrices(x), weights, groups, out, columns, rows * columns,
        bias=bias, residual=residual, rectifier=rectifier,
    )  # fmt: skip
    return out


def product_and_sums(x: Array, y: Array) -> Array:
    """`x.T @ y` for two matrices, with the sum of the rows of `y` as one more row."""
    left, right = (_matrices(row_major(each)[None]) for each in (x, y))
    stacked: Array = multiply_transposed(left, right, 1, summing=True)[0]
    return stacked


def _one_batch_axis(x: Array, batch: Shape) -> Array:
    matrix = x.shape[-2:]
    if x.shape[:-2] != batch:
        x = np.broadcast_to(x, batch + matrix)
    try:
        return x.reshape((math.prod(batch), *matrix), copy=False)
    except ValueError:
        return row_major(x).reshape(-1, *matrix)


def _matrices(x: Array) -> Patches:
    return Patches(x, x.shape[1], x.shape[2], x.strides[1] // _ELEMENT, x.strides[0] // _ELEMENT)
