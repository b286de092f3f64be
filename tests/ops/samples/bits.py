import math

import numpy as np

from tests.ops.samples import Row, integers, real

SHIFTS = (integers(-99, 99, 2, 3), integers(1, 5, 3))
PAIRS = (integers(-30, 30, 2, 3), integers(-30, 30, 3))

ROWS = [
    Row("left_shift", lambda x, y: x * 2**y, SHIFTS),
    Row("right_shift", lambda x, y: x // 2**y, SHIFTS),
    Row("unsigned_right_shift", np.vectorize(lambda x, y: int(x) % 2**64 // 2 ** int(y)), SHIFTS),
    Row("gcd", np.vectorize(math.gcd), PAIRS),
    Row("lcm", np.vectorize(math.lcm), PAIRS),
    Row("signbit", lambda x: x < 0, (real(2, 3),)),
    Row("copysign", np.vectorize(math.copysign), (real(2, 3), real(3))),
    Row("hypot", np.vectorize(math.hypot), (real(2, 3), real(3))),
    Row("nextafter", np.vectorize(math.nextafter), (real(2, 3), real(3))),
    Row("binary_exponent", np.vectorize(lambda x: math.frexp(x)[1]), (real(2, 3),)),
]
