"""Ranking and searching. NaN counts as the largest value, and equal elements keep their order."""

from __future__ import annotations

import numpy as np

from oarlock.foundation.dtypes import FLOAT32, HALF, Array

# Elements from which packing keys repays its passes.
_MANY = 512
_LOW_HALF = 2**32 - 1


def comparable(x: Array) -> Array:
    # bfloat16 has no consistent order for NaN.
    return x.astype(FLOAT32) if x.dtype in HALF else x


def leading_positions(x: Array, axis: int, count: int, descending: bool) -> Array:
    """The first `count` of the positions that sort `x` along `axis`."""
    x = np.moveaxis(comparable(x), axis, -1)
    length = x.shape[-1]
    keys = _packed_keys(x, descending) if x.size >= _MANY and length <= _LOW_HALF else None
    if keys is not None:
        if 0 < count < length // 2:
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
