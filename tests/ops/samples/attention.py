import numpy as np
from scipy import special

from tests.ops.samples import Row, real
from tests.ops.samples.dropout import SEED, drop


def softmax_and_kept(query, key, mask, seed, p, scale, causal):
    scores = scale * np.einsum("bqhd,bkhd->bhqk", query, key) + (0 if mask is None else mask)
    if causal:
        scores = scores + np.triu(np.full(scores.shape[2:], -np.inf), 1)
    kept = 1 if seed is None else drop(np.ones(scores.shape), seed, p, 1 / (1 - p))
    return special.softmax(scores, 3), kept


def attention(query, key, value, *options):
    softmax, kept = softmax_and_kept(query, key, *options)
    return np.einsum("bhqk,bkhd->bqhd", softmax * kept, value)


def attention_grad(upstream, query, key, value, mask, seed, p, scale, causal, of_scores):
    softmax, kept = softmax_and_kept(query, key, mask, seed, p, scale, causal)
    terms = np.einsum("bqhd,bkhd->bhqk", upstream, value) * kept * softmax
    on_scores = terms - softmax * terms.sum(3, keepdims=True)
    return (
        scale * np.einsum("bhqk,bkhd->bqhd", on_scores, key),
        scale * np.einsum("bhqk,bqhd->bkhd", on_scores, query),
        np.einsum("bhqk,bqhd->bkhd", softmax * kept, upstream),
        on_scores if of_scores else None,
    )


def operands():
    return real(2, 3, 2, 4), real(2, 5, 2, 4), real(2, 5, 2, 3)


ROWS = [
    Row(
        "attention",
        attention,
        (*operands(), None, None, 0.0, 0.5, False),
        (*operands(), real(2, 1, 3, 5), SEED, 0.25, 0.7, True),
        derivatives=2,
    ),
    Row(
        "attention_grad",
        attention_grad,
        (real(2, 3, 2, 3), *operands(), None, None, 0.0, 0.5, False, False),
        (real(2, 3, 2, 3), *operands(), real(5), SEED, 0.25, 0.7, True, True),
    ),
]
