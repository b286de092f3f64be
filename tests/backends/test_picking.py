"""Large picks and updates, which go by offsets, against NumPy's own indexing."""

import itertools

import numpy as np
import pytest

from oarlock.backends.cpu import picking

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
