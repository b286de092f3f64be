"""Softmax and its logarithm."""

from __future__ import annotations

from oarlock.backends.cuda import rows
from oarlock.backends.cuda.runtime import memory
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import Array

_FORWARD = r"""
extern "C" __global__ void softmax(const T* x, T* out, bool is_log, int64 rows, int64 columns) {
    Row row(rows, columns);
    x += row.start;
    Exponentials sums;
    FOR_PACKS(at, row) sums.add(load(x + at));
    sums.merge();
    Wide finish = is_log ? logarithm(sums.total) : 1 / sums.total;
    FOR_PACKS(at, row) {
        Pack pack = load(x + at);
        FOR_LANES(lane) {
            Wide below = (Wide)pack.at[lane] - sums.peak;
            pack.at[lane] = T(is_log ? below - finish : exponential(below) * finish);
        }
        store(out + row.start + at, pack);
    }
}
"""

_BACKWARD = r"""
extern "C" __global__ void softmax_grad(
    const T* upstream, const T* result, T* out, bool is_log, int64 rows, int64 columns
) {
    Row row(rows, columns);
    upstream += row.start;
    result += row.start;
    Wide sum = 0;
    FOR_PACKS(at, row) {
        Pack grad = load(upstream + at), y = load(result + at);
        FOR_LANES(lane) sum += (Wide)grad.at[lane] * (is_log ? (Wide)1 : (Wide)y.at[lane]);
    }
    sum = row_sum(sum);
    FOR_PACKS(at, row) {
        Pack grad = load(upstream + at), y = load(result + at);
        FOR_LANES(lane) {
            Wide given = grad.at[lane], own = y.at[lane];
            grad.at[lane] = T(is_log ? given - exponential(own) * sum : (given - sum) * own);
        }
        store(out + row.start + at, grad);
    }
}
"""


def _along(source: str, axis: int, is_log: bool, *inputs: Array) -> Array:
    matrices = [rows.to_rows(x, axis) for x in inputs]
    out = memory.empty(matrices[0].shape, matrices[0].dtype)
    if out.size:
        rows.launch(source, out.dtype, out.shape, *matrices, out, is_log)
    return rows.from_rows(out, axis)


@kernel_for("softmax")
def softmax(x: Array, axis: int) -> Array:
    return _along(_FORWARD, axis, False, x)


@kernel_for("log_softmax")
def log_softmax(x: Array, axis: int) -> Array:
    return _along(_FORWARD, axis, True, x)


@kernel_for("softmax_grad")
def softmax_grad(upstream: Array, result: Array, axis: int) -> Array:
    return _along(_BACKWARD, axis, False, upstream, result)


@kernel_for("log_softmax_grad")
def log_softmax_grad(upstream: Array, result: Array, axis: int) -> Array:
    return _along(_BACKWARD, axis, True, upstream, result)
