import numpy as np


def assert_close(actual, expected, tolerance=2e-5):
    """Relative to the largest element, as the error of a sum is."""
    assert actual.shape == expected.shape
    scale = np.abs(expected).max(initial=1e-3)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def wide(array):
    return None if array is None else array.astype(np.float64)


def integers(rng, low, high, count=2):
    return tuple(int(n) for n in rng.integers(low, high, count))


def stored_as(array, order):
    """The same values, with the axes in memory from `order[0]`, the outermost."""
    return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))
