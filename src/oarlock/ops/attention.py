"""Scaled dot-product attention, on tensors [batch, length, heads, depth]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu import attention as kernels
from oarlock.backends.shared.dropout import upscaling
from oarlock.core.declare import composite, primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.dropout import check_seed, drop
from oarlock.ops.matmul import matmul
from oarlock.ops.memory import count
from oarlock.ops.shape_rules import require_broadcasts_to, require_shape, shared_dtype
from oarlock.ops.softmax import softmax
from oarlock.ops.views import reshaped, transpose


def swap_heads_and_length(x: Tensor) -> Tensor:
    return transpose(x, (0, 2, 1, 3))


def causal_mask(queries: int, keys: int) -> Tensor:
    """[queries, keys], true unless the key comes after the query."""
    rows, columns = (count(length, 0, 1, dtypes.INT64) for length in (queries, keys))
    return columns <= reshaped(rows, (queries, 1))


def attention_weights(
    query: Tensor,
    key: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    p: float,
    scale: float,
    causal: bool,
) -> Tensor:
    """The weights that `attention` gives the values, as [batch, heads, queries, keys]."""
    query, key = swap_heads_and_length(query), swap_heads_and_length(key)
    scores = matmul(query * scale, key, False, True)
    if mask is not None:
        scores = scores + mask
    if causal:
        scores = where(causal_mask(*scores._data.shape[2:]), scores, float("-inf"))
    weights = softmax(scores, 3)
    return weights if seed is None else drop(weights, seed, p, upscaling(p))


def mixed_values(weights: Tensor, value: Tensor) -> Tensor:
    return swap_heads_and_length(matmul(weights, swap_heads_and_length(value), False, False))


def _infer_attention(
    query: Typed,
    key: Typed,
    value: Typed,
    mask: Typed | None,
    seed: Typed | None,
    p: float,
    *others: Any,
) -> TensorType:
    op = "attention"
    if not query.ndim == key.ndim == value.ndim == 4:
        got = f"{query.ndim}, {key.ndim} and {value.ndim} dimensions"
        raise invalid(op, "tensors shaped [batch, length, heads, depth]", got)
    (batch, queries, heads, depth), (_, keys, _, value_depth) = query.shape, value.shape
    require_shape(op, "keys", key, (batch, keys, heads, depth))
    require_shape(op, "values", value, (batch, keys, heads, value_depth))
    if mask is not None:
        require_broadcasts_to(op, "a mask", mask.shape, (batch, heads, queries, keys))
    if seed is not None:
        check_seed(op, seed, p)
    dtype = shared_dtype(op, dtypes.FLOATING, query, key, value, mask)
    return TensorType((batch, queries, heads, value_depth), dtype)


def _flops(query: Typed, value: Typed) -> int:
    batch, queries, heads, depth = query.shape
    return 2 * batch * heads * queries * value.shape[1] * (depth + value.shape[3])


def _attention_rule(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    p: float,
    scale: float,
    causal: bool,
    wanted: Sequence[bool],
) -> tuple[Tensor, ...]:
    return attention_grad(grad, query, key, value, mask, seed, p, scale, causal, wanted[3])


@composite(
    infer=_infer_attention,
    kernel=kernels.attention,
    grads={("query", "key", "value", "mask"): _attention_rule, "seed": None},
    autocast=Autocast.LOW,
    flops=_flops,
)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    p: float,
    scale: float,
    causal: bool,
) -> Tensor:
    """`softmax(scale * query @ key.T + mask) @ value` for each head.

    With a `seed`, the weights are dropped out with probability `p`.
    """
    return mixed_values(attention_weights(query, key, mask, seed, p, scale, causal), value)


def _infer_attention_grad(
    upstream: Typed, query: Typed, key: Typed, value: Typed, *options: Any
) -> tuple[TensorType | None, ...]:
    (batch, queries, heads, _), dtype = result = _infer_attention(query, key, value, *options)
    require_shape("attention_grad", "a gradient", upstream, result.shape)
    shared_dtype("attention_grad", dtypes.FLOATING, upstream, query)
    scores = TensorType((batch, heads, queries, key.shape[1]), dtype) if options[-1] else None
    return *(TensorType(x.shape, dtype) for x in (query, key, value)), scores


@primitive(
    infer=_infer_attention_grad,
    kernel=kernels.attention_grad,
    grads=None,
    outputs=("query_grad", "key_grad", "value_grad", "scores_grad"),
    flops=lambda query, value: 2 * _flops(query, value),
)
def attention_grad(
    upstream: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    p: float,
    scale: float,
    causal: bool,
    of_scores: bool,
) -> tuple[Tensor, ...]:
    """The first derivatives of `attention`. That of the scores serves a mask that is learnt."""
