"""How far one run's results are from another's."""

import math

import numpy as np


def errors(ours, theirs):
    """Each array's relative error, by (group, name). Infinite where the two differ in kind."""
    found = {}
    for group, arrays in theirs.items():
        # Some gradients are zero but for rounding, such as that of a bias before a batch norm.
        floor = 0.01 * np.median([size for size in map(_rms, arrays.values()) if size] or [1])
        for name in sorted(arrays.keys() | ours[group].keys()):
            found[group, name] = _error(ours[group].get(name), arrays.get(name), floor)
    return found


def _error(actual, expected, floor):
    if actual is None or expected is None:
        return math.inf
    if (actual.shape, actual.dtype.kind) != (expected.shape, expected.dtype.kind):
        return math.inf
    error = _rms(np.subtract(actual, expected, dtype=np.float64)) / max(_rms(expected), floor)
    return math.inf if math.isnan(error) else float(error)


def _rms(array):
    return math.sqrt(np.square(array, dtype=np.float64).sum() / max(array.size, 1))
