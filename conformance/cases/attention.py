"""Attention and the Transformer."""

from conformance.language import booleans, check, each, layer, normal, tensor
from conformance.subject import nn

SDPA = "nn.functional.scaled_dot_product_attention"
Q, K, V = normal(2, 3, 4, 5), normal(2, 4, 4, 5), normal(2, 4, 4, 2)
SEEN = [[1, 0, 1, 1], [0, 1, 0, 0], [1, 1, 1, 0]]
ADDED = each(None, normal(3, 4), normal(4, 3, 4), normal(2, 1, 1, 4))
check(SDPA, Q, K, V, each(ADDED, tensor(SEEN, dtype="bool"), normal(3, 3)), scale=each(None, 0.7))
check(SDPA, Q, normal(2, each(3, 4, 2), 4, 5), normal(2, 3, 4, 2), is_causal=True)
check(SDPA, Q, K, V, is_causal=True, dropout_p=0.5, training=False)
check(SDPA, Q, K, V, dropout_p=1.0)
for heads in (1, 2, 3):
    check(SDPA, Q, normal(2, 4, heads, 5), normal(2, 4, heads, 2), enable_gqa=each(True, False))
check(SDPA, Q, each(normal(2, 4, 4, 6), normal(2, 4, 2, 5), normal(1, 4, 4, 5)), V)
check(SDPA, normal(3, 2, 5), normal(4, 2, 5), normal(4, 2, 5), each(None, normal(3, 4)))
check(SDPA, *[normal(1, 2, 1, 3, dtype="float64")] * 3)
check(SDPA, *[normal(0, 2, 1, 3)] * 3)

X, MEMORY = normal(2, 3, 8), normal(2, 4, 8)
MASKS = each(ADDED, *(tensor(SEEN, dtype=dtype) for dtype in ("bool", "int32", "int64", "float64")))
MHA = "nn.MultiHeadAttention"
check(layer(MHA, 8, 2, need_weights=each(False, True)), X, MEMORY, MEMORY, MASKS)
check(layer(MHA, 8, each(1, 4, 3, 0), bias_attr=each(None, False)), X)
check(layer(MHA, 8, 2, kdim=3, vdim=5), X, normal(2, 4, 3), normal(2, 4, 5))
check(layer(MHA, 8, 2), X, attn_mask=tensor([[0, 0, 0], [1, 0, 1], [1, 1, 1]], dtype="bool"))
check(layer(MHA, 8, 2, 1.0, need_weights=True), X)
check.using(training=False)(layer(MHA, 8, 2, 0.5), X)


def step_by_step(model, x, *context):
    """Feeds one position at a time, through the model's caches."""
    cache, outputs = model.gen_cache(context[0] if context else x), []
    for position in range(3):
        output, cache = model(x[:, position : position + 1], *context, cache=cache)
        outputs.append(output)
    return outputs, cache


def with_static_cache(attention, x, memory):
    return attention(x, cache=attention.gen_cache(memory, memory, attention.StaticCache))


def with_prefix(attention, x, k, v):
    return attention(x, cache=attention.gen_cache(k, v))


check(step_by_step, layer(MHA, 8, 2), X)
check(with_static_cache, layer(MHA, 8, 2, need_weights=True), X, MEMORY)
check(with_prefix, layer(MHA, 8, 2), X, normal(2, 2, 5, 4), normal(2, 2, 5, 4))

ENCODING, DECODING = "nn.TransformerEncoderLayer", "nn.TransformerDecoderLayer"
OPTIONS = {"activation": each("relu", "gelu"), "normalize_before": each(False, True)}
check(layer(ENCODING, 8, 2, 6, 0.0, **OPTIONS), X, each(None, booleans(2, 1, 3, 3)))
check(layer(DECODING, 8, 2, 6, 0.0, **OPTIONS), X, MEMORY, normal(3, 3), tensor(SEEN))
BIASES = each(False, [False], [False, None], [None, False, None], [None] * 4)
check(layer(ENCODING, 8, 2, 6, 0.0, bias_attr=BIASES, layer_norm_eps=0.0009), X)
check(layer(DECODING, 8, 2, 6, 0.0, bias_attr=BIASES), X, MEMORY)
check(
    layer(ENCODING, 8, 2, each(6, 0), 0.0, attn_dropout=each(0, 1.0), act_dropout=each(0, 1.0)), X
)
ENCODER = layer(
    "nn.TransformerEncoder", layer(ENCODING, 8, 2, 6, 0.0), 2, each(None, layer("nn.LayerNorm", 8))
)
DECODER = layer("nn.TransformerDecoder", layer(DECODING, 8, 2, 6, 0.0), 2)
check(ENCODER, X, each(None, booleans(3, 3)))
check(DECODER, X, MEMORY, None, tensor(SEEN))
check(step_by_step, ENCODER, X)
check(step_by_step, DECODER, X, MEMORY)
check(lambda decoder, memory: decoder.gen_cache(memory, do_zip=True), DECODER, MEMORY)


def translate(model, source, target):
    return model(source, target, tgt_mask=model.generate_square_subsequent_mask(3))


check(translate, layer("nn.Transformer", 8, 2, 1, 2, 6, 0.0, bias_attr=BIASES), MEMORY, X)
check.using(training=False)(
    layer("nn.Transformer", 8, 2, 1, 1, 6, normalize_before=True), MEMORY, X
)
check.using(static=False)(lambda: repr(nn.Transformer(8, 2, 1, 1, 6)))


def flash(*arguments, **options):
    return nn.functional.flash_attention.flash_attention(*arguments, **options)


check(flash, Q, K, V, causal=each(False, True), return_softmax=each(False, True))
check("nn.functional.flash_attn_qkvpacked", normal(2, 3, 3, 2, 4), causal=each(False, True))
