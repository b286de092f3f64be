"""Attention on [batch, length, heads, depth]: fused by cuDNN, or else products and a row kernel.

cuDNN's dropout has a generator of its own, so it could not drop the weights that the op promises.
"""

from __future__ import annotations

from typing import Any

import cupy

from oarlock.backends.cuda import rows
from oarlock.backends.cuda.cudnn import attention as fused
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.products import product
from oarlock.backends.cuda.runtime import memory
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.dropout import DRAW_BITS, ROUNDS, least_kept, upscaling
from oarlock.foundation.dtypes import Array

_ROUNDS = "".join(
    f"x ^= (uint32)seed[{word}]; x ^= x >> {shift}; x *= {multiplier}u;\n"
    for word, (shift, multiplier) in enumerate(ROUNDS)
)

_WEIGHTS = (
    f"""
__device__ inline uint32 draw(const int64* seed, uint32 x) {{
    {_ROUNDS}
    return x >> {32 - DRAW_BITS};
}}
"""
    + r"""
// Gives the weights after dropout and, from their gradient, that of the scores.
extern "C" __global__ void attention_weights(
    const Wide* scores, const Wide* weights_grad, T* weights, T* scores_grad,
    const T* mask, int64 mask_batch, int64 mask_head, int64 mask_query, int64 mask_key,
    const int64* seed, uint32 least_kept, double upscaling, bool causal,
    int64 heads, int64 queries, int64 rows, int64 keys
) {
    Row row(rows, keys);
    int64 query = row.index % queries, matrix = row.index / queries;
    int64 mask_row = matrix / heads * mask_batch + matrix % heads * mask_head + query * mask_query;
    auto scores_at = [&](int64 at) {
        Vector<Wide, N> pack = load(scores + row.start + at);
        FOR_LANES(lane) {
            if (mask) pack.at[lane] += (Wide)mask[mask_row + (at + lane) * mask_key];
            if (causal && at + lane > query) pack.at[lane] = minus_infinity();
        }
        return pack;
    };
    auto dropped = [&](Wide x, int64 at) {
        if (!seed) return x;
        return draw(seed, (uint32)(row.start + at)) >= least_kept ? x * (Wide)upscaling : (Wide)0;
    };

    Exponentials sums;
    FOR_PACKS(at, row) sums.add(scores_at(at));
    sums.merge();
    Wide inverse = 1 / sums.total, along = 0;
    FOR_PACKS(at, row) {
        Vector<Wide, N> pack = scores_at(at);
        Vector<Wide, N> grad = weights_grad ? load(weights_grad + row.start + at) : pack;
        Pack out;
        FOR_LANES(lane) {
            Wide weight = dropped(exponential(pack.at[lane] - sums.peak) * inverse, at + lane);
            out.at[lane] = T(weight);
            along += weight * grad.at[lane];
        }
        store(weights + row.start + at, out);
    }
    if (!weights_grad) return;

    along = row_sum(along);
    FOR_PACKS(at, row) {
        Vector<Wide, N> pack = scores_at(at), grad = load(weights_grad + row.start + at);
        Pack out;
        FOR_LANES(lane) {
            Wide weight = exponential(pack.at[lane] - sums.peak) * inverse;
            out.at[lane] = T(weight * (dropped(grad.at[lane], at + lane) - along));
        }
        store(scores_grad + row.start + at, out);
    }
}
"""
)


def _heads_first(x: Array) -> Array:
    return dense(x.swapaxes(1, 2))


def _transposed(x: Array) -> Array:
    return x.swapaxes(2, 3)


def _weights(
    query: Array,
    key: Array,
    weights_grad: Array | None,
    mask: Array | None,
    seed: Array | None,
    p: float,
    scale: float,
    causal: bool,
) -> tuple[Array, Any]:
    """The weights after dropout and, if their gradient is given, that of the scores."""
    # A score may be beyond a half's range.
    scores = product(query, _transposed(key), scale=scale, dtype=computed_as(query.dtype))
    weights = memory.empty(scores.shape, query.dtype)
    scores_grad = None if weights_grad is None else memory.empty(scores.shape, query.dtype)
    if not scores.size:
        return weights, scores_grad
    steps = [0] * 4
    if mask is not None:
        steps = [each // mask.itemsize for each in cupy.broadcast_to(mask, scores.shape).strides]
    dropout = (None, 0, 1) if seed is None else (dense(seed), least_kept(p), upscaling(p))
    arrays = scores, weights_grad, weights, scores_grad, mask
    options = *steps, *dropout, causal, *scores.shape[1:3]
    rows.launch(_WEIGHTS, query.dtype, scores.shape, *arrays, *options)
    return weights, scores_grad


@kernel_for("attention")
def attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    seed: Array | None,
    p: float,
    scale: float,
    causal: bool,
) -> Array:
    may_fuse = seed is None and fused.may_serve(query, value, mask)
    if may_fuse and (out := fused.forward(query, key, value, mask, scale, causal)) is not None:
        return out
    query, key, value = map(_heads_first, (query, key, value))
    weights, _ = _weights(query, key, None, mask, seed, p, scale, causal)
    return product(weights, value).swapaxes(1, 2)


@kernel_for("attention_grad")
def attention_grad(
    upstream: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    seed: Array | None,
    p: float,
    scale: float,
    causal: bool,
    of_scores: bool,
) -> tuple[Array | None, ...]:
    may_fuse = seed is None and not of_scores and fused.may_serve(query, value, mask)
    if may_fuse and (grads := fused.backward(upstream, query, key, value, mask, scale, causal)):
        return *grads, None
    upstream, query, key, value = map(_heads_first, (upstream, query, key, value))
    weights_grad = product(upstream, _transposed(value), dtype=computed_as(query.dtype))
    weights, scores_grad = _weights(query, key, weights_grad, mask, seed, p, scale, causal)
    return (
        product(scores_grad, key, scale=scale).swapaxes(1, 2),
        product(_transposed(scores_grad), query, scale=scale).swapaxes(1, 2),
        product(_transposed(weights), upstream).swapaxes(1, 2),
        scores_grad if of_scores else None,
    )
