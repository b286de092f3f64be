"""How a grid of threads covers dense [samples, rows, channels] memory.

A thread keeps eight neighbouring channels, which are one byte of a ReLU mask, so their coefficients
stay in its registers. The whole grid fits on the GPU at once and moves through the rows together.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cuda.runtime import session
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import C_TYPES, computed_as
from oarlock.foundation.dtypes import FLOAT64, Array, NumpyDType

_THREADS, _BLOCKS_PER_MULTIPROCESSOR = 256, 2
# A sum's block is narrow, to leave few partial sums. A map's block writes whole sectors of a mask.
_COLUMNS_OF_SUM, _COLUMNS_OF_MAP = 8, 32
# Fewer rows do not repay a thread's start, and more would let its float32 sums drift.
_LEAST_ROWS, _MOST_ROWS = 4, 512
_MOST_BLOCKS_DOWN = 65535
_PLAN = np.dtype("i8, i4, i4, i4, i4")

_COMMON = r"""
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

constexpr int RESIDENT = sizeof(T) == 8 ? 1 : 2;

// How many rows a thread loads before it uses any, for about 128 bytes on their way.
__device__ constexpr int depth(int inputs) {
    return IS_ALIGNED ? 1 + 15 / (sizeof(T) * inputs) : 1;
}

// A thread's channels of one row.
template <typename U, bool IS_PAIRED>
struct Loaded {
    Vector<U, 8> values;
    template <typename At>
    __device__ void read(const At& at, const U* from) { values = at.load(from); }
    __device__ Real operator[](int k) const { return (Real)values.at[k]; }
};

// Halves stay in pairs until they are used. Unpacking them sooner would wait for the load.
template <typename U>
struct Loaded<U, true> {
    Vector<uint32, 4> pairs;
    template <typename At>
    __device__ void read(const At&, const U* from) { pairs = *(const Vector<uint32, 4>*)from; }
    __device__ Real operator[](int k) const {
        U half;
        half.bits = pairs.at[k / 2] >> k % 2 * 16;
        return (Real)half;
    }
};

typedef Loaded<T, IS_ALIGNED && sizeof(T) == 2> Row;

// The rows are dealt out in `turns` whole rounds, and one more for the first `spare` threads.
struct Plan {
    int64 rows;
    int channels, tiles, turns, spare;
};

struct Place {
    int64 sample, start, stride, mask_start, mask_stride;
    int channels, channel, turns;

    __device__ Place(const Plan& plan) : channels(plan.channels) {
        sample = blockIdx.x / plan.tiles;
        channel = 8 * (blockIdx.x % plan.tiles * blockDim.x + threadIdx.x);
        int row = blockIdx.y * blockDim.y + threadIdx.y, step = gridDim.y * blockDim.y;
        turns = channel < channels ? plan.turns + (row < plan.spare) : 0;
        start = (sample * plan.rows + row) * channels + channel;
        stride = (int64)step * channels;
        int64 mask_bytes = (channels + 15) / 16 * 2;
        mask_start = row * mask_bytes + channel / 8;
        mask_stride = step * mask_bytes;
    }

    // A load past the end repeats the last, since a branch would hold up the loads after it.
    __device__ uint32 within(int turn) const { return turn < turns ? turn : turns - 1; }

    __device__ bool has(int k) const { return IS_ALIGNED || channel + k < channels; }

    template <typename U>
    __device__ Vector<U, 8> load(const U* from) const {
        if (IS_ALIGNED) return *(const Vector<U, 8>*)from;
        Vector<U, 8> values;
        EACH(k, 8) values.at[k] = has(k) ? from[k] : U(0.0f);
        return values;
    }

    // From a [samples, height, channels] array.
    template <typename U>
    __device__ Vector<U, 8> load_row(const U* from, int64 height, int row) const {
        return load(from + (sample * height + row) * channels + channel);
    }

    __device__ Row load(const T* from, uint32 turn) const {
        Row row;
        row.read(*this, from + start + turn * stride);
        return row;
    }

    __device__ void store(T* to, uint32 turn, const Vector<T, 8>& values) const {
        to += start + turn * stride;
        if (IS_ALIGNED) *(Vector<T, 8>*)to = values;
        else EACH(k, 8) if (has(k)) to[k] = values.at[k];
    }

    __device__ int64 mask_byte(uint32 turn) const { return mask_start + turn * mask_stride; }
};

// `(x - center) * gain + shift`, from the first three rows of a table.
struct Map {
    Vector<Real, 8> center, gain, shift;

    __device__ void read(const Place& at, const Real* table, int height) {
        center = at.load_row(table, height, 0);
        gain = at.load_row(table, height, 1);
        shift = at.load_row(table, height, 2);
    }

    __device__ Real operator()(int k, Real x) const {
        return FMA(x - center.at[k], gain.at[k], shift.at[k]);
    }
};
"""


def type_names(dtype: NumpyDType) -> str:
    """C that calls the elements' type `T`, and that of their arithmetic `Real`."""
    return f"typedef {C_TYPES[dtype]} T;\ntypedef {C_TYPES[computed_as(dtype)]} Real;\n"


@functools.cache
def _kernel(source: str, dtype: NumpyDType, is_aligned: bool, constants: str) -> Kernel:
    head = (
        f"constexpr bool IS_ALIGNED = {str(is_aligned).lower()};\n"
        f"#define FMA {'fma' if dtype == FLOAT64 else 'fmaf'}\n"
    )
    return Kernel(type_names(dtype) + head + constants + _COMMON + source)


class Sweep(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]
    channels: int
    plan: Array

    def run(self, source: str, images: list[Any], *others: Any, constants: str = "") -> None:
        """Launch a kernel that takes a `Plan`, `images` from `dense`, and `others`."""
        kernel = _kernel(source, images[0].dtype, self.channels % 8 == 0, constants)
        kernel(self.grid, self.block, self.plan, *images, *others)


def for_sum(x: Array) -> Sweep:
    return _sweep(*x.shape, _COLUMNS_OF_SUM)


def for_map(x: Array) -> Sweep:
    return _sweep(*x.shape, _COLUMNS_OF_MAP)


@functools.lru_cache(maxsize=1024)
def _sweep(samples: int, rows: int, channels: int, most_columns: int) -> Sweep:
    columns = -(-channels // 8)
    tiles = -(-columns // most_columns)
    if not samples * rows * tiles:
        return Sweep((0, 0), (1, 1), channels, np.zeros(1, _PLAN))
    width = -(-columns // tiles)
    height = min(_THREADS // width, rows)
    resident = session.multiprocessors() * _BLOCKS_PER_MULTIPROCESSOR
    down = min(resident // (samples * tiles), -(-rows // (height * _LEAST_ROWS)))
    # Whole waves of blocks, so that the last does not leave most of the GPU idle.
    waves = -(-rows // (height * _MOST_ROWS * max(down, 1)))
    down = min(max(down, 1) * waves, _MOST_BLOCKS_DOWN)
    plan = np.array([(rows, channels, tiles, *divmod(rows, down * height))], _PLAN)
    return Sweep((samples * tiles, down), (width, height), channels, plan)
