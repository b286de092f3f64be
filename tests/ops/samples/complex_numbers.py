import numpy as np

from oarlock.foundation.dtypes import FLOAT32
from tests.ops.samples import Row, real

NUMBERS = real(2, 3) + 1j * real(2, 3)

# With no real sample that gives a real result, only the test of complex gradients applies.
ROWS = [
    Row("conj", lambda x: x.real - 1j * x.imag if x.imag.any() else x, (real(2, 3),), (NUMBERS,)),
    Row("abs", lambda x: np.hypot(x.real, x.imag), (NUMBERS,), derivatives=0),
    Row("imaginary_part", lambda x: ((x - x.conj()) / 2j).real, (NUMBERS,), derivatives=0),
    Row(
        "from_parts",
        lambda real, imag: real + 1j * imag,
        (real(2, 3), real(3)),
        derivatives=0,
        dtypes=(FLOAT32,),
    ),
]
