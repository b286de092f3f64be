"""Dropout's generator, in NumPy. Whether an element is kept is a hash of its position and a seed.

So any part of a mask can be made at any time, by any thread, and none has to be stored.
"""

from __future__ import annotations

import math

import numpy as np

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

# Each round mixes in one word of the seed, then does `x ^= x >> shift` and `x *= multiplier`.
ROUNDS = ((17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB))
# The hash's leading bits are the draw.
DRAW_BITS = 24


def least_kept(p: float) -> int:
    """The draws from this one up have the probability `1 - p`."""
    return math.ceil(math.ldexp(p, DRAW_BITS))


def kept(shape: Shape, seed: Array, p: float) -> Array:
    """Positions are row-major, and count modulo 2**32."""
    x = np.arange(math.prod(shape)).astype(np.uint32)
    for word, (shift, multiplier) in zip(seed.astype(np.uint32), ROUNDS, strict=True):
        x ^= word
        x ^= x >> shift
        x *= multiplier
    return (x >> (32 - DRAW_BITS) >= least_kept(p)).reshape(shape)


def drop(x: Array, seed: Array, p: float, factor: float) -> Array:
    return np.where(kept(x.shape, seed, p), x * factor, 0)


def upscaling(p: float) -> float:
    """The factor on what is kept that leaves the mean as it was."""
    return 1 / (1 - p) if p < 1 else 1.0
