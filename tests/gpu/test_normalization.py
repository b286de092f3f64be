"""Batch and group norm at the sizes where their grids change: tiles, rounds and ragged channels."""

import numpy as np
import pytest

from oarlock.backends.cuda.channels import sweep
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.shared.channel_maps import mask_bytes
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from tests.gpu.kernel_calls import assert_near, checked, in_float64, on_gpu

SHAPES = [
    ((3000, 1), 1, FLOAT32),
    ((7, 3, 41), 1, FLOAT32),
    ((3, 1000), 1, FLOAT32),
    ((2, 5, 7, 1000), 3, FLOAT16),
    ((3, 24, 9, 11), 1, FLOAT16),
    ((2, 3, 4, 5, 2056), 4, FLOAT16),
    ((5, 12, 13, 64), 3, BFLOAT16),
    ((2, 9, 3, 4, 5), 1, FLOAT64),
    ((1, 8, 1, 1), 1, FLOAT16),
    ((0, 8, 3), 1, FLOAT16),
    ((4, 0, 3), 1, FLOAT16),
]


def normal(shape, dtype, seed=0):
    return np.random.default_rng(seed).normal(1, 2, shape).astype(dtype)


def vectors(count, channels, dtype):
    return list(np.abs(normal((channels, count), computed_as(dtype), 1)).T + 0.5)


@pytest.fixture(params=["whole GPU", "one multiprocessor"])
def any_grid(request, monkeypatch):
    """On a small GPU each thread takes many rows, as it does with real images."""
    if request.param == "one multiprocessor":
        monkeypatch.setattr(sweep.session, "multiprocessors", lambda: 1)
        monkeypatch.setattr(sweep, "_MOST_ROWS", 19)
    sweep._sweep.cache_clear()
    yield
    sweep._sweep.cache_clear()


@pytest.mark.parametrize(("shape", "axis", "dtype"), SHAPES)
@pytest.mark.parametrize("from_batch", [True, False])
def test_batch_norm_and_its_masked_gradient(shape, axis, dtype, from_batch, any_grid):
    x, channels = normal(shape, dtype), shape[axis]
    dy = x + normal(shape, dtype, 2)
    weight, bias, *given = vectors(4, channels, dtype)
    given = (None, None) if from_batch else given
    _, mean, variance = checked("batch_norm", x, weight, bias, *given, axis, 1e-5)
    rows = np.prod(np.delete(shape, axis))
    mask = np.random.default_rng(3).integers(0, 256, (rows, mask_bytes(channels)), np.uint8)
    checked("batch_norm_grad", dy, mask, x, weight, mean, variance, axis, 1e-5, from_batch, True)


@pytest.mark.parametrize(("shape", "axis", "dtype"), SHAPES)
def test_group_norm_and_its_gradient(shape, axis, dtype, any_grid):
    x, dy, channels = normal(shape, dtype), normal(shape, dtype, 2), shape[axis]
    weight, bias = vectors(2, channels, dtype)
    for groups in {1, 4 if channels % 4 == 0 else channels}:
        _, center, scale = checked("group_norm", x, weight, bias, groups, axis, 0.1)
        checked("group_norm_grad", dy, x, weight, center, scale, axis)


def test_more_partial_sums_than_the_threads_that_add_them():
    x = normal((9000, 64), FLOAT16)
    assert sweep.for_sum(x[None]).grid[1] > 64
    first = checked("batch_norm", x, None, None, None, None, 1, 1e-5)
    again = on_gpu("batch_norm", x, None, None, None, None, 1, 1e-5)
    assert [each.tobytes() for each in first] == [each.tobytes() for each in again]


@pytest.mark.parametrize("first_row", [1e4, 0])
def test_a_large_mean_costs_no_digits(first_row, any_grid):
    x, dy = normal((5000, 3), FLOAT32) + 1e4, normal((5000, 3), FLOAT32, 2)
    x[0] = first_row
    arguments = x, None, None, None, None, 1, 1e-5
    _, mean, variance = checked("batch_norm", *arguments)
    assert_near([mean, variance], in_float64("batch_norm", *arguments)[1:], 1e-6)
    checked("batch_norm_grad", dy, None, x, None, mean, variance, 1, 1e-5, True, False)
    _, center, scale = checked("group_norm", x[None], None, None, 1, 2, 1e-5)
    checked("group_norm_grad", dy[None], x[None], None, center, scale, 2)


def test_a_nan_spoils_its_own_channel_and_passes_the_relu():
    x = normal((40, 8), FLOAT16)
    x[17, 2] = np.nan
    y, mean, variance = on_gpu("batch_norm", x, None, None, None, None, 1, 1e-5)
    terms = [np.ones(8, FLOAT32), np.zeros(8, FLOAT32), mean, variance]
    (rectified,) = on_gpu("normalize_and_rectify", x, terms, None, [], 1, 1e-5)
    assert (np.isnan(y) == (np.arange(8) == 2)).all()
    np.testing.assert_array_equal(rectified, np.maximum(y, 0))
