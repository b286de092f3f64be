"""cuDNN's fused attention, on dense halves [batch, length, heads, depth]."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.cudnn import engines, plans
from oarlock.backends.cuda.cudnn.operands import Operand, packed
from oarlock.backends.cuda.dense import ALIGNMENT, dense
from oarlock.backends.cuda.elementwise import map_kernel
from oarlock.backends.cuda.runtime import memory
from oarlock.backends.cuda.runtime.walk import replaced
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BFLOAT16, FLOAT32, HALF, Array

# cuDNN may take seconds to compile for a new shape. Few scores never repay that, nor do lengths
# that keep changing, unless the scores would strain the memory.
LEAST_SCORES = 2**18
MOST_SHAPES = 32
_ALWAYS_FUSED_SCORES = 2**28
# The gradient recovers each weight from a float32 logarithm of its row's total, which has too few
# digits if the mask lowers the whole row by more than this. No float16 does.
_LEAST_BIAS = -(2.0**16)
# With a mask and keys that end halfway through a tile, the gradient on an H100 counts the rest as
# scores of zero, and gives NaN for a query whose own are far lower.
_TILE_OF_KEYS = 128

_floored = map_kernel(lambda x: np.where(np.isinf(x), x, np.maximum(x, _LEAST_BIAS)))

_shapes: set[tuple[Shape, Shape]] = set()


def may_serve(query: Array, value: Array, mask: Array | None) -> bool:
    """Whether to ask for an engine. The answer for some shapes never changes."""
    if query.dtype not in HALF or not (query.size and value.size):
        return False
    (batch, queries, heads, depth), (_, keys, _, value_depth) = query.shape, value.shape
    row_lengths = depth, value_depth, 0 if mask is None else keys
    if any(each * query.itemsize % ALIGNMENT for each in row_lengths):
        return False
    # A single query is a step of decoding, whose keys grow at every call.
    if min(queries, keys) == 1 or (scores := batch * heads * queries * keys) < LEAST_SCORES:
        return False
    if len(_shapes) < MOST_SHAPES:
        _shapes.add((query.shape, value.shape))
    return (query.shape, value.shape) in _shapes or scores >= _ALWAYS_FUSED_SCORES


def _forward(
    graph: Any,
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    scale: float,
    causal: bool,
    trains: bool,
) -> list[Any]:
    out, statistics = graph.sdpa(
        q=query,
        k=key,
        v=value,
        bias=mask,
        attn_scale=scale,
        use_causal_mask=causal,
        generate_stats=trains,
    )
    return [out, statistics] if trains else [out]


def _backward(graph: Any, *arguments: Any) -> list[Any]:
    query, key, value, mask, out, upstream, statistics, scale, causal = arguments
    grads = graph.sdpa_backward(
        q=query,
        k=key,
        v=value,
        o=out,
        dO=upstream,
        stats=statistics,
        bias=mask,
        attn_scale=scale,
        use_causal_mask=causal,
        use_deterministic_algorithm=engines.policy().is_deterministic,
    )
    return list(grads)


def _heads_first(x: Array) -> Operand:
    return packed(x, (0, 2, 1, 3))


def _inputs(query: Array, key: Array, value: Array, mask: Array | None) -> list[Operand | None]:
    bias = None
    if mask is not None:
        mask = _floored(mask) if mask.dtype == BFLOAT16 else mask
        # cuDNN broadcasts only over the batch and the heads.
        shape = (*(1, 1, 1, 1, *mask.shape)[-4:-2], query.shape[1], key.shape[1])
        bias = packed(dense(cupy.broadcast_to(mask, shape)))
    return [*(_heads_first(dense(x)) for x in (query, key, value)), bias]


def _empty_result(query: Array, value: Array) -> Operand:
    return _heads_first(memory.empty((*query.shape[:3], value.shape[3]), query.dtype))


def _extended(x: Array, axis: int, length: int, filling: float) -> Array:
    out = copies.full(replaced(x.shape, axis, length), np.array(filling, x.dtype))
    copies.copy_into(out[(slice(None),) * axis + (slice(x.shape[axis]),)], x)
    return out


def forward(
    query: Array, key: Array, value: Array, mask: Array | None, scale: float, causal: bool
) -> Array | None:
    out = _empty_result(query, value)
    ran = plans.run(
        _forward, _inputs(query, key, value, mask), [out], float(scale), bool(causal), False
    )
    return out.array if ran else None


def backward(
    upstream: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    scale: float,
    causal: bool,
) -> list[Array] | None:
    """The op keeps neither its result nor the softmax's statistics, so they are computed again."""
    keys = key.shape[1]
    if mask is not None and keys % _TILE_OF_KEYS == _TILE_OF_KEYS // 2:
        length = keys + _TILE_OF_KEYS // 2
        key, value = (_extended(x, 1, length, 0) for x in (key, value))
        mask = cupy.broadcast_to(mask, (*mask.shape[:-1], keys))
        mask = _extended(mask, mask.ndim - 1, length, -np.inf)
    inputs, out = _inputs(query, key, value, mask), _empty_result(query, value)
    statistics = packed(memory.empty((*out.shape[:3], 1), FLOAT32))
    if not plans.run(_forward, inputs, [out, statistics], float(scale), bool(causal), True):
        return None
    grads = [memory.empty(x.shape, x.dtype) for x in (query, key, value)]
    inputs += [out, _heads_first(dense(upstream)), statistics]
    ran = plans.run(
        _backward, inputs, [_heads_first(each) for each in grads], float(scale), bool(causal)
    )
    return [grads[0], grads[1][:, :keys], grads[2][:, :keys]] if ran else None
