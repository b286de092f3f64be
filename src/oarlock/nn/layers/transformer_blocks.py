"""One layer of a Transformer's encoder, and one of its decoder."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.nn import functional
from oarlock.nn.layer import Layer
from oarlock.nn.layers.attention import MultiHeadAttention
from oarlock.nn.layers.basic import Linear
from oarlock.nn.layers.dropouts import Dropout
from oarlock.nn.layers.layer_normalization import LayerNorm
from oarlock.nn.parameter import AttrLike, ParamAttr

__all__ = ["TransformerDecoderLayer", "TransformerEncoderLayer"]

# One attr for the whole layer, or one for each attention and then one for the feed-forward part.
Attrs: TypeAlias = AttrLike | Sequence[AttrLike]


def attr_per_part(param_attr: Attrs, n: int) -> list[AttrLike]:
    """An attr for each of `n` parts. A shared one that has a name is numbered."""
    if isinstance(param_attr, str):
        param_attr = ParamAttr(param_attr)
    if isinstance(param_attr, Sequence):
        if len(param_attr) != n:
            raise failed_assertion(
                "Transformer", f"one attr or a list of {n}", f"{len(param_attr)}"
            )
        return list(param_attr)
    if isinstance(param_attr, ParamAttr) and param_attr.name:
        return [dataclasses.replace(param_attr, name=f"{param_attr.name}_{i}") for i in range(n)]
    return [param_attr] * n


class _Block(Layer):
    """Attentions and then a feed-forward network, each with a residual connection and a norm."""

    # The names of the attention sublayers, in order.
    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        # A stack builds its other layers from these.
        config = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
        super().__init__()
        self._config = config
        if dim_feedforward <= 0:
            raise failed_assertion(
                type(self).__name__, "a positive dim_feedforward", dim_feedforward
            )
        self.normalize_before = normalize_before
        self.activation = getattr(functional, activation)
        parts = len(self._attentions) + 1
        weights, biases = attr_per_part(weight_attr, parts), attr_per_part(bias_attr, parts)
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for part in range(1, parts + 1):
            self.add_sublayer(f"norm{part}", LayerNorm(d_model, layer_norm_eps))
        for part in range(1, parts + 1):
            self.add_sublayer(f"dropout{part}", Dropout(dropout))

    def _attend(
        self,
        attention: Layer,
        norm: Layer,
        dropout: Layer,
        x: Tensor,
        memory: Tensor | None,
        mask: Tensor | None,
        cache: Any,
    ) -> tuple[Tensor, Any]:
        query = norm(x) if self.normalize_before else x
        memory = query if memory is None else memory
        if cache is None:
            update = attention(query, memory, memory, mask)
        else:
            update, cache = attention(query, memory, memory, mask, cache)
        x = x + dropout(update)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, norm: Layer, dropout: Layer, x: Tensor) -> Any:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        x = x + dropout(self.linear2(self.dropout(hidden)))
        return x if self.normalize_before else norm(x)


_NOT_SETTINGS = ("self", "__class__")


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network.

    Each part's norm follows its residual sum, or with `normalize_before` precedes the part.
    `activation` names a function of `nn.functional`. Both special dropouts default to `dropout`.
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The encoded `src`; with a `cache`, that and the new cache."""
        x, cache = self._attend(
            self.self_attn, self.norm1, self.dropout1, src, None, src_mask, cache
        )
        x = self._feed_forward(self.norm2, self.dropout2, x)
        return x if cache is None else (x, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache for a batch like `src`."""
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to an encoder's output, then a feed-forward network.

    The options are those of `TransformerEncoderLayer`.
    """

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The decoded `tgt`; with a `cache`, that and the new cache."""
        growing, static = (None, None) if cache is None else cache
        x, growing = self._attend(
            self.self_attn, self.norm1, self.dropout1, tgt, None, tgt_mask, growing
        )
        x, static = self._attend(
            self.cross_attn, self.norm2, self.dropout2, x, memory, memory_mask, static
        )
        x = self._feed_forward(self.norm3, self.dropout3, x)
        return x if cache is None else (x, (growing, static))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """An empty cache for the self-attention, and the projections of `memory`."""
        return (
            self.self_attn.gen_cache(memory, type=self.self_attn.Cache),
            self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache),
        )
