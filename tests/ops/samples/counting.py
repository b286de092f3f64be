import numpy as np

from tests.ops.samples import Row, integers, real


def tally(x, weights, length, grows):
    bins = np.arange(max(length, x.max() + 1) if grows else length)
    return ((x == bins[:, None]) * (1 if weights is None else weights)).sum(1)


def bin_numbers(x, edges):
    passed = (x[..., None] >= edges[1:-1]).sum(-1)
    return np.where((x < edges[0]) | (x > edges[-1]), len(edges) - 1, passed)


NUMBERS = integers(0, 5, 8)

ROWS = [
    Row("tally", tally, (NUMBERS, None, 2, True), (NUMBERS, real(8), 3, False), dtypes=()),
    Row("bin_numbers", bin_numbers, (real(2, 5), np.array([-1, 0, 0.5, 1]))),
    Row(
        "ranked",
        lambda x, ranks: np.array(
            [[sorted(a)[i] for i in b] for a, b in zip(x, ranks, strict=True)]
        ),
        (real(3, 5), integers(0, 5, 3, 2)),
    ),
]
