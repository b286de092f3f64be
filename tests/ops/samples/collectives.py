import numpy as np

from tests.ops.samples import Row, real

# In a job of one rank. tests/distributed runs them on several.
ROWS = [
    Row("all_reduce", lambda x, *_: x, (real(2, 3), "sum", 0), (real(3), "max", 0)),
    Row("all_gather", lambda x, *_: x[np.newaxis], (real(2, 3), 1, 0)),
    Row("broadcast_from", lambda x, *_: x, (real(2, 3), 0, 0)),
    Row("sum_across_ranks", lambda x, _: (x, ...), (real(2, 3), None)),
]
