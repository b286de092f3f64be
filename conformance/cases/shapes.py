"""Reshaping, joining, splitting and repeating."""

from conformance.language import booleans, check, each, integers, normal, tensor
from conformance.subject import paddle

X = normal(2, 3, 4)
RANKS = each(normal(), normal(3), normal(2, 3), normal(2, 3, 2))

check("reshape", X, each([0, -1], [4, 6], [-1], [5, -1], [-1, -1], [2.0, 12], [0, 0, 0, 0]))
check("reshape", X, -1)
check("reshape", normal(0, 3), each([-1, 0], [0, -1], [3, 0], [-1, 3]))
check("reshape", normal(2, 0, 3), each([0, 0, -1], [0, -1, 3]))
check(each("Tensor.reshape", "Tensor.view"), X, 4, -1)
check("Tensor.view", X, size=[6, 4])
check("view_as", X, normal(6, 4, grad=False))
check(each("ravel", "flatten", "t", "Tensor.contiguous"), RANKS)
check("flatten", X, each(0, 1, -1), each(1, -1, 3))
check("flatten", input=X, start_dim=1, end_dim=2)
check("unflatten", X, -1, each([2, 2], [-1, 1], [3, -1]))
check("squeeze", normal(1, 3, 1), each(None, 0, 1, -1, [0, 2], [0, 1], [], 3))
check("squeeze", normal(), each(None, 0))
check("unsqueeze", each(normal(2, 3), normal()), each(0, -1, [0, -1], [1, 1], 4))
check("transpose", X, each([0, -1, 1], [2, 1, 0], [0, 0, 1]))
check(each("transpose", "swapaxes", "swapdims"), X, 0, -1)
check("Tensor.transpose", X, dim0=1, dim1=2)
check("permute", X, [2, 0, 1])
check("Tensor.permute", X, 1, -1, 0)
check("moveaxis", X, each(0, -1), each(1, -1))
check("moveaxis", X, [0, 1], [2, 0])
check(lambda x: (x.T, x.mT), each(X, normal(2, 3)))
check(lambda x: (x * 1).reshape_([4, 6]).unsqueeze_(0).flatten_(0, 1).t_().squeeze_(), X)
check(lambda x: (x * 1).transpose_([1, 0, 2]), X)
check(
    each("atleast_1d", "atleast_2d", "atleast_3d"), each(RANKS, 1.5, [1, 2], [normal(), normal(2)])
)
check("atleast_2d", normal(), normal(2))
check("broadcast_shape", [2, 1, 3], each([4, 1], [], [2]))
check("broadcast_shapes", [2, 1], [3], [4, 1, 1])
check("broadcast_shapes")

check("concat", [X, each(X, normal(0, 3, 4), normal(0, 5, 4), normal(2, 3))], each(0, -1))
check(each("concat", "stack"), each([], [normal(), normal()], [normal(2), integers(2)], X))
check(each("cat", "concatenate", "stack"), tensors=(booleans(2), booleans(2)), dim=-1)

check("stack", [normal(2, 3), each(normal(2, 3), normal(3, 2))], each(0, 1, -1, 3))
for shape in ((), (3,), (2, 3), (2, 3, 2)):
    pair = [normal(*shape), normal(*shape)]
    check(each("hstack", "vstack", "row_stack", "dstack", "column_stack"), pair)
check(each("hstack", "vstack", "column_stack"), [normal(2), normal(2, 2)])
check("split", X, each(1, 2, 3, [1, -1], [1, 3], [0, 4], [-1, -1]), each(-1, 1))
check("chunk", X, each(2, 3), each(0, 1, -1))
check("tensor_split", normal(2, 7), each(1, 3, 9, 0, [2, 5], [5, 2], [-2], [9], []), -1)
check("tensor_split", input=X, sections=2, dim=1)
check(each("hsplit", "vsplit", "dsplit"), RANKS, each(2, [1]))
check("Tensor.split_with_sizes", X, each([1, 3], [1, 2], [5, -1]), -1)
check(each("unbind", "unstack"), X, each(0, -1))
check("unstack", X, 1, each(3, 2))

check("expand", normal(1, 3), each([2, -1], [2, 2, 3], [2, 2], [3], [0, 3]))
check("Tensor.expand", integers(3), 2, 3)
check("expand", normal(), each([], [2]))
check("broadcast_to", normal(3, 1), [2, 3, 2])
check("expand_as", normal(3), each(normal(2, 3, grad=False), normal(2, grad=False)))
check("broadcast_tensors", [normal(2, 1), each(normal(3), normal(), normal(3, 1))])
check("tile", each(normal(2, 3), normal()), each([2], [2, 1, 2], [1]))
check("tile", integers(3), [0])
check("Tensor.repeat", normal(2), 2, 3)
check("repeat_interleave", normal(2, 3), each(2, tensor([1, 0, 2]), tensor([1, 2])), each(1, -1))
check("repeat_interleave", normal(2, 3), each(1, 3), each(None, 0))
check("repeat_interleave", normal(3), tensor([1, 0, 2], "int32"), output_size=each(3, 4))
check(each("flip", "reverse"), X, each(0, [0, -1], []))
check("roll", X, each(1, -5, 24), each(None, 1, -1))
check("roll", X, [1, -5], each([0, 2], [1, 1], 0))
check("roll", normal(0, 2), 1, dims=0)
check("rot90", X, each(0, 1, 2, 3, -1), each([0, 1], [2, 0], [-1, 1], [1, -2], [0]))


