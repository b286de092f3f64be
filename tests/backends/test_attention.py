import numpy as np
import pytest

from oarlock.backends.cpu import attention
from tests.backends.support import assert_close, normal, wide

SEED = np.array([3, -(2**50) - 5, 2**31])


def check(ran, rng, batch, heads, queries, keys, depths, mask, seed, causal):
    """Against the NumPy kernels, which float64 takes."""
    # Heads come first in the queries' memory, and the keys have gaps.
    query = normal(rng, batch, heads, queries, depths[0]).swapaxes(1, 2)
    key = normal(rng, batch, keys, heads, 2 * depths[0])[..., : depths[0]]
    value, upstream = (normal(rng, batch, length, heads, depths[1]) for length in (keys, queries))
    arrays, options = (upstream, query, key, value, mask), (seed, 0.3, 0.2, causal)
    of_scores = mask is not None
    results, expected = (
        (
            attention.attention(*inputs[1:], *options),
            *attention.attention_grad(*inputs, *options, of_scores)[: 3 + of_scores],
        )
        for inputs in (arrays, list(map(wide, arrays)))
    )
    assert ran() >= {"attention", "attention_grad"}
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "sizes", [(2, 3, 37, 50, (19, 35)), (1, 1, 301, 129, (7, 3)), (3, 9, 1, 70, (33, 8))]
)
def test_odd_sizes_with_masks_and_dropout(any_target, ran, sizes, causal):
    rng = np.random.default_rng(0)
    batch, heads, queries, keys, _ = sizes
    for shape in (batch, 1, 1, keys), (heads, queries, keys), (queries, 1):
        mask = normal(rng, *shape)
        mask[..., 1::3] = -np.inf
        check(ran, rng, *sizes, mask, SEED, causal)


@pytest.mark.parametrize("causal", [False, True])
def test_whole_panels(ran, causal):
    check(ran, np.random.default_rng(1), 2, 2, 160, 96, (32, 64), None, None, causal)


def test_a_query_with_only_penalised_keys_spreads_evenly():
    rng = np.random.default_rng(2)
    query, key, value, upstream = normal(rng, 4, 1, 64, 1, 32)
    options = np.full(64, -1e9, np.float32), None, 0.0, 0.1, False
    out = attention.attention(query, key, value, *options)
    value_grad = attention.attention_grad(upstream, query, key, value, *options, False)[2]
    for result, source in (out, value), (value_grad, upstream):
        assert_close(result, np.broadcast_to(source.mean(1, keepdims=True), source.shape))


def test_a_nan_spoils_its_own_query_only():
    query, key, value = normal(np.random.default_rng(3), 3, 1, 64, 1, 32)
    query[0, 5, 0, 7] = np.nan
    out = attention.attention(query, key, value, None, None, 0.0, 0.1, False)
    assert np.isnan(out[0, 5]).all() and np.isnan(out).sum() == 32
