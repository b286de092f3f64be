"""Ranking and searching. NaN counts as the largest value, and equal elements keep their order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import LARGE, row_major
from oarlock.backends.cpu.native import ordering as native
from oarlock.foundation.dtypes import FLOAT32, HALF, Array

# Elements from which packing keys repays its passes.
_MANY = 512
_LOW_HALF = 2**32 - 1
# A heap beats partitioning when few elements ever enter it.
_LEAST_LENGTH_PER_LEADER = 32
# A loop finds the extremes of neighbouring columns at once. Short rows are turned into columns.
_FEWEST_COLUMNS = 4
_LONGEST_TURNED = 31


def comparable(x: Array) -> Array:
    # bfloat16 has no consistent order for NaN.
    return x.astype(FLOAT32) if x.dtype in HALF else x


def _suits_loop(x: Array, length: int) -> bool:
    return bool(x.size >= LARGE and x.dtype == FLOAT32 and length < 2**31)


def extreme_positions(x: Array, axis: int, largest: bool) -> Any:
    """`argmax` or `argmin`: the first position of the extreme, or of a NaN."""
    x, length = comparable(x), x.shape[axis]
    if not _suits_loop(x, length):
        return x.argmax(axis) if largest else x.argmin(axis)
    order = sorted(range(x.ndim), key=lambda each: -abs(x.strides[each]))
    place, stored = order.index(axis), x.transpose(order)
    before, after = stored.shape[:place], stored.shape[place + 1 :]
    stacked = row_major(stored).reshape(math.prod(before), length, math.prod(after))
    if stacked.shape[2] >= _FEWEST_COLUMNS:
        positions = native.extreme_positions(stacked, largest)
    elif stacked.shape[2] == 1 and length <= _LONGEST_TURNED:
        positions = native.extreme_positions(row_major(stacked.T), largest)
    else:
        positions = stacked.argmax(1) if largest else stacked.argmin(1)
    kept = [each for each in order if each != axis]
    return positions.reshape((*before, *after)).transpose(np.argsort(kept))


def leading_positions(x: Array, axis: int, count: int, descending: bool) -> Array:
    """The first `count` of the positions that sort `x` along `axis`."""
    x = np.moveaxis(comparable(x), axis, -1)
    length = x.shape[-1]
    keys = None
    if _suits_loop(x, length) and 0 < count <= length // _LEAST_LENGTH_PER_LEADER:
        rows = row_major(x).reshape(-1, length)
        keys = native.leading_keys(rows, count, descending).reshape(*x.shape[:-1], count)
    elif x.size >= _MANY and length <= _LOW_HALF:
        keys = _packed_keys(x, descending)
    if keys is not None:
        if 0 < count < keys.shape[-1] // 2:
            keys.partition(count - 1)
            keys = keys[..., :count]
        keys.sort()
        order = keys[..., :count] & _LOW_HALF
    elif descending:
        # Reversing before and after keeps equal elements in their order.
        order = length - 1 - x[..., ::-1].argsort(stable=True)[..., ::-1][..., :count]
    else:
        order = x.argsort(stable=True)[..., :count]
    return np.ascontiguousarray(np.moveaxis(order, -1, axis))


def _packed_keys(x: Array, descending: bool) -> Array | None:
    """Each element's rank above its position, in int64, if the ranks fit in 32 bits.

    No two are equal, so NumPy's vectorised sort, which is not stable, gives the stable order.
    """
    if x.dtype == FLOAT32:
        bits = x.view(np.int32)
        ranks = np.minimum(bits & 0x7FFF_FFFF, 0x7F80_0001)  # All NaNs are alike.
        signs = (bits >> 31) * (ranks <= 0x7F80_0000)
        ranks ^= signs
        ranks -= signs
    elif x.dtype.kind in "biu" and int(x.min()) >= -(2**31) and int(x.max()) < 2**31:
        ranks = x
    else:
        return None
    keys: Array = ranks.astype(np.int64, order="C")
    if descending:
        np.invert(keys, out=keys)
    keys <<= 32
    keys |= np.arange(x.shape[-1])
    return keys


def search_sorted(sequence: Array, values: Array, right: bool) -> Array:
    """`np.searchsorted`, also for a batch of sequences that each have a row of values."""
    sequence, values = comparable(sequence), comparable(values)
    if sequence.ndim == 1:
        return np.asarray(np.searchsorted(sequence, values, "right" if right else "left"), np.int64)
    # All rows bisect at once: each round settles one bit of every answer.
    length = sequence.shape[-1]
    places = np.zeros(values.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        further = np.minimum(places + (1 << bit), length)
        passed = np.take_along_axis(sequence, further - 1, -1)
        advances = ~_is_before(values, passed) if right else _is_before(passed, values)
        places = np.where(advances, further, places)
    return places


def _is_before(x: Array, y: Array) -> Array:
    before: Array = ~(x >= y) & (x == x)
    return before
