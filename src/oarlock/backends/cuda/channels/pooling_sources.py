"""The CUDA C of pooling. A thread has `LANES` channels of one result, in dense NHWC images.

The windows are those of `foundation/windows.py`, worked out in the kernel so that no table has to
be uploaded. With `IS_SPLIT`, the threads down a block's column share one window.
"""

from __future__ import annotations

import numpy as np

GEOMETRY = np.dtype([(f"field_{i}", np.int64) for i in range(14)])

COMMON = r"""
#define EACH_LANE(k) _Pragma("unroll") for (int k = 0; k < LANES; ++k)
typedef Vector<T, LANES> Pack;
typedef Vector<int, LANES> Positions;

struct Range {
    Index start, stop, padded_size;
    __device__ Index size() const { return stop - start; }
    __device__ Real divisor(bool exclusive) const {
        Index count = exclusive ? size() : padded_size;
        return count > 0 ? count : 1;
    }
};

__device__ Index clamped(Index x, Index least, Index most) {
    return x < least ? least : x > most ? most : x;
}

// One of `parts` nearly equal ranges, which overlap unless `parts` divides `length`.
__device__ Range portion(Index i, Index parts, Index length) {
    Index start = i * length / parts, stop = ((i + 1) * length + parts - 1) / parts;
    return {start, stop, stop - start};
}

// An adaptive pool has no stride.
struct Axis {
    int64 length, windows, size, stride, before, after;

    __device__ Range pixels_of(Index window) const {
        if (!stride) return portion(window, windows, length);
        Index start = window * (Index)stride - (Index)before, end = (Index)(length + after);
        Index stop = start + (Index)size < end ? start + (Index)size : end;
        Index first = clamped(start, 0, length);
        return {first, clamped(stop, first, length), stop - start};
    }

    __device__ Range windows_over(Index pixel) const {
        if (!stride) return portion(pixel, length, windows);
        Index padded = pixel + (Index)before;
        Index start = padded < (Index)size ? 0 : (padded - (Index)size) / (Index)stride + 1;
        return {start, clamped(padded / (Index)stride + 1, 0, windows), 0};
    }
};

struct Geometry {
    Axis rows, columns;
    int64 packs, items;
};

// This thread's place among results of a given height and width.
struct Spot {
    Index item, pack, column, row, image;
    bool exists;

    __device__ Spot(const Geometry& g, Index height, Index width) {
        item = (Index)blockIdx.x * blockDim.x + threadIdx.x;
        exists = item < g.items;
        Index pixel = item / (Index)g.packs, line = pixel / width;
        pack = item - pixel * (Index)g.packs;
        column = pixel - line * width;
        image = line / height;
        row = line - image * height;
    }

    // Where its channels are at `position`, in images of `area` pixels.
    __device__ Index pack_at(const Geometry& g, Index area, Index position) const {
        return (image * area + position) * (Index)g.packs + pack;
    }
};

// Calls `visit(is_new, position, values)` for this thread's pixels of the window, in order.
template <typename Visit>
__device__ __forceinline__ void scan_window(
    const Geometry& g, const Spot& at, Range rows, Range columns, const Pack* __restrict__ x,
    Visit visit
) {
    Index area = rows.size() * columns.size(), width = g.columns.length;
    Index first = IS_SPLIT ? threadIdx.y : 0, step = IS_SPLIT ? blockDim.y : 1;
    if (!at.exists || first >= area) return;
    Index count = (area - first + step - 1) / step;
    Index down = IS_SPLIT ? step / columns.size() : 0, across = step - down * columns.size();
    Index column = first % columns.size();
    Index position = (rows.start + first / columns.size()) * width + columns.start + column;
    x += at.pack_at(g, (Index)g.rows.length * width, 0);
    // The loads of a batch are on their way together. Those past the end repeat the first.
    constexpr int BATCH = IS_SPLIT ? 4 : 3;
    for (Index done = 0; done < count; done += BATCH) {
        Index positions[BATCH];
        Pack values[BATCH];
        #pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            positions[i] = i == 0 || done + i < count ? position : positions[0];
            values[i] = x[positions[i] * (Index)g.packs];
            column += across;
            bool wraps = column >= columns.size();
            position += down * width + across + (wraps ? width - columns.size() : 0);
            column -= wraps ? columns.size() : 0;
        }
        #pragma unroll
        for (int i = 0; i < BATCH; ++i) visit(done + i < count, (int)positions[i], values[i]);
    }
}
"""

MAXIMUM = r"""
// The first of the largest wins, or else the last NaN.
__device__ bool beats(Real value, int position, Real best, int where) {
    if (position < 0 || where < 0) return where < 0;
    if (value != value) return best == best || position > where;
    return value > best || (value == best && position < where);
}

extern "C" __global__ void __launch_bounds__(256) max_pool(
    Geometry g, const Pack* __restrict__ x, Pack* __restrict__ y, Positions* __restrict__ found
) {
    const Spot at(g, g.rows.windows, g.columns.windows);
    Real best[LANES];
    Positions where;
    EACH_LANE(k) best[k] = LOWEST, where.at[k] = -1;
    Range rows = g.rows.pixels_of(at.row), columns = g.columns.pixels_of(at.column);
    scan_window(g, at, rows, columns, x, [&](bool is_new, int position, const Pack& values) {
        EACH_LANE(k) {
            Real value = (Real)values.at[k];
            bool wins = is_new & ((value > best[k]) | (value != value) | (where.at[k] < 0));
            best[k] = wins ? value : best[k];
            where.at[k] = wins ? position : where.at[k];
        }
    });
    if constexpr (IS_SPLIT) {
        __shared__ Real bests[LANES][256];
        __shared__ int wheres[LANES][256];
        int thread = threadIdx.y * blockDim.x + threadIdx.x;
        for (int half = blockDim.y / 2; half; half /= 2) {
            if (threadIdx.y / half == 1)
                EACH_LANE(k) bests[k][thread] = best[k], wheres[k][thread] = where.at[k];
            __syncthreads();
            int other = thread + half * blockDim.x;
            if (threadIdx.y < half) EACH_LANE(k) {
                if (beats(bests[k][other], wheres[k][other], best[k], where.at[k]))
                    best[k] = bests[k][other], where.at[k] = wheres[k][other];
            }
        }
    }
    if (!at.exists || threadIdx.y) return;
    Pack results;
    EACH_LANE(k) results.at[k] = T(best[k]);
    y[at.item] = results;
    found[at.item] = where;
}
"""

