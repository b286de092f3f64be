"""The one computation behind every attention function and layer."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import same
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.functional.dropouts import probability
from oarlock.ops.attention import (
    attention,
    attention_weights,
    causal_mask,
    mixed_values,
    swap_heads_and_length,
)
from oarlock.ops.comparison import where
from oarlock.ops.dropout import dropout_seed
from oarlock.ops.memory import broadcast, count, full
from oarlock.ops.reduction import reduce_any
from oarlock.ops.shape_rules import broadcast_shapes, require_broadcasts_to, shared_dtype
from oarlock.ops.size_checks import check_early, differ
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import as_dtype, dtype_of


class Attention(NamedTuple):
    """`weights` are those that mixed the values, after dropout, or None unless asked for."""

    values: Tensor
    weights: Tensor | None


@beside_inputs
def attend(
    op: str,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | Tensor | None = None,
    dropout_rate: float = 0.0,
    with_weights: bool = False,
) -> Attention:
    """`softmax(scale * query @ key.T + mask) @ value`, for tensors [batch, heads, length, depth].

    Neighbouring query heads share a key head if there are fewer of those. A bool `mask` says which
    keys a query sees, and a query that it leaves none gives zeros; any other is added to the
    scores. With `causal`, query `i` sees no key after key `i`. Errors name `op`.
    """
    dtype = shared_dtype(op, dtypes.FLOATING, query._data, key._data, value._data)
    (_, heads, queries, depth), keys = query._data.shape, key._data.shape[2]
    _check_sizes(op, query, key, value)
    (batch,) = broadcast_shapes(op, *(x._data.shape[:1] for x in (query, key, value)))
    query, key, value = (
        swap_heads_and_length(_repeated(x, batch, heads)) for x in (query, key, value)
    )
    if scale is None:
        scale = 1.0 if depth == 0 else depth**-0.5
    elif isinstance(scale, Tensor):
        query, scale = query * scale, 1.0

    blind = None
    if mask is not None:
        is_bool = dtype_of(op, mask) == dtypes.BOOL
        scores_shape = batch, heads, queries, keys
        check_early(require_broadcasts_to, op, "a mask", mask._data.shape, scores_shape)
        if is_bool:
            visible = mask & causal_mask(queries, keys) if causal else mask
            blind = ~reduce_any(visible, (visible.ndim - 1,), True) if visible.ndim else ~visible
            # The softmax of nothing would be NaN.
            mask = where(visible | blind, full((), 0, dtype), float("-inf"))
        mask = as_dtype(mask, dtype)

    p = probability("dropout", dropout_rate)
    options = mask, dropout_seed() if p else None, p, scale, bool(causal)
    weights = attention_weights(query, key, *options) if with_weights else None
    values = swap_heads_and_length(
        attention(query, key, value, *options) if weights is None else mixed_values(weights, value)
    )
    if blind is not None:
        values = where(blind, 0, values)
        weights = None if weights is None else where(blind, 0, weights)
    return Attention(values, weights)


def positions(length: int) -> Tensor:
    """The int64 numbers from zero up to `length`."""
    return count(length, 0, 1, dtypes.INT64)


def _check_sizes(op: str, query: Tensor, key: Tensor, value: Tensor) -> None:
    (_, heads, _, depth), (_, key_heads, keys, key_depth) = query._data.shape, key._data.shape
    if differ(op, (key_depth,), (depth,)):
        raise invalid(op, "queries and keys of one depth", f"{depth} and {key_depth}")
    if differ(op, value._data.shape[1:3], (key_heads, keys)):
        needs = f"values for {key_heads} heads of {keys} keys"
        raise failed_assertion(op, needs, "{} heads of {}".format(*value._data.shape[1:3]))
    if key_heads != heads and (key_heads == 0 or heads % key_heads):
        raise failed_assertion(
            op, f"a number of key heads that divides {heads} query heads", key_heads
        )


def _repeated(x: Tensor, batch: int, heads: int) -> Tensor:
    own_batch, own_heads, length, depth = x._data.shape
    if not same((own_batch,), (batch,)):
        x = broadcast(x, (batch, own_heads, length, depth))
    if own_heads == heads:
        return x
    grouped = (batch, own_heads, heads // own_heads, length, depth)
    repeated = broadcast(reshaped(x, (batch, own_heads, 1, length, depth)), grouped)
    return reshaped(repeated, (batch, heads, length, depth))
