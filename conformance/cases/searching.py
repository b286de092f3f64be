"""Sorting, searching and finding what is distinct."""

from math import inf, nan

from conformance.language import booleans, check, each, integers, normal, tensor

X = normal(2, 3, 4)
TIED = tensor([[1.0, 2, 2, 1, 3], [5, 4, 3, 2, 1], [3, 3, 1, 3, 1]])
ODD = tensor([1, nan, -inf, 3, inf, -0.0])
RUNS = tensor([[1, 1, 2], [1, 1, 2], [2, 2, 0], [1, 1, 2]])
BOUNDS = tensor([1.0, 2, 2, 4], grad=False)

check(each("argmax", "argmin"), each(X, TIED), each(None, 0, -1, 3), each(False, True))
check(each("argmax", "argmin"), each(normal(), integers(4)), dtype=each("int32", "int64"))
check("argmax", input=X, dim=1, keepdims=True)
check(each("sort", "argsort"), each(X, normal(), normal(0, 2), ODD), each(0, -1), each(False, True))
check(each("sort", "argsort"), each(TIED, integers(2, 300)), -1, each(False, True), True)
check(each("sort", "argsort"), normal(600), descending=each(False, True))
check("sort", X, dim=1)
check("msort", X)
check("topk", X, each(1, 2, 5), each(None, 1), each(True, False))
check("topk", each(normal(), ODD, integers(1), normal(2, 300)), 1)
check.using(static=False)("topk", X, tensor([2]))
check("topk", normal(600), 20, largest=each(True, False))
check("kthvalue", X, each(1, 3, 0, 5), each(None, 1), each(False, True))
check("kthvalue", each(normal(grad=False), ODD), 1)
check("mode", each(TIED, integers(2, 3, 6)), each(0, -1), each(False, True))
check("mode", each(normal(grad=False), normal(4)))
check("nonzero", each(booleans(2, 3), tensor([0.0, nan, 2]), integers(0, 2)), each(False, True))
check("argwhere", each(booleans(2, 3), tensor([0]), tensor([3])))

VALUES = each(tensor([[0.0, 2, 3], [4, 5, nan]], grad=False), tensor(2.0, grad=False), integers(3))
check("searchsorted", BOUNDS, VALUES, each(False, True), each(False, True))
check(
    "searchsorted",
    tensor([[1, 3, 3], [0, 2, 9]]),
    each(integers(2, 5), integers(3, 1)),
    right=each(False, True),
)
check(
    "searchsorted",
    tensor([3, 1, 2]),
    integers(5),
    side=each("left", "right"),
    sorter=tensor([1, 2, 0]),
)
check("bucketize", VALUES, each(BOUNDS, integers(2, 2)), right=each(False, True))
check(
    "isin", integers(2, 5), each(integers(4), tensor([1]), integers(30)), invert=each(False, True)
)
check("isin", each(ODD, normal()), tensor([nan, 3, 0.0]))

distinct = check.using(gradients=False)
distinct(
    "unique", each(RUNS, TIED, tensor([], "int64")), each(False, True), each(False, True), True
)
distinct("unique", RUNS, True, True, True, each(0, 1, -1), each("int32", "int64"))
distinct("unique", each(RUNS, tensor(2)))
distinct("unique_consecutive", RUNS, each(False, True), each(False, True), each(None, 0, -1))
distinct("unique_consecutive", each(TIED, tensor(2), integers(0)), True, True, dtype="int32")
