"""Attention as functions."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import failed_assertion, invalid, unsupported
from oarlock.nn.attending import Attention, attend, positions
from oarlock.ops.gather import add_at, put_at
from oarlock.ops.memory import full
from oarlock.ops.size_checks import differ
from oarlock.ops.value_checks import check_values
from oarlock.ops.views import transpose
from oarlock.tensor.arguments import as_dtype, shape_of

__all__ = ["scaled_dot_product_attention", "sparse_attention"]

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


@beside_inputs
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention over [batch, heads, length, depth], with each head's visible keys in CSR form.

    The masks, [batch, keys] and [queries, keys], hide more keys where they are zero. The
    computation is dense.
    """
    op = "sparse_attention"
    _require_four_axes(op, "[batch, heads, length, depth]", query, key, value)
    (batch, heads, queries, _), keys = query._data.shape, key._data.shape[2]
    shapes = shape_of(op, sparse_csr_offset), shape_of(op, sparse_csr_columns)
    if differ(op, shapes[0] + shapes[1][:-1], (batch, heads, queries + 1, batch, heads)):
        needs = f"offsets [{batch}, {heads}, {queries + 1}] and columns [{batch}, {heads}, entries]"
        raise invalid(op, needs, f"{list(shapes[0])} and {list(shapes[1])}")
    check_values(sparse_csr_columns, 0, keys - 1, f"{op}'s columns")
    # An entry's row is the number of rows that end by it. Unused entries fall in one spare row.
    ends, entries = as_dtype(sparse_csr_offset[..., 1:], dtypes.INT64), shapes[1][2]
    check_values(ends, 0, entries, f"{op}'s offsets")
    head = [positions(batch).unsqueeze([1, 2]), positions(heads).unsqueeze(1)]
    none, one = full((batch, heads, entries + 1), 0, dtypes.INT64), full((), 1, dtypes.INT64)
    rows = add_at(none, [*head, ends], one).cumsum(2)[..., :-1]
    hidden = full((batch, heads, queries + 1, keys), False, dtypes.BOOL)
    visible = put_at(hidden, [*head, rows, sparse_csr_columns], one > 0)[:, :, :-1]
    if key_padding_mask is not None:
        visible = visible & (key_padding_mask != 0).unsqueeze([1, 2])
    if attn_mask is not None:
        visible = visible & (attn_mask != 0)
    return attend(op, query, key, value, mask=visible).values


def _require_four_axes(op: str, axes: str, *tensors: Tensor) -> None:
    if any(len(shape_of(op, x)) != 4 for x in tensors):
        got = ", ".join(str(list(x.shape)) for x in tensors)
        raise invalid(op, f"a query, key and value shaped {axes}", got)


def attend_by_position(
    op: str, query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> Attention:
    """`attend`, for tensors whose length axis comes before their heads."""
    _require_four_axes(op, "[batch, length, heads, depth]", query, key, value)
    query, key, value = (transpose(x, _SWAP_LENGTH_AND_HEADS) for x in (query, key, value))
    values, weights = attend(op, query, key, value, **options)
    return Attention(transpose(values, _SWAP_LENGTH_AND_HEADS), weights)
