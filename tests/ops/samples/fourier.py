import numpy as np

from oarlock.foundation.dtypes import FLOAT32
from tests.ops.samples import Row, integers, real

DIVIDING = {"backward": 0, "ortho": 0.5, "forward": 1}


def fourier(x, axes, inverse, norm):
    for axis in axes:
        n = x.shape[axis]
        waves = np.exp((2j if inverse else -2j) * np.pi / n * np.outer(range(n), range(n)))
        scale = n ** -(1 - DIVIDING[norm] if inverse else DIVIDING[norm])
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ waves * scale, -1, axis)
    return x


def half_spectrum(x, axes, norm):
    return fourier(x, axes, False, norm).take(range(x.shape[axes[-1]] // 2 + 1), axes[-1])


def from_half_spectrum(x, axes, length, norm):
    x = np.moveaxis(fourier(x, axes[:-1], True, norm), axes[-1], -1)
    whole = np.concatenate([x, x[..., (length - 1) // 2 : 0 : -1].conj()], -1)
    return np.moveaxis(fourier(whole, [-1], True, norm).real, -1, axes[-1])


def frames(x, width, hop):
    return np.stack([x[..., at : at + width] for at in range(0, x.shape[-1] - width + 1, hop)], -2)


def overlap_add(x, hop, length):
    total = np.zeros((*x.shape[:-2], length), x.dtype)
    for row in range(x.shape[-2]):
        total[..., row * hop : row * hop + x.shape[-1]] += x[..., row, :]
    return total


SPECTRUM = real(2, 3, 3) + 1j * real(2, 3, 3)
# The test of complex gradients checks these.
COMPLEX = {"derivatives": 0, "dtypes": (FLOAT32,)}

ROWS = [
    Row(
        "fourier",
        fourier,
        (real(2, 4), (1,), False, "backward"),
        (SPECTRUM, (2, 0), True, "ortho"),
        (SPECTRUM, (1,), False, "forward"),
        **COMPLEX,
    ),
    Row(
        "half_spectrum",
        half_spectrum,
        (real(2, 4), (1,), "backward"),
        (real(2, 5, 3), (2, 1), "forward"),
        **COMPLEX,
    ),
    Row(
        "from_half_spectrum",
        from_half_spectrum,
        (SPECTRUM, (2,), 4, "backward"),
        (SPECTRUM, (2, 1), 5, "ortho"),
        **COMPLEX,
    ),
    Row("frames", frames, (real(2, 8), 3, 2), (real(7), 2, 3), (integers(0, 9, 4), 4, 1)),
    Row("overlap_add", overlap_add, (real(2, 3, 3), 2, 8), (real(2, 2), 3, 7)),
]
