"""Gathers and scatters, at sizes that reach their packs and their partial totals."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.backends.cuda.runtime.walk import _course
from oarlock.foundation.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    INT32,
    INT64,
    UINT8,
)
from oarlock.nn import functional as F
from tests.gpu.kernel_calls import assert_identical, checked, on_gpu
from tests.gpu.kernel_pairs import assert_replays, gpu_kernel, misaligned, normal, uploaded
from tests.ops.harness import channels_last, strided


def whole(shape, dtype=FLOAT32, low=-3, high=4):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def skewed(count, rows):
    """Row 1 is so common that its writes fill blocks of both sizes."""
    generator = np.random.default_rng(0)
    return np.where(generator.random(count) < 0.7, 1, generator.integers(-rows, rows, count))


def test_a_walks_multipliers_divide_exactly():
    for size in (2, 3, 7, 641, 2**16 + 1, 2**30 + 1, 2**31 - 1):
        words = _course((size,), ((1,),), 1, (), ()).struct["words"][0].tolist()
        multiplier, shift = words[8], words[14]
        for n in (0, size - 1, size, 2**31 - 1, (2**31 - 1) // size * size - 1):
            assert ((n * multiplier >> 32) + n) >> shift == n // size


@pytest.mark.parametrize("dtype", [BOOL, BFLOAT16, FLOAT32, COMPLEX64], ids=str)
def test_rows_are_taken_put_and_added(dtype):
    x, index, value = whole((9, 32), dtype), whole((8, 5), INT32, -9, 9), whole((8, 5, 32), dtype)
    assert_identical("take_at", x, [index])
    assert_identical("put_at", x, [index], value)
    assert_identical("add_at", x, [index], value)


@pytest.mark.parametrize(
    "view",
    [lambda x: x[:, :, 1:], lambda x: x[:, :, :30], channels_last, strided],
    ids=["misaligned", "uneven", "channels_last", "strided"],
)
def test_layouts_that_packs_do_not_fit(view):
    x, index = view(whole((5, 8, 33))), whole((12,), INT64, -5, 5)
    value = view(whole((12, 8, 33)))
    assert_identical("take_at", x, [index])
    assert_identical("put_at", x, [index], value)
    assert_identical("add_at", x, [index], value)
    assert_identical("add_at", x, [index], value[0, :, :1])


def test_more_axes_than_a_usual_walk_has():
    assert_identical("take_at", whole((3,) + (2,) * 7).T, [np.array([1, 0, 1])])


def test_a_common_target_among_many_writes():
    index = skewed(6000, 7)
    assert_identical("add_at", whole((7, 4)), [index], whole((6000, 4)))
    assert_identical("put_at", whole((7, 4)), [index], whole((6000, 4)))
    assert_identical("last_writes", [index], (7, 4))
    assert_identical("tally", index % 7, None, 3, True)
    assert_identical("tally", index % 7, whole((6000,), FLOAT16), 3, False)
    signs = whole((6000,), INT64, 0, 2) * 2 - 1
    assert_identical("multiply_at", whole((7,), INT64), [index], signs)
    values = normal((6000,))
    values[[3, 4000]] = np.nan
    for largest in (False, True):
        assert_identical("extreme_at", whole((7,)), [index], values, largest)


def test_an_embeddings_gradient_is_summed_in_float32():
    ids, upstream = skewed(3000, 5).reshape(30, 100) % 5, np.ones((30, 100, 8), BFLOAT16)
    (totals,) = checked("embedding_grad", upstream, ids, 5, 2)
    assert totals[1, 0] > 2000 and not totals[2].any()


def test_weighted_links():
    index, weight = skewed(800, 9).reshape(4, 200), normal((4, 200))
    checked("blend_rows", normal((6, 16)), index, weight)
    checked("spread_rows", normal((200, 16)), index, weight, 6)
    targets, sources = skewed(800, 9) % 9, whole((800,), INT64, 0, 6)
    checked("mix_rows", normal((6, 16)), weight.ravel(), targets, sources, 10)
    assert_identical("largest_rows", whole((6, 16)), targets, sources, 10)


def test_narrow_indices_and_masks():
    assert_identical("take_at", whole((300, 2)), [np.array([255, 0], UINT8)])
    assert_identical("nonzero", whole((40, 30), COMPLEX64) * 1j)
    assert_identical("repeat_positions", whole((300,), INT32, 0, 4))
    assert_identical("box_owners", np.array([2, 0, 3, 0]), 5, "roi_align")


def test_a_value_may_share_memory_with_its_target(on_gpu):
    x = paddle.arange(6)
    x[paddle.to_tensor([1, 2, 3])] = x[:3]
    assert x.tolist() == [0, 0, 1, 2, 4, 5]


def test_gathers_and_scatters_replay():
    ids = skewed(200, 9) % 9
    assert_replays("embedding", (normal((9, 8)), ids, None), normal((9, 8), seed=1))
    assert_replays("embedding_grad", (normal((200, 8)), ids, 9, 0), normal((200, 8), seed=1))


def ids(*values):
    return paddle.to_tensor(values)


BAD_DATA = {
    "index": lambda: paddle.ones([3, 2])[ids(0, 3)],
    "written": lambda: paddle.index_add(paddle.ones([3, 2]), ids(-4), 0, paddle.ones([1, 2])),
    "id": lambda: F.embedding(ids(1, -1), paddle.ones([3, 2])),
    "bin": lambda: paddle.bincount(ids(1, -2)),
    "repeats": lambda: paddle.repeat_interleave(paddle.ones([2]), ids(3, -1)),
    "parent": lambda: F.gather_tree(paddle.ones([2, 1, 2], "int64"), ids([[0, 1]], [[0, 2]])),
    "probability": lambda: F.binary_cross_entropy(ids(0.5, 1.5), ids(0.0, 1.0)),
    "rate": lambda: paddle.poisson(ids(-1.0, 1.0)),
    "weights": lambda: paddle.multinomial(ids(0.0, 1.0, 0.0), 2),
    "gamma": lambda: paddle.gammainc(ids(1.0), ids(-2.0)),
    "label": lambda: F.ctc_loss(paddle.ones([3, 1, 4]), ids([4]).astype("int32"), ids(3), ids(1)),
    "length": lambda: F.ctc_loss(paddle.ones([3, 1, 4]), ids([2]).astype("int32"), ids(9), ids(1)),
    "singular": lambda: paddle.linalg.inv(paddle.ones([2, 2])),
    "singular batch": lambda: paddle.linalg.solve(paddle.ones([3, 2, 2]), paddle.ones([3, 2, 1])),
    "indefinite": lambda: paddle.linalg.cholesky(-paddle.eye(2)),
    "infinite": lambda: paddle.linalg.svd(paddle.full([2, 2], np.inf))[1],
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data_raises_the_cpus_error_once(name, request):
    with pytest.raises((IndexError, ValueError)) as on_cpu:
        BAD_DATA[name]()
    request.getfixturevalue("on_gpu")
    with pytest.raises(on_cpu.type) as raised:
        BAD_DATA[name]().numpy()
    assert str(raised.value) == str(on_cpu.value)
    assert paddle.ones([2]).tolist() == [1, 1]


def test_an_index_check_does_not_wait(on_gpu, counting):
    table, bad = paddle.ones([3, 2]), ids(1, 7)
    with counting() as counts:
        rows = table[bad]
    assert counts["synchronizations"] == counts["downloads"] == 0
    with pytest.raises(IndexError, match="size 3, got 7"):
        paddle.device.synchronize()
    assert rows.tolist() == [[1, 1], [0, 0]]


def test_a_replayed_step_reports_a_bad_index(on_gpu):
    table = paddle.ones([3, 2])
    step = paddle.jit.to_static(
        lambda x: F.embedding(x, table).cumsum(0).tanh().sum(0).cumsum(0), full_graph=True
    )
    for _ in range(6):
        step(ids(0, 2)).numpy()
    with pytest.raises(IndexError, match=r"ids in \[0, 3\), got 3"):
        step(ids(0, 3)).numpy()


def test_a_misaligned_view_is_refused():
    with pytest.raises(ValueError, match="multiples of 8 bytes"):
        gpu_kernel("reinterpret")(*uploaded(misaligned(np.ones(4, FLOAT32))), INT64, 4)
    assert on_gpu("reinterpret", np.ones(4, FLOAT32), INT64, 4)[0].shape == (2,)
