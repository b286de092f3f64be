"""Attention over tensors shaped [batch, length, heads, depth]."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid, unsupported
from oarlock.nn.attending import Attention, attend
from oarlock.ops.views import transpose
from oarlock.tensor.arguments import shape_of

__all__ = ["scaled_dot_product_attention"]

_SWAP_LENGTH_AND_HEADS = (0, 2, 1, 3)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """`softmax(scale * query @ key.T + attn_mask) @ value` for each head.

    The tensors are [batch, length, heads, depth], and the batch axis may be left out. `attn_mask`
    broadcasts to [batch, heads, queries, keys]; a bool one is true where a query sees a key.
    `scale` defaults to `depth ** -0.5`. `enable_gqa` lets query heads share key heads.
    """
    op = "scaled_dot_product_attention"
    if backend is not None:
        raise unsupported(op, f"backend={backend!r}")
    is_batched = any(len(shape_of(op, x)) != 3 for x in (query, key, value))
    if not is_batched:
        query, key, value = query.unsqueeze(0), key.unsqueeze(0), value.unsqueeze(0)
    if not enable_gqa and query._data.shape[2:3] != key._data.shape[2:3]:
        got = f"shapes {list(query.shape)} and {list(key.shape)}"
        raise failed_assertion(op, "as many key heads as query heads, or enable_gqa", got)
    rate = dropout_p if training else 0.0
    values, _ = attend_by_position(
        op, query, key, value, mask=attn_mask, causal=is_causal, scale=scale, dropout_rate=rate
    )
    return values if is_batched else values.squeeze(0)


def attend_by_position(
    op: str, query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> Attention:
    """`attend`, for tensors whose length axis comes before their heads."""
    tensors = query, key, value
    if any(len(shape_of(op, x)) != 4 for x in tensors):
        got = ", ".join(str(list(x.shape)) for x in tensors)
        raise invalid(op, "a query, key and value shaped [batch, length, heads, depth]", got)
    query, key, value = (transpose(x, _SWAP_LENGTH_AND_HEADS) for x in tensors)
    values, weights = attend(op, query, key, value, **options)
    return Attention(transpose(values, _SWAP_LENGTH_AND_HEADS), weights)
