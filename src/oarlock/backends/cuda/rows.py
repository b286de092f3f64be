"""What kernels share that reduce each row of a dense matrix and then rewrite it.

A row belongs to the `blockDim.x` threads of one line of a block. They read it again for each pass,
from the cache, so one kernel serves rows of any length.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from oarlock.backends.cuda.dense import ALIGNMENT, dense
from oarlock.backends.cuda.runtime import memory, session
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import C_TYPES, computed_as
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType

_LEAST_THREADS, _MOST_THREADS = 128, 512
_LOADS_PER_THREAD = 4

_SOURCE = r"""
// T is stored, and Wide is computed in. A thread moves N elements at once.
typedef Vector<T, N> Pack;

__device__ inline float exponential(float x) { return expf(x); }
__device__ inline double exponential(double x) { return exp(x); }
__device__ inline float logarithm(float x) { return logf(x); }
__device__ inline double logarithm(double x) { return log(x); }
__device__ inline Wide larger(Wide a, Wide b) { return a > b ? a : b; }
__device__ inline Wide minus_infinity() { return __uint_as_float(0xff800000u); }

// The threads of a line beyond the last row have no elements, but take part in every reduction.
struct Row {
    int64 index, start, length;
    bool exists, is_first_thread;
    __device__ Row(int64 rows, int64 columns) {
        index = (int64)blockIdx.x * blockDim.y + threadIdx.y;
        exists = index < rows;
        start = exists ? index * columns : 0;
        length = exists ? columns : 0;
        is_first_thread = exists && threadIdx.x == 0;
    }
};

#define FOR_PACKS(at, row) \
    for (int64 at = (int64)threadIdx.x * N; at < row.length; at += blockDim.x * N)
#define FOR_LANES(lane) _Pragma("unroll") for (int lane = 0; lane < N; lane++)

template <typename E>
__device__ inline Vector<E, N> load(const E* at) { return *(const Vector<E, N>*)at; }

template <typename E>
__device__ inline void store(E* at, Vector<E, N> pack) { *(Vector<E, N>*)at = pack; }

template <bool IS_SUM, typename E>
__device__ inline E across_row(E x) {
    for (int gap = (blockDim.x < 32 ? blockDim.x : 32) / 2; gap; gap /= 2) {
        E other = __shfl_xor_sync(0xffffffffu, x, gap);
        x = IS_SUM ? x + other : (x > other ? x : other);
    }
    if (blockDim.x <= 32) return x;
    __shared__ E of_warps[32];
    int warps = blockDim.x / 32, first = threadIdx.y * warps;
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[first + threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warps[first];
    for (int warp = 1; warp < warps; warp++) {
        E other = of_warps[first + warp];
        x = IS_SUM ? x + other : (x > other ? x : other);
    }
    return x;
}

template <typename E>
__device__ inline E row_sum(E x) { return across_row<true>(x); }

// A row's maximum and its sum of exp(x - maximum), in one pass.
struct Exponentials {
    Wide peak, total;
    __device__ Exponentials() : peak(minus_infinity()), total(0) {}

    template <typename E>
    __device__ void add(Vector<E, N> x) {
        Wide next = peak;
        FOR_LANES(lane) next = larger(next, (Wide)x.at[lane]);
        Wide shift = next == minus_infinity() ? (Wide)0 : next;
        total *= exponential(peak - shift);
        FOR_LANES(lane) total += exponential((Wide)x.at[lane] - shift);
        peak = next;
    }

    __device__ void merge() {
        Wide own = peak;
        peak = across_row<false>(own);
        total = row_sum(total * exponential(own - peak));
    }
};
"""

_SUMS = r"""
extern "C" __global__ void row_sums(
    const Wide* x, T* out, double divisor, int64 rows, int64 columns
) {
    Row row(rows, columns);
    double sum = 0;
    FOR_PACKS(at, row) sum += x[row.start + at];
    sum = row_sum(sum);
    if (row.is_first_thread) out[row.index] = T((Wide)(sum / divisor));
}
"""


def pack_size(columns: int, dtype: NumpyDType) -> int:
    """The elements in one access to an aligned matrix."""
    most = ALIGNMENT // dtype.itemsize
    return 1 if columns % most else most


@functools.cache
def kernel(source: str, dtype: NumpyDType, pack: int) -> Kernel:
    types = f"typedef {C_TYPES[dtype]} T;\ntypedef {C_TYPES[computed_as(dtype)]} Wide;\n"
    return Kernel(f"{types}constexpr int N = {pack};\n{_SOURCE}{source}")


def launch(
    source: str, dtype: NumpyDType, shape: Shape, *arguments: Any, pack: int | None = None
) -> None:
    """Run `source` on the rows of `shape`. Its last parameters are `int64 rows, int64 columns`."""
    rows, columns = math.prod(shape[:-1]), shape[-1]
    pack = pack or pack_size(columns, dtype)
    blocks, threads = _geometry(rows, columns // pack)
    kernel(source, dtype, pack)(blocks, threads, *arguments, rows, columns)


@functools.lru_cache(maxsize=1024)
def _geometry(rows: int, packs: int) -> tuple[int, tuple[int, int]]:
    # Few rows cannot fill the GPU unless each gets all the threads that it can use.
    loads = _LOADS_PER_THREAD if rows >= 4 * session.multiprocessors() else 1
    wanted = max(-(-packs // loads), min(packs, 8), 1)
    width = min(1 << (wanted - 1).bit_length(), _MOST_THREADS)
    height = max(_LEAST_THREADS // width, 1)
    return -(-rows // height), (width, height)


def to_rows(x: Array, axis: int) -> Array:
    """`x`, dense, with `axis` moved to the end. Channels-last images need no copy."""
    last = x.ndim - 1
    return dense(x if axis == last else x.transpose(*range(axis), *range(axis + 1, x.ndim), axis))


def from_rows(x: Array, axis: int) -> Array:
    last = x.ndim - 1
    return x if axis == last else x.transpose(*range(axis), last, *range(axis, last))


def sums(x: Array, dtype: NumpyDType, divisor: float = 1.0) -> Array:
    """Each row's sum over `divisor`, in a fixed order. `x` is dense and has the wide `dtype`."""
    out = memory.empty(x.shape[:-1], dtype)
    launch(_SUMS, dtype, x.shape, x, out, divisor, pack=1)
    return out
