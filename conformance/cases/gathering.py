"""Reading and writing at positions, by function."""

from conformance.language import booleans, check, each, integers, normal, tensor

values_only = check.using(gradients=False)
X = normal(2, 3, 4)
M = normal(3, 4)
GRID = tensor([[0, 1], [2, 1], [2, 0]])
REPEATS = tensor([[0, 2, 0, 1], [0, 1, 2, 1]])

check("gather", X, each(tensor([1, 0, 1]), tensor([[1], [0]]), GRID), each(None, 1, -1))
check("gather", X, each(tensor([-1]), tensor([2]), tensor([], "int64"), tensor([1], "int32")))

check("gather", X, tensor(1))
values_only(each("gather", "index_select"), X, tensor([-1]), 1)
values_only("gather", X, tensor(1), each(1, -1))
check("gather", M, each(0, 1, -1), GRID)
check("gather", input=M, dim=1, index=GRID)
check("index_select", X, each(tensor([1, 1, 0]), tensor([1], "int32")), each(0, -1))
check("index_select", X, 1, tensor([2]))
check("index_select", input=X, dim=1, index=tensor([2]))
check("gather_nd", X, each(tensor([[0, 1], [1, 2]]), tensor([0, 1, 2]), tensor([[[1]], [[-1]]])))
check("index_sample", M, GRID)
check("masked_select", X, each(booleans(2, 3, 4), booleans(4), tensor(False)))
check("masked_select", normal(3), booleans(2, 3))
check(
    "take_along_axis",
    M,
    each(tensor([[1], [0], [2]]), tensor([[1]]), tensor([1])),
    each(0, -1),
    each(True, False),
)
check("take_along_axis", M, GRID, 1)
check("take_along_dim", input=M, indices=REPEATS, dim=0)
check("take", M, each(tensor([[0, 11], [-1, 3]]), tensor(2, "int32")))
check("take", M, tensor([-14, -1, 5, 12, 30]), each("wrap", "clip", "other"))
check("take", M, normal(2))
check("multiplex", [M, normal(3, 4)], tensor([[1], [0], [1]], "int32"))
check(
    "shard_index",
    each(tensor([[16], [1], [10]]), tensor([[26]]), tensor([1])),
    21,
    2,
    each(0, 1, 2),
)
check("slice", X, [1, -1], [1, -3], each([100, 3], [0, 2]))
check("strided_slice", X, [2], each([3], [0]), each([0], [-1], [9]), each([-2], [2]))
check("narrow", X, each(1, -1, 3), each(0, -2, 3), each(0, 2))
check("crop", M, each(None, [2, -1], [2, 2]), each(None, [1, 1]))

check("put_along_axis", M, each(tensor([[1]]), tensor([[1, 0, 2, 1]])), 9.0, 0)
check("put_along_axis", M, tensor([[1], [0], [3]]), normal(3, 1), -1, broadcast=each(True, False))
check(
    "put_along_axis", M, REPEATS, normal(2, 4), 0, each("add", "mul", "mean", "amax", "amin", "?")
)
check("put_along_axis", M, REPEATS, normal(2, 4), 0, each("add", "multiply", "mean"), False)
check("put_along_axis", M, REPEATS, normal(2, 4), 0, each("amax", "amin"), False)
check("put_along_axis", tensor([5.0, 3, 9]), tensor([0, 0, 2]), tensor([5.0, 5, 7]), 0, "amax")
check(
    "scatter_reduce",
    integers(3, 4),
    0,
    REPEATS,
    tensor([[-5, 2, 3, 4], [-4, 7, 1, 2]]),
    each("sum", "prod", "mean", "amax", "amin"),
    include_self=each(True, False),
)
check("scatter_add", M, each(0, 1), GRID, each(normal(3, 2), normal(2, 2)))
check(lambda x, index, src: (x * 1).scatter_add_(1, index, src), M, GRID, normal(3, 2))
check(lambda x, index: (x * 1).put_along_axis_(index, 2.0, 1), M, GRID)
check("scatter", M, each(tensor([2, 0]), tensor([[2], [0]])), normal(2, 4), each(True, False))
check("scatter", M, tensor([1, 1]), normal(2, 4), False)
values_only("scatter", M, each(tensor([1, 1]), tensor([1])), normal(2, 4))
check("scatter", M, tensor(1), normal(4))
check("scatter", M, 1, GRID, each(normal(3, 2), 9.0), reduce=each(None, "add", "multiply"))
check(lambda x, index: (x * 1).scatter_(1, index, value=9.0), M, GRID)
check(lambda x, index, rows: (x * 1).scatter_(index, rows), M, tensor([2]), normal(1, 4))
check("scatter_nd_add", X, tensor([[0, 1], [0, 1]]), each(normal(2, 4), normal(2, 3)))
check("scatter_nd", tensor([[1], [1]]), normal(2), [3])
check(
    "index_add",
    M,
    each(tensor([0, 2, 0]), tensor([-1, 0, 1], "int32")),
    0,
    each(normal(3, 4), normal(3, 1)),
)
check("index_add", M, tensor([3, 3]), 1, normal(3, 2), each(1, -0.5))
check("index_add", M, 1, tensor([3, 3]), normal(3, 2))
check("index_add", input=M, dim=1, index=tensor([3]), source=normal(3, 1))
check(lambda x, index, rows: (x * 1).index_add_(index, 1, rows), M, tensor([1, 1]), normal(3, 2))
check("index_fill", X, each(tensor([1, 0]), tensor([], "int64")), each(0, 1, -1, 3), -2.0)
check(lambda x, index: x.clone().index_fill_(index, 1, 7), integers(2, 3), tensor([2]))
check(
    "index_put", M, (tensor([0, 2]), tensor([1, -1])), each(normal(2), normal()), each(False, True)
)
check("index_put", M, each([tensor([0, 0])], (tensor([True, False, True]),)), normal(4), True)
check(lambda x, mask, value: (x * 1).index_put_((mask,), value), M, booleans(3), normal(4))
check("masked_scatter", M, each(booleans(3, 4), booleans(4), integers(4)), normal(4, 4))
check("masked_scatter", M, booleans(4), integers(12))
check(lambda x, mask, value: (x * 1).masked_scatter_(mask, value), M, booleans(3, 1), normal(12))

check("slice_scatter", M, each(normal(3, 2), normal(1, 2), normal(3, 3)), [1], [0], [4], [2])
check("slice_scatter", X, normal(1, 3, 2), [0, 2], [1, 3], [2, 0], [1, -2])
check("select_scatter", X, each(normal(2, 4), normal(4)), each(1, -2), each(0, -1))
values_only("diagonal_scatter", M, each(normal(3), normal(2)), each(0, 1, -1, 2))
values_only("diagonal_scatter", X, normal(3, 2), 0, 2, 0)
values_only("Tensor.fill_diagonal_tensor", X, normal(2, 3), 1, 1, 2)
values_only(lambda x, y: (x * 1).fill_diagonal_tensor_(y), M, normal(3))

# A graph cannot take a size or an axis from the contents of an input.
eager = check.using(static=False)
eager("gather", X, tensor([2]), tensor(1))
eager("slice", X, [1], [tensor(1)], tensor([3]))
eager("narrow", X, 1, tensor(1), 2)
eager("crop", M, tensor([1, 3]), tensor([0, 1]))
