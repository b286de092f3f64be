import numpy as np
import pytest

from oarlock.backends.cuda.cudnn import attention as fused
from oarlock.backends.cuda.cudnn import plans
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from tests.gpu.kernel_pairs import (
    assert_replays,
    compare,
    flags,
    misaligned,
    normal,
    reversed_along_all,
)

SEED = np.array([3, -(2**40) - 5, 2**62 + 77])


def arguments_for(dtype, queries=5, keys=8, depth=8, value_depth=16, mask=None, batch=2):
    sizes = (queries, value_depth), (queries, depth), (keys, depth), (keys, value_depth)
    arrays = [
        normal((batch, length, 3, each), dtype, at) for at, (length, each) in enumerate(sizes)
    ]
    if mask is not None:
        mask = normal(mask, dtype)
        if mask.ndim and mask.shape[-1] > 1:
            mask[..., -2] = -np.inf
    return *arrays, mask


def compare_both(arrays, causal=False, seed=None, p=0.0, of_scores=False):
    compare("attention", *arrays[1:], seed, p, 0.3, causal)
    compare("attention_grad", *arrays, seed, p, 0.3, causal, of_scores)


@pytest.fixture(autouse=True)
def fusing_small_shapes(monkeypatch):
    monkeypatch.setattr(fused, "LEAST_SCORES", 0)
    monkeypatch.setattr(fused, "_shapes", set())


@pytest.fixture
def answers(monkeypatch):
    """Whether cuDNN had an engine, for each graph that it was asked to run."""
    found, run = [], plans.run
    monkeypatch.setattr(plans, "run", lambda *given: found.append(run(*given)) or found[-1])
    return found


@pytest.mark.parametrize(
    ("dtype", "sizes", "causal"),
    [
        (FLOAT16, {"queries": 16, "keys": 16, "depth": 64, "value_depth": 64}, True),
        (BFLOAT16, {"queries": 5, "keys": 7}, False),
        (FLOAT16, {"queries": 9, "keys": 16, "mask": (2, 1, 1, 16)}, True),
    ],
    ids=str,
)
def test_halves_are_fused(dtype, sizes, causal, answers):
    compare_both(arguments_for(dtype, **sizes), causal)
    assert answers == [True] * 3


@pytest.mark.parametrize(("keys", "penalty"), [(64, -1e4), (16, -1e9)])
def test_a_query_that_is_masked_from_every_key_has_its_gradients(keys, penalty, answers):
    *arrays, mask = arguments_for(BFLOAT16, 9, keys, mask=(2, 1, 9, keys))
    mask[:, :, -2:] = penalty
    compare_both((*arrays, mask))
    assert answers == [True] * 3


def test_lengths_that_keep_changing_stop_being_compiled(answers, monkeypatch):
    monkeypatch.setattr(fused, "MOST_SHAPES", 1)
    asked = []
    for queries, keys in [(1, 7), (5, 7), (5, 9), (5, 7)]:
        compare_both(arguments_for(BFLOAT16, queries, keys))
        asked.append(len(answers))
    assert asked == [0, 3, 3, 6]


def test_a_fused_gradient_can_be_deterministic():
    with flags(cudnn_deterministic=True):
        compare_both(arguments_for(BFLOAT16, keys=7))


@pytest.mark.parametrize("laid_out", [np.asfortranarray, misaligned, reversed_along_all])
@pytest.mark.parametrize("dtype", [BFLOAT16, FLOAT32], ids=str)
def test_any_layout_serves(dtype, laid_out):
    compare_both([*map(laid_out, arguments_for(dtype, keys=7)[:4]), None])


@pytest.mark.parametrize("engines", [[False, False], [True, True, False]], ids=str)
def test_halves_with_no_engine(engines, monkeypatch):
    remaining, run = list(engines), plans.run
    monkeypatch.setattr(plans, "run", lambda *given: remaining.pop(0) and run(*given))
    compare_both(arguments_for(BFLOAT16, keys=7))
    assert not remaining


@pytest.mark.parametrize("mask", [None, (), (8,), (5, 1), (2, 1, 1, 8), (2, 3, 5, 8)], ids=str)
@pytest.mark.parametrize("causal", [False, True])
def test_masks_in_float32(mask, causal):
    compare_both(arguments_for(FLOAT32, mask=mask), causal, of_scores=mask is not None)


@pytest.mark.parametrize(
    "sizes",
    [{"queries": 9, "keys": 3}, {"keys": 133}, {"keys": 0}, {"batch": 0}, {"depth": 0}],
    ids=str,
)
def test_odd_sizes(sizes):
    compare_both(arguments_for(FLOAT32, **sizes), causal=True)


@pytest.mark.parametrize(
    ("dtype", "p"), [(FLOAT32, 0.4), (FLOAT32, 1.0), (FLOAT16, 0.4), (FLOAT64, 0.4)], ids=str
)
def test_dropout_drops_what_the_cpu_drops(dtype, p):
    compare_both(arguments_for(dtype, mask=(5, 8)), seed=SEED, p=p, of_scores=True)


def test_scores_may_be_beyond_a_half(monkeypatch):
    monkeypatch.setattr(fused, "may_serve", lambda *_: False)
    _, query, key, value, _ = arguments_for(FLOAT16)
    compare("attention", query * 400, key * 400, value, None, None, 0.0, 1.0, False)


@pytest.mark.parametrize("dtype", [BFLOAT16, FLOAT32], ids=str)
def test_a_gradient_can_be_recorded(dtype):
    arrays = arguments_for(dtype, keys=7)
    new = normal(arrays[0].shape, dtype, 9)
    assert_replays("attention_grad", (*arrays, None, 0.0, 0.3, False, False), new)
