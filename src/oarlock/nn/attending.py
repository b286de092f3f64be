"""The one computation behind every attention function and layer."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.functional.dropouts import dropout
from oarlock.ops.comparison import where
from oarlock.ops.matmul import matmul
from oarlock.ops.memory import broadcast, count, full
from oarlock.ops.reduction import reduce_any
from oarlock.ops.shape_rules import require_broadcasts_to, shared_dtype
from oarlock.ops.size_checks import check_early, differ
from oarlock.ops.softmax import softmax
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import as_dtype, dtype_of


class Attention(NamedTuple):
    """`weights` are those that mixed the values, after dropout, or None unless asked for."""

    values: Tensor
    weights: Tensor | None


def attend(
    op: str,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    mask: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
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
    if scale is None:
        scale = 1.0 if depth == 0 else depth**-0.5
    scores = matmul(query * scale, _with_heads(key, heads), False, True)

    visible = blind = None
    if causal:
        visible = positions(keys) <= reshaped(positions(queries), (queries, 1))
    if mask is not None:
        is_bool = dtype_of(op, mask) == dtypes.BOOL
        check_early(require_broadcasts_to, op, "a mask", mask._data.shape, scores._data.shape)
        if is_bool:
            visible = mask if visible is None else mask & visible
            blind = ~reduce_any(visible, (visible.ndim - 1,), True) if visible.ndim else ~visible
            visible = visible | blind  # The softmax of nothing would be NaN.
        else:
            scores = scores + as_dtype(mask, scores._data.dtype)
    if visible is not None:
        scores = scores + where(visible, full((), 0, dtype), float("-inf"))

    weights = dropout(softmax(scores, 3), dropout_rate)
    values = matmul(weights, _with_heads(value, heads), False, False)
    if blind is not None:
        values = where(blind, 0, values)
        weights = where(blind, 0, weights) if with_weights else weights
    return Attention(values, weights if with_weights else None)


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


def _with_heads(x: Tensor, heads: int) -> Tensor:
    batch, own_heads, length, depth = x._data.shape
    if own_heads == heads:
        return x
    grouped = (batch, own_heads, heads // own_heads, length, depth)
    repeated = broadcast(reshaped(x, (batch, own_heads, 1, length, depth)), grouped)
    return reshaped(repeated, (batch, heads, length, depth))
