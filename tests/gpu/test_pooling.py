"""Pooling with whole vectors of channels, and with windows that several threads share."""

import numpy as np
import pytest

from oarlock.backends.cuda.kernels import pooling
from oarlock.foundation.dtypes import FLOAT16, FLOAT32
from oarlock.foundation.windows import AdaptivePool, Pool
from tests.gpu.kernel_calls import checked, on_gpu


def assert_pools_agree(x, pool, exclusive=True):
    generator = np.random.default_rng(1)
    y, where = checked("max_pool2d", x, pool, True)
    dy = generator.normal(size=y.shape).astype(x.dtype)
    checked("max_unpool", dy, where, x.shape, pool, True)
    checked("take_pooled", x, where, pool, True)
    checked("avg_pool2d", x, pool, exclusive, True)
    checked("avg_unpool", dy, x.shape, pool, exclusive, True)


def with_ties(shape, dtype):
    return np.random.default_rng(0).integers(-3, 9, shape).astype(dtype)


def test_any_window_that_reaches_the_image():
    generator = np.random.default_rng(0)
    for _ in range(40):
        size, stride, before, after = generator.integers(0, 5, (4, 2))
        pairs = size + 1, stride + 1, np.minimum(before, size), after
        pool = Pool(*(tuple(pair.tolist()) for pair in pairs), bool(generator.integers(2)))
        x = with_ties((2, *generator.integers(5, 12, 2), 3), FLOAT32)
        if all(start < stop for i in (0, 1) for start, stop, _ in pool.extents(i, x.shape[i + 1])):
            assert_pools_agree(x, pool, bool(generator.integers(2)))


@pytest.mark.parametrize(
    ("shape", "pool"),
    [
        ((2, 12, 12, 16), Pool((3, 3), (2, 2), (1, 1), (1, 1))),
        ((2, 7, 7, 40), AdaptivePool((1, 1))),
        ((1, 70, 61, 8), AdaptivePool((1, 1))),
        ((2, 23, 40, 8), AdaptivePool((3, 2))),
        ((2, 3, 4, 8), AdaptivePool((7, 5))),
        ((1, 20, 20, 8), Pool((13, 13), (4, 5), (12, 6), (6, 9), True)),
    ],
)
def test_half_precision_in_vectors(shape, pool):
    assert_pools_agree(with_ties(shape, FLOAT16), pool)


@pytest.mark.parametrize("pool", [Pool((2, 2), (2, 2)), AdaptivePool((1, 1))])
def test_the_last_nan_or_else_the_first_largest_wins(pool):
    x = with_ties((1, 12, 12, 3), FLOAT32)
    x[0, [0, 1, 7], [1, 0, 3], 0], x[..., 1] = np.nan, -np.inf
    checked("max_pool2d", x, pool, True)


def test_a_window_in_the_padding():
    x, pool = with_ties((1, 5, 5, 3), FLOAT32), Pool((2, 2), (2, 2), (1, 1), (1, 1), True)
    y, where = on_gpu("max_pool2d", x, pool, True)
    assert (y[0, 3] == np.finfo(FLOAT32).min).all()
    assert (where[0, 3] == -1).all()
    checked("take_pooled", x, where, pool, True)
    checked("max_unpool", np.ones_like(y), where, x.shape, pool, True)
    for exclusive in (True, False):
        checked("avg_pool2d", x, pool, exclusive, True)


def test_offsets_of_64_bits(monkeypatch):
    monkeypatch.setattr(pooling, "_HUGE", 0)
    pooling._plan.cache_clear()
    assert_pools_agree(with_ties((2, 9, 14, 3), FLOAT32), AdaptivePool((2, 3)))
    pooling._plan.cache_clear()
