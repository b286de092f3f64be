"""Multi-head attention."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.attending import attend
from oarlock.nn.layer import Layer
from oarlock.nn.layers.basic import Linear
from oarlock.nn.parameter import AttrLike
from oarlock.ops.joining import concat
from oarlock.ops.memory import full
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor.arguments import as_dtype, dtype_of, shape_of

__all__ = ["MultiHeadAttention"]

_OP = "MultiHeadAttention"
# What a bool or integer mask takes off a hidden key's score. Being finite, it lets a query that
# sees no key spread its attention evenly, which padded batches rely on.
_PENALTY = 1e9
_FLOAT16_PENALTY = 3e4


def additive_mask(attn_mask: Tensor | None, dtype: DTypeLike) -> Tensor | None:
    """A mask to add to scores of `dtype`. A bool or integer one hides where it is zero."""
    if attn_mask is None:
        return None
    is_additive = dtype_of(_OP, attn_mask) in dtypes.FLOATING
    mask = as_dtype(attn_mask, dtypes.numpy_dtype(dtype, _OP))
    penalty = _FLOAT16_PENALTY if mask._data.dtype == dtypes.FLOAT16 else _PENALTY
    return mask if is_additive else (mask - 1) * penalty


class MultiHeadAttention(Layer):
    """Attention in `num_heads` learnt subspaces, for tensors [batch, length, features].

    `kdim` and `vdim` are the features of keys and values, if they are not `embed_dim`.
    """

    class Cache(NamedTuple):
        """The keys and values so far, [batch, heads, length, depth]. Each call adds its own."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that are projected once, and stand in for those of every call."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            needs = "a positive embed_dim that is a multiple of a positive num_heads"
            raise failed_assertion(_OP, needs, f"{embed_dim} and {num_heads}")
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.need_weights = need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Cache | StaticCache | None = None,
    ) -> Any:
        """The output; in a tuple with the weights if `need_weights`, and the new `cache` if any.

        `key` and `value` default to `query`. `attn_mask` broadcasts to [batch, heads, queries,
        keys]: a floating one is added to the scores, and any other hides keys where it is zero.
        """
        key, value = query if key is None else key, query if value is None else value
        q, k, v, *new_cache = self._prepare_qkv(query, key, value, cache)
        values, weights = attend(
            _OP,
            q,
            k,
            v,
            mask=additive_mask(attn_mask, q._data.dtype),
            dropout_rate=self.dropout if self.training and self.dropout else 0.0,
            with_weights=self.need_weights,
        )
        batch, heads, length, depth = values._data.shape
        merged = reshaped(transpose(values, (0, 2, 1, 3)), (batch, length, heads * depth))
        output = self.out_proj(merged)
        extras = new_cache if weights is None else [weights, *new_cache]
        return (output, *extras) if extras else output

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, length, depth]."""
        return self._split_heads(self.k_proj(key)), self._split_heads(self.v_proj(value))

    @beside_inputs
    def gen_cache(
        self, key: Tensor, value: Tensor | None = None, type: Any = Cache
    ) -> Cache | StaticCache:
        """A `StaticCache` of `key` and `value`, projected; or a `Cache` that starts with them.

        Without `value`, a `Cache` starts empty, and `key` gives only its batch size and dtype.
        """
        if type is MultiHeadAttention.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape, dtype = (shape_of(_OP, key)[0], self.num_heads, 0, self.head_dim), key._data.dtype
        return self.Cache(full(shape, 0, dtype), full(shape, 0, dtype))

    def _prepare_qkv(
        self, query: Tensor, key: Tensor, value: Tensor, cache: Cache | StaticCache | None = None
    ) -> tuple[Any, ...]:
        """Paddle's name and results, since subclasses call this and override it."""
        q = self._split_heads(self.q_proj(query))
        if isinstance(cache, self.StaticCache):
            return q, cache.k, cache.v, cache
        k, v = self.compute_kv(key, value)
        if cache is None:
            return q, k, v
        if not isinstance(cache, self.Cache):
            raise invalid(_OP, "a cache from gen_cache", type(cache).__name__)
        k, v = concat([cache.k, k], 2), concat([cache.v, v], 2)
        return q, k, v, self.Cache(k, v)

    def _split_heads(self, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise invalid(_OP, "tensors shaped [batch, length, features]", f"{x.ndim} dimensions")
        split = reshaped(x, (*x._data.shape[:2], self.num_heads, self.head_dim))
        return transpose(split, (0, 2, 1, 3))
