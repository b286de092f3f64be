"""Large picks and updates, which go by offsets, against NumPy's own indexing."""

import itertools

import numpy as np
import pytest

from oarlock.backends.cpu import picking
from tests.backends.support import normal, stored_as

SHAPE = (5, 120, 20)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(
    "index_shapes", [[()], [(3,)], [(2, 3)], [(110, 1), (2,)], [(2, 1), (), (picking.MANY,)]]
)
def test_any_dense_layout_agrees_with_numpy(order, index_shapes):
    random = np.random.default_rng(0)
    x = random.random(SHAPE).transpose(order).copy().transpose(np.argsort(order))
    pairs = zip(SHAPE, index_shapes, strict=False)
    indices = tuple(np.asarray(random.integers(-n, n, shape, np.int8)) for n, shape in pairs)
    taken = picking.take(x, indices)
    np.testing.assert_array_equal(taken, x[indices], strict=True)
    assert not np.shares_memory(taken, x)
    for value in (taken, np.array(2.0)):
        expected = x.copy()
        np.add.at(expected, indices, value)
        picking.combine(np.add, x, indices, value)
        np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    ("shape", "order", "index_shapes"),
    [
        ((50, 83), (0, 1), [(20, 31)]),
        ((50, 83), (1, 0), [(700,)]),
        ((9, 5, 16, 3), (1, 0, 2, 3), [(150,)]),
        ((9, 5, 16, 3), (3, 1, 0, 2), [(50, 1), (15,)]),
        ((100,), (0,), [(40_001,)]),
        ((3, 40_001), (0, 1), [()]),
        ((7, 100), (1, 0), [(7, 1), (7, 5001)]),
        ((7, 3, 9), (0, 1, 2), [(5, 1, 2051), (), (4, 1)]),
    ],
)
def test_generated_loops_give_numpys_bits(any_target, ran, monkeypatch, shape, order, index_shapes):
    monkeypatch.setattr(picking, "HUGE", 1)
    rng = np.random.default_rng(1)
    x = stored_as(normal(rng, *shape), order)
    pairs = zip(shape, index_shapes, strict=False)
    indices = tuple(np.asarray(rng.integers(-n, n, each, np.int8)) for n, each in pairs)
    taken = picking.take(x, indices)
    np.testing.assert_array_equal(taken, x[indices], strict=True)
    are_elements = len(indices) == x.ndim > 1
    assert ran() == {"elements" if are_elements else "gather"}
    for value in (taken, normal(rng, *taken.shape), x[(0,) * len(indices) + (...,)]):
        expected = x.copy()
        np.add.at(expected, indices, value.copy())
        picking.combine(np.add, x, indices, value)
        np.testing.assert_array_equal(x, expected)
        # A value that overlaps the target is left to NumPy.
        assert bool({"elements", "scatter_add"} & ran()) != np.shares_memory(x, value)
