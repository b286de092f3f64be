"""FlashAttention's interfaces. Each builds a dense mask and computes ordinary attention.

Tensors are [batch, length, heads, depth]. The "varlen" forms have no batch axis: their sequences
lie end to end, and `cu_seqlens` holds where each starts, and then where the last ends.
"""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import same
from oarlock.foundation.errors import invalid, unsupported
from oarlock.nn.attending import positions
from oarlock.nn.functional.attention import attend_by_position, scaled_dot_product_attention
from oarlock.nn.packing import Packed, attend_packed
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import as_dtype, shape_of

__all__ = [
    "flash_attention",
    "flash_attention_v3_varlen",
    "flash_attn_qkvpacked",
    "flash_attn_unpadded",
    "flash_attn_varlen_qkvpacked",
    "flashmask_attention",
    "scaled_dot_product_attention",
]


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`scaled_dot_product_attention`, and with `return_softmax` its weights, or else None."""
    op = "flash_attention"
    _refuse(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    options = {"causal": causal, "scale": softmax_scale, "with_weights": return_softmax}
    rate = dropout if training else 0.0
    values, weights = attend_by_position(op, query, key, value, dropout_rate=rate, **options)
    return values, weights


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`flash_attention` of a tensor [batch, length, 3, heads, depth]: queries, keys and values."""
    op = "flash_attn_qkvpacked"
    _refuse(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    query, key, value = _unpacked(op, qkv, 5)
    return flash_attention(query, key, value, dropout, causal, return_softmax, training=training)


def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """Attention within sequences that lie end to end in tensors [total, heads, depth], and None.

    With `causal`, a sequence's last query lines up with its last key.
    """
    op = "flash_attn_unpadded"
    _refuse(op, return_softmax=return_softmax or None)
    _refuse(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    queries = Packed(op, query, cu_seqlens_q, max_seqlen_q)
    keys = Packed(op, key, cu_seqlens_k, max_seqlen_k)
    window, rate = (-1, 0 if causal else -1), dropout if training else 0.0
    return attend_packed(op, queries, keys, value, window, scale=scale, dropout_rate=rate), None


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded` of a tensor [total, 3, heads, depth]: queries, keys and values.

    With `varlen_padded` each sequence is padded to the longest length, and so is the result.
    """
    op = "flash_attn_varlen_qkvpacked"
    _refuse(op, return_softmax=return_softmax or None)
    _refuse(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    query, key, value = _unpacked(op, qkv, 4)
    queries = Packed(op, query, cu_seqlens_q, max_seqlen_q, varlen_padded)
    keys = Packed(op, key, cu_seqlens_k, max_seqlen_k, varlen_padded)
    window, rate = (-1, 0 if causal else -1), dropout if training else 0.0
    return attend_packed(op, queries, keys, value, window, scale=scale, dropout_rate=rate), None


def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded`, where a query sees `window_size` keys before and after it; -1 is all.

    The second result, where a GPU gives the scores' log-sum-exp, is None. `num_splits`, `pack_gqa`
    and `sm_margin` tune a GPU's kernel, and change no result.
    """
    op = "flash_attention_v3_varlen"
    _refuse(op, seqused_q=seqused_q, seqused_k=seqused_k, qv=qv, softcap=softcap or None)
    _refuse(op, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    queries = Packed(op, query, cu_seqlens_q, max_seqlen_q)
    keys = Packed(op, key, cu_seqlens_k, max_seqlen_k)
    window = window_size[0], 0 if causal else window_size[1]
    return attend_packed(op, queries, keys, value, window, scale=softmax_scale), None


@beside_inputs
def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | tuple[int, int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Tensor:
    """Self-attention in which each key is hidden from ranges of queries.

    `startend_row_indices` is [batch, heads or 1, keys, n]. With `causal` a key has a start, or a
    start and an end. Otherwise it has the start of a last range and the end of a first, or two
    starts and ends. In its place, `window_size` lets a query see so many keys before and after it.
    """
    op = "flashmask_attention"
    _refuse(op, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name or None)
    _refuse(op, return_softmax_lse=return_softmax_lse or None, block_mask=block_mask)
    _refuse(op, return_seed_offset=return_seed_offset or None)
    if len(shape := shape_of(op, query)) != 4:
        raise invalid(op, "a query shaped [batch, length, heads, depth]", list(shape))
    if causal and differ(op, shape_of(op, key)[1:2], shape[1:2]):
        raise unsupported(op, "causal attention with more or fewer keys than queries")
    rows, mask = positions(shape[1]).unsqueeze(1), None
    if window_size is not None:
        if startend_row_indices is not None:
            raise invalid(op, "one of window_size and startend_row_indices", "both")
        before, after = (window_size,) * 2 if isinstance(window_size, int) else window_size
        lag = rows - positions(key._data.shape[1])
        mask = (lag <= before) & (lag >= -after)
    elif startend_row_indices is not None:
        mask = ~_hidden_by_ranges(op, rows, startend_row_indices, causal)
        if not same(mask._data.shape[1], 1):
            mask = mask.repeat_interleave(shape[2] // mask._data.shape[1], 1)
    options = {"causal": causal, "scale": softmax_scale, "dropout_rate": dropout * training}
    return attend_by_position(op, query, key, value, mask=mask, **options).values


def _hidden_by_ranges(op: str, rows: Tensor, ranges: Tensor, causal: bool) -> Tensor:
    shape, counts = shape_of(op, ranges), (1, 2) if causal else (2, 4)
    if len(shape) != 4 or shape[3] not in counts:
        needs = "startend_row_indices of shape [batch, heads, keys, {} or {}]".format(*counts)
        raise invalid(op, needs, list(shape))
    require_dtype(op, "startend_row_indices", ranges._data, dtypes.INTEGER)
    reached = [rows >= bound for bound in as_dtype(ranges, dtypes.INT64).unsqueeze(2).unbind(4)]
    if causal:
        return reached[0] if len(reached) == 1 else reached[0] & ~reached[1]
    if len(reached) == 2:
        return reached[0] | ~reached[1]
    return (reached[0] & ~reached[1]) | (reached[2] & ~reached[3])


def _refuse(op: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise unsupported(op, repr(option))


def _unpacked(op: str, qkv: Tensor, ndim: int) -> list[Tensor]:
    if len(shape := shape_of(op, qkv)) != ndim or shape[-3] < 3:
        raise invalid(op, f"{ndim} axes that end in [3, heads, depth]", f"shape {list(shape)}")
    if shape[-3] > 3:
        raise unsupported(op, "packing more query heads than key heads")
    return qkv.unbind(ndim - 3)
