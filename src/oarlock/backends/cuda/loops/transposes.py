"""Copies between arrays that run along memory in different directions, a tile at a time."""

from __future__ import annotations

import functools
import math

from oarlock.backends.cuda.loops import walks
from oarlock.backends.cuda.loops.formula import STORED_TYPES
from oarlock.backends.cuda.loops.layouts import Layout
from oarlock.backends.cuda.runtime.kernel import Kernel, Launch
from oarlock.backends.shared.strides import joined_axes, memory_order
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType

_TILE = 32
# Below these, the caches make up for scattered reads.
_SHORTEST_SIDE = 16
_FEWEST_ELEMENTS = 2**14

_BY_SIZE = {
    x.itemsize: x
    for x in (dtypes.UINT8, dtypes.INT16, dtypes.INT32, dtypes.INT64, dtypes.COMPLEX128)
}

_SOURCE = """
// The target runs along a row, and the source along a column. Array 0 is the target.
struct Plan {
    Index rows, columns;
    Offset target_row_step, target_column_step, source_row_step, source_column_step;
    Walk<AXES, 2> tiles;
};

extern "C" __global__ void __launch_bounds__(256)
transpose(T* target, const T* source, const Plan plan) {
    __shared__ T tile[32][33];
    const Walk<AXES, 2>& tiles = plan.tiles;
    const Index strip = tiles.axes[0].into(blockIdx.x);
    const Index columns = plan.columns - 32 * (blockIdx.x - strip * tiles.axes[0].size);
    const Index rows = plan.rows - 32 * (strip - tiles.axes[1].into(strip) * tiles.axes[1].size);
    const int fast = threadIdx.x % 32, slow = threadIdx.x / 32;
    source += tiles.offset(blockIdx.x, 1);
    target += tiles.offset(blockIdx.x, 0);
#pragma unroll
    for (int i = 0; i < 32; i += 8) {
        const int row = fast, column = slow + i;
        if (row < rows && column < columns)
            tile[column][row] =
                source[row * plan.source_row_step + column * plan.source_column_step];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 32; i += 8) {
        const int row = slow + i, column = fast;
        if (row < rows && column < columns)
            target[row * plan.target_row_step + column * plan.target_column_step] =
                tile[column][row];
    }
}
"""


def as_bits(dtype: NumpyDType) -> NumpyDType:
    """The dtype whose kernels move all elements of that size, and change no bit of a NaN."""
    return _BY_SIZE[dtype.itemsize]


def plan_transpose(target: Layout, source: Layout) -> Launch | None:
    """A launch on the target and the source, which have one dtype, if tiles would help."""
    shape = target.shape
    if source.shape != shape or math.prod(shape) < _FEWEST_ELEMENTS:
        return None
    steps = [x.steps(len(shape)) for x in (target, source)]
    column, *others = joined_axes(shape, memory_order(steps[0]), steps)
    row = next((axis for axis in others if abs(axis.strides[1]) == 1), None)
    if row is None or abs(column.strides[1]) < 2 or min(row.size, column.size) < _SHORTEST_SIDE:
        return None
    others.remove(row)
    tiles = [
        axis._replace(size=walks.ceil_div(axis.size, _TILE), strides=(a * _TILE, b * _TILE))
        for axis in (column, row)
        for a, b in [axis.strides]
    ] + others
    is_wide = walks.needs_wide_index(shape, steps)
    words = [row.size, column.size]
    words += [axis.strides[array] for array in (0, 1) for axis in (row, column)]
    plan = walks.as_struct(walks.packed_words(words + walks.walk_words(tiles), is_wide))
    kernel = _kernel(as_bits(target.dtype), len(tiles), is_wide)
    return kernel.prepared(math.prod(axis.size for axis in tiles), walks.THREADS, plan)


@functools.cache
def _kernel(dtype: NumpyDType, axes: int, is_wide: bool) -> Kernel:
    choices = f"typedef {STORED_TYPES[dtype]} T;\nconstexpr int AXES = {axes};\n"
    return Kernel(walks.declarations(is_wide) + choices + _SOURCE)
