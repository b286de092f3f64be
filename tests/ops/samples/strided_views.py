import numpy as np

from oarlock.foundation.dtypes import INT32, UINT8
from tests.ops.samples import Row, integers, real


def windows(x, size, step):
    starts = range(0, x.shape[-1] - size + 1, step)
    return np.stack([x[..., start : start + size] for start in starts], -2)


def strided(x, shape, strides, offset):
    positions = [offset + np.dot(at, strides) for at in np.ndindex(shape)]
    return x[np.array(positions, int)].reshape(shape)


def reinterpreted(x, dtype, itemsize):
    return np.frombuffer(x.tobytes(), dtype).reshape(*x.shape[:-1], -1)


ROWS = [
    Row("windows", windows, (real(2, 5), 3, 1), (real(2, 7), 2, 3), (real(3), 3, 2)),
    Row("strided", strided, (real(9), (2, 3), (1, 2), 1), (real(4), (3, 2), (0, 1), 2)),
    Row(
        "reinterpret",
        reinterpreted,
        (integers(-9, 9, 2, 3), INT32, 8),
        (integers(-9, 9, 3).astype(np.int8), UINT8, 1),
    ),
]
