from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from tests.ops.samples import Row, between, integers, positive

TYPES = (((4, 5), FLOAT32), ((), FLOAT64), ((), FLOAT32), ((0, 2), FLOAT16), ((3,), BFLOAT16))

ROWS = [
    Row("random_uniform", None, *((*kind, -1, 2, None) for kind in TYPES), ((), FLOAT32, 0, 1, 7)),
    Row("random_normal", None, *TYPES),
    Row("random_integers", None, ((4, 5), INT64, -9, 9), ((), INT32, 0, 3)),
    Row("random_poisson", None, (positive(4, 5),), (positive(),), derivatives=0),
    Row("random_gamma", None, (positive(4, 5),), (positive(),)),
    Row("random_binomial", None, (integers(5, 9, 4, 5), between(0.2, 0.8, 5))),
    Row("random_categories", None, (positive(4, 6), 5, False), (positive(6), 9, True)),
    Row("random_permutation", None, (20, INT64), (3, FLOAT32), (0, INT32)),
]
