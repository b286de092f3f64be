import numpy as np

from tests.ops.samples import Row, real

TARGETS, SOURCES = np.array([0, 3, 0, 1, 0, 3]), np.array([2, 0, 2, 4, 1, 3])
# Far enough apart for every dtype to agree on the largest.
DISTINCT = np.array([3.0, 9, 4, 1, 5, 2, 8, 6, 0, 7]).reshape(5, 2)


def mix_rows(x, weights, targets, sources, size):
    out = np.zeros((size, x.shape[1]))
    for weight, target, source in zip(weights, targets, sources, strict=True):
        out[target] += weight * x[source]
    return out


def largest_rows(x, targets, sources, size):
    return [
        [max(sources[targets == target], key=column.__getitem__, default=-1) for column in x.T]
        for target in range(size)
    ]


ROWS = [
    Row("mix_rows", mix_rows, (real(5, 3), real(6), TARGETS, SOURCES, 4)),
    Row(
        "row_products",
        lambda x, y, x_rows, y_rows: (x[x_rows] * y[y_rows]).sum(1),
        (real(4, 3), real(5, 3), TARGETS, SOURCES),
    ),
    Row("largest_rows", largest_rows, (DISTINCT, TARGETS, SOURCES, 4)),
]