AVERAGE = r"""
extern "C" __global__ void __launch_bounds__(256) average_pool(
    Geometry g, const Pack* __restrict__ x, Pack* __restrict__ y, bool exclusive
) {
    const Spot at(g, g.rows.windows, g.columns.windows);
    Real total[LANES] = {};
    Range rows = g.rows.pixels_of(at.row), columns = g.columns.pixels_of(at.column);
    scan_window(g, at, rows, columns, x, [&](bool is_new, int, const Pack& values) {
        EACH_LANE(k) {
            Real value = (Real)values.at[k];
            total[k] += is_new ? value : 0;
        }
    });
    if constexpr (IS_SPLIT) {
        __shared__ Real totals[LANES][256];
        int thread = threadIdx.y * blockDim.x + threadIdx.x;
        for (int half = blockDim.y / 2; half; half /= 2) {
            if (threadIdx.y / half == 1) EACH_LANE(k) totals[k][thread] = total[k];
            __syncthreads();
            if (threadIdx.y < half) EACH_LANE(k) total[k] += totals[k][thread + half * blockDim.x];
        }
    }
    if (!at.exists || threadIdx.y) return;
    Real divisor = rows.divisor(exclusive) * columns.divisor(exclusive);
    Pack results;
    EACH_LANE(k) results.at[k] = T(total[k] / divisor);
    y[at.item] = results;
}
"""

TAKE = r"""
extern "C" __global__ void __launch_bounds__(256) take_pooled(
    Geometry g, const T* __restrict__ x, const Positions* __restrict__ found, Pack* __restrict__ y
) {
    const Spot at(g, g.rows.windows, g.columns.windows);
    if (!at.exists) return;
    Index area = g.rows.length * g.columns.length;
    Positions where = found[at.item];
    Pack results;
    EACH_LANE(k) {
        bool is_inside = where.at[k] >= 0 && where.at[k] < area;
        results.at[k] = is_inside ? x[at.pack_at(g, area, where.at[k]) * LANES + k] : T(0.0f);
    }
    y[at.item] = results;
}
"""

UNPOOL = r"""
extern "C" __global__ void __launch_bounds__(256) max_unpool(
    Geometry g, const Pack* __restrict__ dy, const Positions* __restrict__ found,
    Pack* __restrict__ dx
) {
    const Spot at(g, g.rows.length, g.columns.length);
    if (!at.exists) return;
    Range rows = g.rows.windows_over(at.row), columns = g.columns.windows_over(at.column);
    Index width = g.columns.windows, area = (Index)g.rows.windows * width;
    int here = at.row * (Index)g.columns.length + at.column;
    Real total[LANES] = {};
    for (Index row = rows.start; row < rows.stop; ++row) {
        #pragma unroll 2
        for (Index column = columns.start; column < columns.stop; ++column) {
            Index window = at.pack_at(g, area, row * width + column);
            Positions where = found[window];
            Pack grads = dy[window];
            EACH_LANE(k) {
                Real grad = (Real)grads.at[k];
                total[k] += where.at[k] == here ? grad : 0;
            }
        }
    }
    Pack results;
    EACH_LANE(k) results.at[k] = T(total[k]);
    dx[at.item] = results;
}
"""

SPREAD = r"""
extern "C" __global__ void __launch_bounds__(256) average_unpool(
    Geometry g, const Pack* __restrict__ dy, Pack* __restrict__ dx, bool exclusive
) {
    const Spot at(g, g.rows.length, g.columns.length);
    if (!at.exists) return;
    Range rows = g.rows.windows_over(at.row), columns = g.columns.windows_over(at.column);
    Index width = g.columns.windows, area = (Index)g.rows.windows * width;
    Real total[LANES] = {};
    for (Index row = rows.start; row < rows.stop; ++row) {
        Real height = g.rows.pixels_of(row).divisor(exclusive);
        for (Index column = columns.start; column < columns.stop; ++column) {
            Pack grads = dy[at.pack_at(g, area, row * width + column)];
            Real share = 1 / (height * g.columns.pixels_of(column).divisor(exclusive));
            EACH_LANE(k) total[k] += (Real)grads.at[k] * share;
        }
    }
    Pack results;
    EACH_LANE(k) results.at[k] = T(total[k]);
    dx[at.item] = results;
}
"""

# Those that reduce a window, and those whose results are the images before pooling.
REDUCTIONS, ADJOINTS = (MAXIMUM, AVERAGE), (UNPOOL, SPREAD)
