import itertools

import numpy as np
import pytest

from oarlock.backends.cpu.native import normalization as native
from oarlock.backends.cpu.normalization import batch_norm_grad
from oarlock.backends.cpu.reference import normalization as reference
from oarlock.backends.shared.channel_maps import RELU, RELU6, ChannelMap
from tests.backends.support import assert_close, normal, stored_as, wide

SHAPES = [(1, 1), (37, 21), (2500, 48), (300, 133)]


def random_map(rng, channels):
    return ChannelMap(*rng.standard_normal((3, channels)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mean", [0, 1000])
def test_moments(any_target, ran, shape, mean):
    x = normal(np.random.default_rng(0), *shape) + np.float32(mean)
    found = native.moments(x)
    assert ran() == {"channel_moments", "merge"}
    np.testing.assert_allclose(found.mean, wide(x).mean(0), rtol=0, atol=1e-5)
    np.testing.assert_allclose(found.variance, wide(x).var(0), rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES[1:3])
def test_normalize(any_target, ran, shape):
    rng = np.random.default_rng(1)
    x, z = 4 * normal(rng, *shape), normal(rng, *shape)
    x_map, z_map = random_map(rng, shape[1]), random_map(rng, shape[1])
    for residual, relu in itertools.product(
        [(None, None), (z, None), (z, z_map)], [None, RELU, RELU6]
    ):
        y, mask = native.normalize(x, x_map, *residual, relu)
        assert ran() == {"channel_table", "normalize"}
        expected, expected_mask = reference.normalize(wide(x), x_map, *residual, relu)
        assert_close(y, expected)
        np.testing.assert_array_equal(mask, expected_mask)


def test_relu_keeps_nan():
    x = np.array([[np.nan, -1, 2]], np.float32)
    y, mask = native.normalize(
        x, ChannelMap(np.zeros(3), np.ones(3), np.zeros(3)), None, None, RELU
    )
    np.testing.assert_array_equal(y, [[np.nan, 0, 2]])
    assert mask.tolist() == [[0b100, 0]]


@pytest.mark.parametrize("shape", SHAPES[1:3])
@pytest.mark.parametrize("relu", [None, RELU])
def test_backward_passes(any_target, ran, shape, relu):
    rng = np.random.default_rng(2)
    dy, x, x_map = normal(rng, *shape), normal(rng, *shape), random_map(rng, shape[1])
    mask = reference.normalize(x, x_map, None, None, relu)[1]
    sums = native.gradient_sums(dy, mask, x, x_map.center)
    assert ran() == {"channel_table", "gradient_sums", "add_up_gradient_sums"}
    assert_close(np.array(sums), np.array(reference.gradient_sums(dy, mask, x, x_map.center)))
    gain = rng.standard_normal(shape[1])
    for through_moments, keep_masked in ((None, False), (x_map, False), (x_map, True)):
        dx, masked = native.input_grad(dy, mask, gain, x, through_moments, keep_masked)
        assert ran() == {"channel_table", "normalize_grad"}
        expected = reference.input_grad(wide(dy), mask, gain, x, through_moments, keep_masked)
        assert_close(dx, expected[0])
        np.testing.assert_array_equal(masked, expected[1])


def test_row_major_images_take_their_gradient_where_they_lie(ran):
    rng = np.random.default_rng(3)
    (dy, x), weight = normal(rng, 2, 5, 7, 89, 91), normal(rng, 7)
    x += 1000
    statistics = wide(x).mean((0, 2, 3)), wide(x).var((0, 2, 3)), 1, 1e-5, True, False
    actual = batch_norm_grad(dy, None, x, weight, *statistics)
    assert ran() == {"elementwise"}
    expected = batch_norm_grad(
        wide(stored_as(dy, (0, 2, 3, 1))), None, wide(x), weight, *statistics
    )
    for mine, exact in zip(actual[:3], expected[:3], strict=True):
        assert_close(mine, exact, 1e-6)
