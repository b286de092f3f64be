import numpy as np

from oarlock.foundation.dtypes import BFLOAT16, FLOAT32, FLOAT64
from tests.ops.samples import Row, real

SEED = np.array([5, -(2**40) - 7, 2**31 + 11])


def drop(x, seed, p, factor):
    def draw(word):
        rounds = (17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB)
        for part, (shift, multiplier) in zip(seed.tolist(), rounds, strict=True):
            word = (word ^ part) % 2**32
            word = (word ^ word >> shift) * multiplier % 2**32
        return (word >> 8) / 2**24

    return x * factor * (np.reshape([draw(i) for i in range(x.size)], x.shape) >= p)


ROWS = [
    Row("dropout_seed", None, ()),
    Row("drop", drop, (real(2, 3, 4), SEED, 0.4, 2.0), (real(), SEED, 0.0, 1.0)),
    Row(
        "dropout_mask",
        None,
        ((8, 8), 0.5, 2.0, FLOAT32),
        ((), 0.1, 1.0, FLOAT64),
        ((0, 2), 0.5, 2.0, FLOAT32),
        ((3,), 1.0, 1.0, BFLOAT16),
    ),
    Row("apply_mask", np.multiply, (real(2, 3), np.array([2.0, 0, 2]))),
]