# A graph cannot take a size or an axis from the contents of an input.
eager = check.using(static=False)
eager("reshape", X, each(tensor([4, 6]), [tensor(2), tensor([-1])]))
eager("unflatten", X, -1, tensor([1, 4]))
eager(each("unsqueeze", "expand", "tile"), normal(1, 2), tensor([1, 2]))
eager("concat", [X, X], tensor(1))
eager("split", X, [tensor([1]), 3], -1)


def is_view(take):
    base = paddle.ones([2, 3, 4])
    result = take(base)
    base.zero_()
    return result.sum() == 0


check(is_view, lambda x: x[0])
check(is_view, lambda x: x[...])
check(is_view, lambda x: x[paddle.to_tensor(0)])
check(is_view, lambda x: x[[0]])
check(is_view, lambda x: x.T)
check(is_view, lambda x: +x)
check(is_view, lambda x: x.flip(0))
check(is_view, lambda x: x.tile([1]))
check(is_view, lambda x: x.unstack()[0])
check(is_view, lambda x: x.chunk(1)[0])
check(is_view, lambda x: x.tensor_split(2)[0])
check(is_view, lambda x: x.tensor_split([1])[0])
check(is_view, lambda x: x.slice([0], [0], [1]))
check(is_view, lambda x: x.strided_slice([0], [0], [1], [1]))
check(is_view, lambda x: x.narrow(1, 1, 2))
check(is_view, lambda x: x.expand([2, 3, 4]))
check(is_view, lambda x: x.moveaxis(0, 1))
check(is_view, lambda x: x.ravel())
check(is_view, lambda x: x.rot90())
check(is_view, lambda x: x.cpu())
check(is_view, lambda x: x.float())
check(is_view, lambda x: x.cast("float32"))
check(is_view, lambda x: next(iter(x)))
check(is_view, lambda x: paddle.crop(x))
check(is_view, lambda x: paddle.Tensor(x))
check(is_view, lambda x: paddle.to_tensor(x))
check(is_view, lambda x: paddle.as_tensor(x))
check(lambda x: (x.is_contiguous(), x.T.is_contiguous(), x[1].is_contiguous()), X)

check(is_view, lambda x: x.unfold(1, 2, 1))
check("unfold", X, each(0, -1, 3), each(2, 5), each(2, 3, 0))
check("unfold", normal(grad=False), 0, 1, 1)
# Where elements overlap, Paddle's gradient drops all but one of their shares.
check("unfold", each(normal(3, 4, grad=False), normal(3, 4, dtype="bfloat16", grad=False)), 1, 3, 1)
eager("as_strided", X, [2, 2], each([4, 1], [1, 6]), each(0, 8))
eager("as_strided", integers(6), [3, 2], each([1, 1], [0, 2]))
eager(lambda x: x[1].T.as_strided([3], [2], 4), normal(2, 3, 4, grad=False))
eager(is_view, lambda x: x.as_strided([2], [1]))
eager(is_view, lambda x: x.view("int32"))
eager(is_view, lambda x: paddle.from_dlpack(x))
eager(is_view, lambda x: paddle.from_dlpack(paddle.to_dlpack(x)))
eager(
    "Tensor.view",
    tensor([[1.0, 2], [3, 4]], grad=False),
    each("int32", "int64", "uint8", "float32"),
)
eager(
    "Tensor.view", each(tensor(1.0, grad=False), tensor([1, 2, 3], "int32")), each("int32", "int64")
)
eager(
    lambda x: [(v.stride(), v.strides, v.stride(-1), v.offset) for v in (x, x.T, x[1, 1:, ::2])], X
)
eager(lambda x: (x[1].data_ptr() - x.data_ptr(), x.T.data_ptr() - x.data_ptr()), X)
eager(lambda x: x.clone().set_(), integers(2))
eager(lambda x, y: x.clone().set_(y), integers(2), integers(2, 3))
eager(
    lambda x, y, stride: x.clone().set_(y, [2], stride, 8),
    integers(2),
    integers(6),
    each(None, [3]),
)
eager(lambda x, shape: x.clone().resize_(shape, True), integers(2, 3), each([2], [3, 2], [2, 4]))
eager(each("Tensor.set_", "Tensor.get_device", "Tensor.is_dense", "Tensor.is_sparse"), X)
check(lambda x: (str(x.device), x.is_cuda, x.is_dist(), x.dense_dim(), x.sparse_dim()), X)
