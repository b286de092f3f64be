"""The sweeps that sum over rows. Each block leaves float64 sums, which a later step adds in order.

They go from the last row to the first. The kernel before them ended at the last row, and the one
after them starts at the first, so each finds its first rows in the L2 cache.
"""

from __future__ import annotations

from oarlock.backends.cuda.channels import sweep
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.foundation.dtypes import FLOAT64, Array

# `raw` is a row of float32 sums and a row of sums of squares. Their variance loses the digits that
# the mean's square has in common with the mean square: here six bits at most.
TRUSTS_RAW_SUMS = r"""
__device__ bool trusts(const float* raw, int channels, int channel, int64 rows) {
    float share = 1.0f / (float)rows;
    float mean = raw[channel] * share, square = raw[channels + channel] * share;
    return mean * mean <= square * (63.0f / 64) && square < 1e30f;
}
"""

_STORE_SUMS = r"""
// `sums` holds two for each of a thread's channels. The result is [samples, blocks, 2, channels].
__device__ void store_sums(const Place& at, const double (&sums)[16], double* partials) {
    __shared__ double tile[16][256 + 8];
    int width = blockDim.x, height = blockDim.y, thread = threadIdx.y * width + threadIdx.x;
    EACH(i, 16) tile[i][thread] = sums[i];
    __syncthreads();
    partials += (at.sample * gridDim.y + blockIdx.y) * 2 * at.channels + at.channel;
    for (int i = threadIdx.y; i < 16; i += height) {
        if (at.channel + i % 8 >= at.channels) continue;
        double total = 0;
        #pragma unroll 8
        for (int y = 0; y < height; ++y) total += tile[i][y * width + threadIdx.x];
        partials[(int64)(i / 8) * at.channels + i % 8] = total;
    }
}
"""

_DEVIATIONS = (
    TRUSTS_RAW_SUMS
    + _STORE_SUMS
    + r"""
extern "C" __global__ void __launch_bounds__(256, RESIDENT) sum_deviations(
    Plan plan,
    const T* __restrict__ x, const float* __restrict__ raw, double* __restrict__ partials
) {
    constexpr int DEPTH = depth(1);
    const Place at(plan);
    bool has_work = at.turns > 0;
    if (raw && has_work) {
        has_work = false;
        EACH(k, 8) if (at.has(k)) has_work |= !trusts(raw, at.channels, at.channel + k, plan.rows);
    }
    double sums[16] = {};
    if (has_work) {
        // Each thread measures from a value of its own, so that a large mean costs no digits.
        Vector<T, 8> origin = at.load_row(x, plan.rows, 0);
        Row pivot = at.load(x, at.turns - 1);
        Real total[8] = {}, squares[8] = {};
        Row values[DEPTH];
        auto fetch = [&](int i, int turn) {
            values[i] = at.load(x, at.turns - 1 - at.within(turn + i));
        };
        EACH(i, DEPTH) fetch(i, 0);
        #pragma unroll 1
        for (int turn = 0; turn < at.turns; turn += DEPTH) {
            EACH(i, DEPTH) {
                bool is_inside = turn + i < at.turns;
                EACH(k, 8) {
                    Real deviation = values[i][k] - pivot[k];
                    deviation = is_inside ? deviation : 0;
                    total[k] += deviation;
                    squares[k] = FMA(deviation, deviation, squares[k]);
                }
            }
            // At the top of the loop, the compiler would spread the loads among their uses.
            if (turn + DEPTH < at.turns) EACH(i, DEPTH) fetch(i, turn + DEPTH);
        }
        // Moved to the channel's first value, the threads' sums can be added up.
        EACH(k, 8) {
            double offset = (double)pivot[k] - (double)(Real)origin.at[k];
            sums[k] = total[k] + at.turns * offset;
            sums[8 + k] = squares[k] + offset * (total[k] + sums[k]);
        }
    }
    store_sums(at, sums, partials);
}
"""
)

_GRADIENTS = (
    _STORE_SUMS
    + r"""
extern "C" __global__ void __launch_bounds__(256, RESIDENT) sum_gradients(
    Plan plan,
    const T* __restrict__ dy, const T* __restrict__ x,
    const T* __restrict__ addend, T* __restrict__ masked, const uint8* __restrict__ mask,
    const double* __restrict__ centers, uint32 group_width, double* __restrict__ partials
) {
    constexpr int DEPTH = depth(2 + ADDS);
    const Place at(plan);
    double sums[16] = {};
    if (at.turns > 0) {
        centers += at.sample * (at.channels / group_width);
        Real pivot[8], total[8] = {}, products[8] = {};
        EACH(k, 8) pivot[k] = at.has(k) ? (Real)centers[(at.channel + k) / group_width] : 0;
        Row grads[DEPTH], addends[DEPTH], values[DEPTH];
        uint32 bits[DEPTH];
        auto fetch = [&](int i, int turn) {
            uint32 from = at.turns - 1 - at.within(turn + i);
            grads[i] = at.load(dy, from);
            if (ADDS) addends[i] = at.load(addend, from);
            values[i] = at.load(x, from);
            bits[i] = mask ? mask[at.mask_byte(from)] : 255;
        };
        EACH(i, DEPTH) fetch(i, 0);
        #pragma unroll 1
        for (int turn = 0; turn < at.turns; turn += DEPTH) {
            EACH(i, DEPTH) {
                uint32 kept = turn + i < at.turns ? bits[i] : 0;
                Vector<T, 8> joined;
                EACH(k, 8) {
                    Real grad = grads[i][k];
                    if (ADDS) grad += addends[i][k];
                    grad = kept >> k & 1 ? grad : 0;
                    joined.at[k] = T(grad);
                    if (ADDS) grad = (Real)joined.at[k];
                    total[k] += grad;
                    products[k] = FMA(grad, values[i][k] - pivot[k], products[k]);
                }
                if (ADDS && turn + i < at.turns) at.store(masked, at.turns - 1 - turn - i, joined);
            }
            if (turn + DEPTH < at.turns) EACH(i, DEPTH) fetch(i, turn + DEPTH);
        }
        EACH(k, 8) {
            sums[k] = total[k];
            sums[8 + k] = products[k];
        }
    }
    store_sums(at, sums, partials);
}
"""
)


def deviations(x: Array, raw: Array | None = None) -> Array:
    """Partial sums of each channel's distance from its first value, and of the squares.

    Channels whose `raw` sums can be trusted need not be read, and their results mean nothing.
    """
    plan = sweep.for_sum(x)
    partials = empty((x.shape[0], plan.grid[1], 2, plan.channels), FLOAT64)
    plan.run(_DEVIATIONS, [x], raw, partials)
    return partials


def gradients(
    dy: Array,
    mask: Array | None,
    x: Array,
    centers: Array,
    group_width: int = 1,
    addend: Array | None = None,
    masked: Array | None = None,
) -> Array:
    """Partial sums of `dy`, and of `dy * (x - center)` with the centre rounded to `Real`.

    `group_width` neighbouring channels of a sample share a centre. An `addend` is first added to
    `dy`, and the masked result is written to `masked`.
    """
    plan = sweep.for_sum(x)
    partials = empty((x.shape[0], plan.grid[1], 2, plan.channels), FLOAT64)
    images, constants = [dy, x, addend, masked], f"constexpr bool ADDS = {addend is not None:d};\n"
    plan.run(_GRADIENTS, images, mask, centers, group_width, partials, constants=constants)
    return partials
