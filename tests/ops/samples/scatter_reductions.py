import numpy as np

from tests.ops.samples import Row, real
from tests.ops.samples.gather import REPEATED, WRITES, scattering


def extreme(x, indices, value, largest):
    return scattering(np.maximum if largest else np.minimum)(x, indices, value)


ROWS = [
    Row("multiply_at", scattering(lambda old, new: old * new), *WRITES),
    Row(
        "multiply_at",
        scattering(lambda old, new: old * new),
        (real(3), [REPEATED], np.array([0, 2, 0, 0.5])),
        (real(3), [REPEATED], np.array([0, 0, 3, 0.5])),
        derivatives=2,
    ),
    Row("extreme_at", extreme, *((*write, up) for write in WRITES for up in (False, True))),
]
