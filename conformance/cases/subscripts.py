"""`x[index]` and `x[index] = value`."""

import numpy as np

from conformance.language import booleans, check, each, integers, normal, tensor

X = normal(2, 3, 4)
ALL = slice(None)
ROWS = tensor([True, False])
COLUMNS = tensor([True, False, True])


def read(x, index):
    return x[index]


def written(x, index, value):
    x = x.clone()
    x[index] = value
    return x


PLAIN = each(
    0, -1, 2, None, ..., (), (1, -2), (1, 2, 3), (..., 1), (None, ..., None), (0, None, ALL, -1),
    slice(1, 0), slice(-100, 100), (ALL, slice(5, 0, -2)), (..., slice(None, None, -1)),
    (ALL, slice(1, None), slice(0, 3, 2)), tensor(1), np.array(1), np.int64(1), (0, 0, 0, 0),
    (..., ...), slice(None, None, 0),
)  # fmt: skip
PICKED = each(
    [1, 0], [-1], range(2), np.array([1, 0]), tensor([1]), tensor([1, 0], "int32"), [[0], [1]],
    (ALL, [0, 2]), (..., [3, 1]), (0, ALL, [1, 2]), (tensor(0), ALL, [1, 2]), ([0, 1], 0, [1, 2]),
    ([0, 1], ALL, [1, 2]), (ALL, [0, 1], [1, 2]), ((0, 1), (1, 2)), ([[0], [1]], [0, 2]),
    (ALL, tensor([[0], [2]])),  ([0, 1], [0, 1, 2]),
    tensor([0.0], grad=False),
)  # fmt: skip
MASKED = each(
    True, False, tensor(True), (ALL, True), [True, False], np.array([False, True]), ROWS,
    (ALL, COLUMNS), (ROWS, 1), (ROWS, ALL, tensor([1, 2])), booleans(2, 3), booleans(2, 3, 4),
     (ALL, booleans(3, 4)), tensor([False, False]), COLUMNS,
)  # fmt: skip

check(read, X, each(PLAIN, PICKED, MASKED, [], [0, 0, 1], ([0, 0], [1, 1]), [tensor(0), tensor(1)]))
check(read, normal(), each(None, ..., 0, True))
check(read, normal(0, 3), each(ALL, (ALL, 1), (ALL, [0, 2])))
check(read, each(integers(3), booleans(3), normal(3, dtype="float16")), each([2, 0], COLUMNS, 1))
eager = check.using(static=False)
eager(lambda x, start, stop: x[start:stop], X, each(tensor(0), tensor([1])), tensor(2))
check(written, X, each(PLAIN, PICKED, MASKED), 9)
check(
    written, X, each(0, (ALL, 1), (ALL, [0, 2]), ([0, 1], [2, 0]), ROWS), each(normal(4), normal(3))
)
check(written, X, (0, ALL, [1, 2]), normal(2))
check(written, X, (ALL, slice(None, None, -2)), normal(2, 2, 4))
check(written, X, 0, each(np.ones([1, 1, 4]), np.arange(4), integers(4), True, normal()))
check(written, each(integers(3), booleans(3)), 0, each(1.7, 0, tensor(2.7, grad=False)))
check(written, normal(), each(None, ...), 2)
check(read, X, (..., booleans(4)))
