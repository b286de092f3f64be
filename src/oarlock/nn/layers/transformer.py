"""Stacks of Transformer layers, and the whole encoder-decoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import device_among
from oarlock.foundation.errors import failed_assertion
from oarlock.nn.layer import Layer
from oarlock.nn.layers.attention import additive_mask
from oarlock.nn.layers.containers import LayerList
from oarlock.nn.layers.layer_normalization import LayerNorm
from oarlock.nn.layers.transformer_blocks import (
    Attrs,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)
from oarlock.tensor.arguments import dtype_of
from oarlock.tensor.creation import full
from oarlock.tensor.matrices import triu

__all__ = ["Transformer", "TransformerDecoder", "TransformerEncoder"]


class _Stack(Layer):
    def __init__(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if index else first for index in range(num_layers)]
        )
        self.num_layers = num_layers
        self.norm = norm

    def _run(self, x: Tensor, cache: Sequence[Any] | None, *args: Any, **masks: Any) -> Any:
        # Converted here, once, rather than in every layer.
        dtype = dtype_of(type(self).__name__, x)
        masks = {name: additive_mask(mask, dtype) for name, mask in masks.items()}
        new_cache = []
        for index, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *args, **masks)
            else:
                x, layer_cache = layer(x, *args, **masks, cache=cache[index])
                new_cache.append(layer_cache)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, new_cache)


class TransformerEncoder(_Stack):
    """`encoder_layer`, then fresh layers with its settings, `num_layers` in all; then `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Sequence[Any] | None = None
    ) -> Any:
        """The encoded `src`; with a `cache`, that and the new cache."""
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """An empty cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, then fresh layers with its settings, `num_layers` in all; then `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Sequence[Any] | None = None,
    ) -> Any:
        """The decoded `tgt`; with a `cache`, that and the new cache."""
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Each layer's pair of caches. `do_zip` gives all the first ones, then all the second."""
        cache = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*cache, strict=True)) if do_zip else cache


class Transformer(Layer):
    """An encoder and a decoder, each ending in a norm. See `TransformerEncoderLayer`.

    A list of attrs is for self-attention, attention to the encoder, and the feed-forward parts. In
    a list of two, the first serves both attentions.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        encoder_weight, decoder_weight = _for_encoder_and_decoder(weight_attr)
        encoder_bias, decoder_bias = _for_encoder_and_decoder(bias_attr)
        sizes = d_model, nhead, dim_feedforward
        options = *sizes, dropout, activation, attn_dropout, act_dropout, normalize_before
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*options, encoder_weight, encoder_bias)
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*options, decoder_weight, decoder_bias)
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        self.d_model = d_model
        self.nhead = nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        dtype = dtype_of("Transformer", src)
        memory = self.encoder(src, src_mask=additive_mask(src_mask, dtype))
        tgt_mask, memory_mask = additive_mask(tgt_mask, dtype), additive_mask(memory_mask, dtype)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """The additive mask that hides from each position the ones after it."""
        with devices.using(device_among(self.parameters()) or devices.current()):
            return triu(full([length, length], float("-inf")), 1)


def _for_encoder_and_decoder(attrs: Attrs) -> tuple[Attrs, Attrs]:
    if not isinstance(attrs, list | tuple):
        return attrs, attrs
    if not 1 <= len(attrs) <= 3:
        raise failed_assertion("Transformer", "one attr or a list of up to 3", len(attrs))
    to_encoder = attrs[1] if len(attrs) == 3 else attrs[0]
    return [attrs[0], attrs[-1]], [attrs[0], to_encoder, attrs[-1]]
