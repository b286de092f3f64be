import numpy as np
import pytest

from oarlock.backends.cpu import ordering
from tests.backends.support import normal, stored_as, wide

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42]


def with_ties(rng, *shape):
    x = normal(rng, *shape).round(1)
    x.flat[rng.integers(x.size, size=70)] = SPECIAL * 10
    return x


@pytest.mark.parametrize("descending", [False, True])
def test_the_heap_finds_what_a_stable_sort_does(any_target, ran, descending):
    x = with_ties(np.random.default_rng(0), 3, 1003, 12)
    x[0, :, :4] = np.stack(
        [np.arange(1003), -np.arange(1003), [np.nan] * 1003, [-np.inf] * 1003], 1
    )
    x[1, :, 0] = np.resize([0.0, -0.0, -0.0], 1003)
    for count in (1, 2, 13, 30):
        expected = ordering.leading_positions(wide(x), 1, count, descending)
        actual = ordering.leading_positions(x, 1, count, descending)
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert "leading_keys" in ran()


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2)])
def test_the_first_extreme_along_any_axis(any_target, ran, order):
    x = stored_as(with_ties(np.random.default_rng(1), 3, 19, 15, 41), order)
    for axis in range(4):
        for largest, expected in [(True, x.argmax(axis)), (False, x.argmin(axis))]:
            actual = ordering.extreme_positions(x, axis, largest)
            np.testing.assert_array_equal(actual, expected, strict=True)
    assert "extreme_positions" in ran()
