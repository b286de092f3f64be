"""Attention, as the ops call it. Queries, keys and values are [batch, length, heads, depth]."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import row_major_copy
from oarlock.backends.cpu.dropout import drop
from oarlock.backends.cpu.matmul import LEAST_NATIVE_WORK, matmul
from oarlock.backends.cpu.native import attention as native
from oarlock.backends.cpu.softmax import softmax, softmax_grad
from oarlock.backends.shared.dropout import upscaling
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import BOOL, FLOAT32, Array


def _is_native(query: Array, value: Array) -> bool:
    work = query.size * value.shape[1]
    return query.dtype == FLOAT32 and work >= LEAST_NATIVE_WORK // 8 and value.size > 0


def _with_dense_rows(x: Array) -> Array:
    return x if x.strides[-1] == x.itemsize and x.flags.aligned else row_major_copy(x)


def _options(
    query: Array, key: Array, mask: Array | None, seed: Array | None, p: float, *others: Any
) -> native.Options:
    if mask is not None:
        (batch, queries, heads, _), keys = query.shape, key.shape[1]
        mask = _with_dense_rows(np.broadcast_to(mask, (*mask.shape[:-1], keys)))
        mask = np.broadcast_to(mask, (batch, heads, queries, keys))
    return native.Options(mask, seed, p, upscaling(p), *others)


def _weights(query: Array, key: Array, mask: Array | None, scale: float, causal: bool) -> Array:
    scores = matmul(query * float(scale), key, False, True)
    if mask is not None:
        scores += mask
    if causal:
        scores = np.where(np.tri(scores.shape[2], scores.shape[3], dtype=BOOL), scores, -np.inf)
    return softmax(scores, 3)


def _dropped(weights: Array, seed: Array | None, p: float) -> Array:
    return weights if seed is None else drop(weights, seed, p, upscaling(p))


@widening_halves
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
    if _is_native(query, value):
        options = _options(query, key, mask, seed, p, scale, causal)
        query, key, value = map(_with_dense_rows, (query, key, value))
        return native.attention(query, key, value, options)
    query, key, value = (x.swapaxes(1, 2) for x in (query, key, value))
    weights = _dropped(_weights(query, key, mask, scale, causal), seed, p)
    return matmul(weights, value, False, False).swapaxes(1, 2)


@widening_halves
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
) -> tuple[Array, Array, Array, Array | None]:
    if _is_native(query, value):
        options = _options(query, key, mask, seed, p, scale, causal)
        upstream, query, key, value = map(_with_dense_rows, (upstream, query, key, value))
        return native.attention_grad(upstream, query, key, value, options, of_scores)
    upstream, query, key, value = (x.swapaxes(1, 2) for x in (upstream, query, key, value))
    weights = _weights(query, key, mask, scale, causal)
    on_scores = softmax_grad(_dropped(matmul(upstream, value, False, True), seed, p), weights, 3)
    on_products = on_scores * float(scale)
    return (
        matmul(on_products, key, False, False).swapaxes(1, 2),
        matmul(on_products, query, True, False).swapaxes(1, 2),
        matmul(_dropped(weights, seed, p), upstream, True, False).swapaxes(1, 2),
        on_scores if of_scores else None,
    )
