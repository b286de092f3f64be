import itertools

import numpy as np
import pytest

from oarlock.backends.cpu import group_norm, reductions, softmax
from tests.backends.support import assert_close, normal, stored_as, wide

SHAPE = (18, 37, 1, 11, 19)
AXES = [(0,), (1,), (4,), (1, 2), (3, 4), (0, 3), (0, 2, 3, 4), (0, 1, 2, 3, 4)]


def layouts(x):
    yield x
    yield stored_as(x, (0, 2, 3, 4, 1))
    yield x[::-1, ..., ::-1]
    yield np.broadcast_to(x[:1, ..., :1], x.shape)


def test_any_axes_in_any_layout(any_target, ran):
    values = normal(np.random.default_rng(0), *SHAPE)
    for (keepdim, x), axes in itertools.product(enumerate(layouts(values)), AXES):
        keep = bool(keepdim % 2)
        total, mean = reductions.sum_over(x, axes, keep), reductions.mean_over(x, axes, keep)
        assert total.dtype == mean.dtype == np.float32
        np.testing.assert_allclose(total, wide(x).sum(axes, keepdims=keep), 1e-7, strict=False)
        assert_close(mean, wide(x).mean(axes, keepdims=keep), 1e-7)
        largest = reductions.extreme_over(np.maximum, x, axes, keep)
        np.testing.assert_array_equal(largest, x.max(axes, keepdims=keep), strict=True)
        assert "elementwise" in ran()


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_special_values_reach_their_totals_alone(special):
    x = normal(np.random.default_rng(1), *SHAPE)
    x[3, 36, 0, 5, 18] = special
    for axes in AXES:
        total = reductions.sum_over(x, axes, False)
        np.testing.assert_allclose(total, wide(x).sum(axes), 1e-7)
        least = reductions.extreme_over(np.minimum, x, axes, False)
        np.testing.assert_array_equal(least, x.min(axes))


@pytest.mark.parametrize("rows", [20_000, 500_000])
def test_long_sums_do_not_drift(rows):
    x = np.full((rows, 2), 0.1, np.float32)
    for total in (reductions.sum_over(x, (0,), False), reductions.sum_along(x.T, -1)):
        np.testing.assert_allclose(total, rows * float(x[0, 0]), 1e-7)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
@pytest.mark.parametrize("mean", [0, 1000])
def test_group_norm_keeps_its_digits(ran, order, mean):
    rng = np.random.default_rng(2)
    x, dy = stored_as(normal(rng, 3, 18, 67, 37) + mean, order), normal(rng, 3, 18, 67, 37)
    x[0, :, :9] += 50  # The rows that give the pivot are unlike the others.
    weight, bias = normal(rng, 2, 18)

    def results(dy, x, weight, bias):
        out, center, scale = group_norm.group_norm(x, weight, bias, 6, 1, 1e-5)
        return out, *group_norm.group_norm_grad(dy, x, weight, center, scale, 1)

    actual = results(dy, x, weight, bias)
    assert {"group_norm", "group_maps"} & set(ran())
    assert actual[0].strides == x.strides
    for mine, exact in zip(actual, results(*map(wide, (dy, x, weight, bias))), strict=True):
        assert_close(mine, exact, 1e-6)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1)])
@pytest.mark.parametrize("shape, groups", [((70, 35, 55), 7), ((2, 3, 22_001), 3)])
def test_group_norm_without_parameters_repeats_from_its_script(order, shape, groups):
    rng = np.random.default_rng(3)
    for _ in range(3):
        x = stored_as(normal(rng, *shape) + 1, order)
        actual, exact = (
            group_norm.group_norm(v, None, None, groups, 1, 1e-5) for v in (x, wide(x))
        )
        for mine, expected in zip(actual, exact, strict=True):
            assert_close(mine, expected, 2e-6)


@pytest.mark.parametrize("logarithm", [False, True])
def test_softmax_across_memory(ran, logarithm):
    x, upstream = normal(np.random.default_rng(4), 2, 3, 19, 2311) * 5
    x[0, :3, 0] = -np.inf
    result, exact = (softmax.softmax(each, 1, logarithm) for each in (x, wide(x)))
    np.testing.assert_allclose(result, exact, rtol=4e-6, atol=1e-6 * logarithm)
    grad = softmax.softmax_grad(upstream, result, 1, logarithm)
    assert_close(grad, softmax.softmax_grad(wide(upstream), exact, 1, logarithm), 4e-6)
    assert "elementwise" in ran()
