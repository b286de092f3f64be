"""The forms of attention that Paddle's CPU build cannot run, against NumPy."""

import numpy as np
import pytest

import oarlock
import oarlock.nn.functional as F
from oarlock import to_tensor
from oarlock.jit import to_static
from oarlock.nn.functional.flash_attention import flash_attn_unpadded


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def reference(q, k, v, visible):
    """For one sequence, [length, heads, depth]. `visible` broadcasts to [heads, queries, keys]."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    weights = np.exp(np.einsum("qhd,khd->hqk", q, k) / np.sqrt(q.shape[2])) * visible
    return np.einsum("hqk,khd->qhd", weights / weights.sum(2, keepdims=True).clip(1e-300), v)


def assert_gives(expected, function, *arrays, **options):
    for variant in (function, to_static(lambda *xs, **kw: function(*xs, **kw), full_graph=True)):
        arguments = [to_tensor(x) if isinstance(x, np.ndarray) else x for x in arrays]
        result = variant(*arguments, **options)
        result = result[0] if isinstance(result, tuple) else result
        np.testing.assert_allclose(result.numpy(), expected, atol=1e-12)


Q, K, V = normal(1, 5, 4, 3), normal(1, 5, 2, 3), normal(1, 5, 2, 2)
ROW, COLUMN = np.indices((5, 5))


def test_a_causal_mask_joins_the_given_one_and_a_blind_query_gives_zeros():
    mask = (COLUMN % 2 == 1) & (ROW != 3)
    expected = reference(Q[0], K[0], V[0], mask & (COLUMN <= ROW))[None]
    assert not expected[0, [0, 3]].any()
    assert_gives(expected, F.scaled_dot_product_attention, Q, K, V, mask, is_causal=True)
    tensors = [to_tensor(x, stop_gradient=False) for x in (Q, K, V)]
    F.scaled_dot_product_attention(*tensors, to_tensor(mask)).sum().backward()
    assert all(x.grad.isfinite().all() for x in tensors)


@pytest.mark.parametrize(
    ("causal", "window"), [(False, (-1, -1)), (True, (-1, -1)), (False, (1, 0))]
)
def test_sequences_that_lie_end_to_end(causal, window):
    ends_q, ends_k, parts = np.array([0, 3, 3, 5]), np.array([0, 1, 2, 5], "int32"), []
    for n in range(3):
        q, (k, v) = (
            Q[0, ends_q[n] : ends_q[n + 1]],
            (x[0, ends_k[n] : ends_k[n + 1]] for x in (K, V)),
        )
        lag = np.arange(len(q))[:, None] + len(k) - len(q) - np.arange(len(k))
        visible = (lag >= 0) & (lag <= 1) if window == (1, 0) else (lag >= 0) | (not causal)
        parts.append(reference(q, k, v, visible))
    arguments, expected = (Q[0], K[0], V[0], ends_q, ends_k, 3, 4), np.concatenate(parts)
    assert_gives(
        expected, F.flash_attention_v3_varlen, *arguments, causal=causal, window_size=window
    )
    if window == (-1, -1):
        assert_gives(expected, flash_attn_unpadded, *arguments, 3**-0.5, causal=causal)


@pytest.mark.parametrize(
    ("padded", "rows"), [(True, [[0, 1], [3, 4, 5]]), (False, [[0, 1], [2, 3, 4]])]
)
def test_packed_sequences(padded, rows):
    qkv, ends, expected = normal(6, 3, 2, 4), np.array([0, 2, 5]), np.zeros((6, 2, 4))
    for own in rows:
        expected[own] = reference(*qkv[own].swapaxes(0, 1), True)
    assert_gives(
        expected, F.flash_attn_varlen_qkvpacked, qkv, ends, ends, 3, 3, 0.5, varlen_padded=padded
    )


def test_a_sequence_longer_than_promised_is_refused():
    x, ends = to_tensor(Q[0]), to_tensor([0, 5])
    with pytest.raises(ValueError, match="sequence lengths: needs elements from 0 to 4, got 5"):
        flash_attn_unpadded(x, x, x, ends, ends, 4, 4, 1.0)
    with pytest.raises(NotImplementedError, match="softcap"):
        F.flash_attention_v3_varlen(x, x, x, ends, ends, 5, 5, softcap=1.0)


@pytest.mark.parametrize(("causal", "count"), [(True, 1), (True, 2), (False, 2), (False, 4)])
def test_keys_hidden_from_ranges_of_queries(causal, count):
    bounds = np.random.default_rng(0).integers(0, 6, (1, 2, 5, count), "int32")
    visible = np.ones((2, 5, 5), bool) & ((COLUMN <= ROW) | (not causal))
    for head, key in np.ndindex(2, 5):
        own = list(bounds[0, head, key])
        if count == 1 or (count == 2 and not causal):
            own = [own[0], 5, 0, own[1] if count == 2 else 0]
        for start, end in zip(own[::2], own[1::2], strict=True):
            visible[head, start:end, key] = False
    expected = reference(Q[0], K[0], V[0], visible.repeat(2, 0))[None]
    assert_gives(expected, F.flashmask_attention, Q, K, V, bounds, causal=causal)


def test_a_sliding_window():
    expected = reference(Q[0], K[0], V[0], (COLUMN >= ROW - 2) & (COLUMN <= ROW + 1))[None]
    assert_gives(expected, F.flashmask_attention, Q, K, V, window_size=(2, 1))


def test_visible_keys_in_csr_form():
    x = normal(1, 2, 3, 4)
    offsets = np.array([[[0, 2, 2, 4], [0, 1, 2, 3]]], "int32")
    columns = np.array([[[0, 2, 1, 2], [2, 1, 0, 1]]], "int32")
    visible = np.array([[[1, 0, 1], [0, 0, 0], [0, 1, 1]], [[0, 0, 1], [0, 1, 0], [1, 0, 0]]])
    padding, mask = np.array([[0.0, 1, 1]]), 1 - np.eye(3)
    for masks, seen in (((), visible), ((padding, mask), visible * padding * mask)):
        expected = reference(*[x[0].swapaxes(0, 1)] * 3, seen).swapaxes(0, 1)[None]
        assert_gives(expected, F.sparse_attention, x, x, x, offsets, columns, *masks)


def test_dropout_acts_on_the_weights():
    oarlock.seed(0)
    _, weights = oarlock.nn.MultiHeadAttention(2, 1, 0.5, need_weights=True)(
        oarlock.ones([1, 8, 2])
    )
    assert set(weights.numpy().ravel()) == {0, 0.25}


def test_a_layer_stays_finite_in_float16_when_a_query_sees_nothing():
    layer = oarlock.nn.MultiHeadAttention(2, 1).astype("float16")
    output = layer(oarlock.ones([1, 2, 2], "float16"), attn_mask=oarlock.zeros([2, 2], "bool"))
    assert output.isfinite().all()
