"""Layer normalisation."""

from __future__ import annotations

import math

from oarlock.backends.cuda import rows
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime import memory, session
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import FLOAT64, Array

_THREADS = 256
_THREADS_PER_MULTIPROCESSOR = 512
_LEAST_ROWS_PER_THREAD = 8

_FORWARD = r"""
extern "C" __global__ void layer_norm(
    const T* x, const T* weight, const T* bias, T* out, double* centre, double* scale,
    double epsilon, int64 rows, int64 columns
) {
    Row row(rows, columns);
    x += row.start;
    Wide sum = 0;
    FOR_PACKS(at, row) {
        Pack pack = load(x + at);
        FOR_LANES(lane) sum += (Wide)pack.at[lane];
    }
    // The deviations from the rounded mean give its error, which matters if it dwarfs the spread.
    Wide mean = row_sum(sum) / (Wide)columns, error = 0, squares = 0;
    FOR_PACKS(at, row) {
        Pack pack = load(x + at);
        FOR_LANES(lane) {
            Wide deviation = (Wide)pack.at[lane] - mean;
            error += deviation;
            squares += deviation * deviation;
        }
    }
    error = row_sum(error) / (Wide)columns;
    Wide variance = row_sum(squares) / (Wide)columns - error * error;
    Wide factor = 1 / sqrt((variance < 0 ? (Wide)0 : variance) + (Wide)epsilon);
    if (row.is_first_thread) {
        centre[row.index] = (double)mean + error;
        scale[row.index] = factor;
    }
    FOR_PACKS(at, row) {
        Pack pack = load(x + at);
        Pack gain = weight ? load(weight + at) : pack, shift = bias ? load(bias + at) : pack;
        FOR_LANES(lane) {
            Wide y = ((Wide)pack.at[lane] - mean - error) * factor;
            if (weight) y *= (Wide)gain.at[lane];
            if (bias) y += (Wide)shift.at[lane];
            pack.at[lane] = T(y);
        }
        store(out + row.start + at, pack);
    }
}
"""

_STANDARDISER = r"""
struct Standardiser {
    Wide mean, error, factor;
    __device__ Standardiser(double centre, double scale)
        : mean((Wide)centre), error((Wide)(centre - (Wide)centre)), factor((Wide)scale) {}
    __device__ Wide operator()(T x) const { return ((Wide)x - mean - error) * factor; }
};
"""

_INPUT_GRAD = (
    _STANDARDISER
    + r"""
__device__ inline Vector<Wide, N> weighted(const T* upstream, const T* weight, int64 at) {
    Pack grad = load(upstream + at), gain = weight ? load(weight + at) : grad;
    Vector<Wide, N> out;
    FOR_LANES(lane) out.at[lane] = (Wide)grad.at[lane] * (weight ? (Wide)gain.at[lane] : (Wide)1);
    return out;
}

extern "C" __global__ void layer_norm_input_grad(
    const T* upstream, const T* x, const double* centre, const double* scale, const T* weight,
    T* out, int64 rows, int64 columns
) {
    Row row(rows, columns);
    upstream += row.start;
    x += row.start;
    Standardiser unit(row.exists ? centre[row.index] : 0.0, row.exists ? scale[row.index] : 0.0);
    Wide mean = 0, along = 0;
    FOR_PACKS(at, row) {
        Vector<Wide, N> grad = weighted(upstream, weight, at);
        Pack pack = load(x + at);
        FOR_LANES(lane) {
            mean += grad.at[lane];
            along += grad.at[lane] * unit(pack.at[lane]);
        }
    }
    mean = row_sum(mean) / (Wide)columns;
    along = row_sum(along) / (Wide)columns;
    FOR_PACKS(at, row) {
        Vector<Wide, N> grad = weighted(upstream, weight, at);
        Pack pack = load(x + at);
        FOR_LANES(lane)
            pack.at[lane] = T((grad.at[lane] - mean - unit(pack.at[lane]) * along) * unit.factor);
        store(out + row.start + at, pack);
    }
}
"""
)

# A thread sums one pack of columns over every `parts`-th row. The sums are [columns, parts].
_VECTOR_GRADS = (
    _STANDARDISER
    + r"""
extern "C" __global__ void layer_norm_vector_grads(
    const T* upstream, const T* x, const double* centre, const double* scale,
    Wide* weight_sums, Wide* bias_sums, int64 parts, int64 rows, int64 columns
) {
    int64 first = ((int64)blockIdx.x * blockDim.x + threadIdx.x) * N;
    int64 part = first / columns, column = first % columns;
    if (part >= parts) return;
    Wide of_weight[N] = {}, of_bias[N] = {};
    _Pragma("unroll 4") for (int64 row = part; row < rows; row += parts) {
        Standardiser unit(centre[row], scale[row]);
        int64 at = row * columns + column;
        Pack grad = load(upstream + at), pack = load(x + at);
        FOR_LANES(lane) {
            of_weight[lane] += (Wide)grad.at[lane] * unit(pack.at[lane]);
            of_bias[lane] += (Wide)grad.at[lane];
        }
    }
    FOR_LANES(lane) {
        weight_sums[(column + lane) * parts + part] = of_weight[lane];
        bias_sums[(column + lane) * parts + part] = of_bias[lane];
    }
}
"""
)


def _matrix_shape(x: Array, axis: int) -> tuple[int, int]:
    return math.prod(x.shape[:axis]), math.prod(x.shape[axis:])


def _dense(vector: Array | None) -> Array | None:
    return None if vector is None else dense(vector)


@kernel_for("layer_norm")
def layer_norm(
    x: Array, weight: Array | None, bias: Array | None, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    shape = _matrix_shape(x, axis)
    out = memory.empty(x.shape, x.dtype)
    centre, scale = (memory.empty((shape[0], 1), FLOAT64) for _ in range(2))
    inputs = dense(x), _dense(weight), _dense(bias)
    rows.launch(_FORWARD, x.dtype, shape, *inputs, out, centre, scale, epsilon)
    return out, centre, scale


@kernel_for("layer_norm_grad")
def layer_norm_grad(
    upstream: Array, x: Array, weight: Array | None, centre: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    count, columns = shape = _matrix_shape(x, axis)
    statistics = (dense(each.astype(FLOAT64, copy=False)) for each in (centre, scale))
    inputs = dense(upstream), dense(x), *statistics
    x_grad = memory.empty(x.shape, x.dtype)
    rows.launch(_INPUT_GRAD, x.dtype, shape, *inputs, _dense(weight), x_grad)

    pack = rows.pack_size(columns, x.dtype)
    room = session.multiprocessors() * _THREADS_PER_MULTIPROCESSOR * pack // max(columns, 1)
    parts = max(min(room, count // _LEAST_ROWS_PER_THREAD), 1)
    sums = [memory.empty((columns, parts), computed_as(x.dtype)) for _ in range(2)]
    blocks = -(-parts * columns // (pack * _THREADS))
    rows.kernel(_VECTOR_GRADS, x.dtype, pack)(blocks, _THREADS, *inputs, *sums, parts, *shape)
    return x_grad, rows.sums(sums[0], x.dtype), rows.sums(sums[1], x.dtype)
