"""Making tensors, and converting them."""

import numpy as np

from conformance.language import booleans, check, each, integers, normal, tensor
from conformance.subject import paddle

eager = check.using(static=False)
values_only = check.using(gradients=False)
DTYPES = "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"
DATA = each(1, 1.5, True, 1j, [], [[1, 2], [3, 4]], (1, 2.5), [True, 2], [np.float64(1)], [[], []])

check(each("to_tensor", "as_tensor"), DATA)
check("to_tensor", each(1.7, [0, -2]), each("bool", "int32", "float16", "bfloat16", "complex64"))
check("to_tensor", each([[1], [2, 3]], np.ones(2), np.int32(3), np.ones(2, "uint16")))
check(lambda x: paddle.to_tensor(x) * x, normal(2))
check(lambda x: paddle.to_tensor([x, x]), each(normal(2), integers()))
eager(lambda x: paddle.to_tensor(x, stop_gradient=False) * x, normal(2))
check(lambda: paddle.tensor([1, 2], dtype="float64"))
eager(lambda: paddle.tensor([1.0], requires_grad=True).stop_gradient)
check("asarray", [1.0, 2], dtype=each(None, "int32"))
check("from_numpy", each(np.ones(2), np.arange(2, dtype="int8"), [1]))
for kind in ("Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double"):
    check(f"{kind}Tensor", [[1, 0]])
check(lambda: (paddle.FloatTensor(2, 3).shape, paddle.LongTensor()))
eager("Tensor", each([1, 2], np.ones(2)))

check(each("zeros", "ones"), each([2, 3], [], [0], 2, [-1], [2.0, 3]))
eager("zeros", each([tensor(2), 1], tensor([2, 1])), each("bool", "int32", "bfloat16", "complex64"))
check(each("zeros", "ones"), 2, 3)
check(each("zeros", "ones"), size=[2])
check(lambda: (paddle.empty([2, 0]).shape, paddle.empty_like(paddle.ones([2], "int8")).dtype))
check("full", [2], each(1, 1.5, True, "inf", tensor(3.0, grad=False)))
check("full", each([], [2]), each(1.7, -2), each("int32", "bool", "float64"))
check(each("zeros_like", "ones_like"), each(normal(2), integers(), booleans(0)), each(None, "int8"))
check("full_like", each(integers(2), normal(2, dtype="float16")), 1.5)
check(each("Tensor.new_zeros", "Tensor.new_ones"), integers(2), [2, 1], dtype=each(None, "bool"))
check("Tensor.new_zeros", normal(2, dtype="float64"), 2, 3)
check("Tensor.new_full", integers(2), [3], 7)
check(lambda x: x.new_empty([2, 3]).shape, normal(1))

check("arange", each(0, 5, 2.5))
eager("arange", tensor(3))
check("arange", each(0, 5), each(0, 4), each(1, -2, 0.5, 0))
check("arange", 0, 1, each(0.3, 0.1), each("float32", "float64"))
check("arange", each(0, 0.5), 4, each(1, 0.5), "int64")
check("arange", 1, 1.3, 0.1)
check("range", 0, each(1, 3), each(0.25, 0.1, 2))
check("range", 5, 0, -2, each(None, "int32"))
check("range", 3)
check("linspace", each(0, 0.5), 10.5, each(1, 2, 4), each(None, "int32", "float64"))
check("linspace", start=3, end=1, steps=3)
check("logspace", each(0, -1.5), 3, each(1, 4), each(10.0, 2), each(None, "float64"))
check("logspace", 0, 3, 4, 2, "int32")
check("eye", each(0, 2), each(None, 3), each(None, "int32"))
check("eye", n=2, m=1)
check("meshgrid", [normal(3), each(normal(2), normal())], indexing=each("ij", "xy"))
check("meshgrid", integers(2), integers(1), integers(3))
check(each("tril_indices", "triu_indices"), each(3, 0, -1), each(2, 4), each(0, 1, -1))
check("triu_indices", 3, dtype="int32")
check("combinations", normal(4), each(0, 1, 2, 3, 5, -1), each(False, True))
check("combinations", normal(2, 2))
check("cartesian_prod", each([normal(2)], [normal(2), normal(3), normal(1)], [normal(2, 2)]))
check("diagflat", each(normal(3), normal(2, 2), normal(), integers(2)), each(0, 1, -2))
values_only("diag_embed", each(normal(3), normal(2, 3)), each(0, 1, -2))
values_only("diag_embed", normal(2, 3), 1, each(0, -1), each(1, -1))
check("block_diag", each([normal(2, 3), normal(2), normal()], [integers(1)], [normal(1, 1, 1)]))

check("cast", each(tensor([1.9, 0.0, 3.0]), integers(3), booleans(3)), each(*DTYPES))
check("Tensor.astype", tensor([1.9, -1.9]), each("int32", "bfloat16", np.float64, "foo"))
for name in (
    *DTYPES,
    "bfloat16",
    "byte",
    "char",
    "short",
    "int",
    "long",
    "half",
    "float",
    "double",
):
    check(f"Tensor.{name}", tensor([2.5, 0.0]))
check(each("Tensor.cfloat", "Tensor.cdouble", "Tensor.complex64"), normal(2, grad=False))
check(
    lambda x: [x.astype(d) for d in (paddle.half, paddle.float, paddle.double)],
    normal(2),
)
check(lambda x, dtype: (x * 2).cast_(dtype), normal(2), each("float32", "float64", "int32"))
check("Tensor.type_as", normal(2), each(integers(1), normal(1, dtype="float64")))
check("Tensor.to", normal(2), each("float64", "cpu", integers(1)))
check("assign", each(normal(2), np.ones(2), [1, 2], [1.0, 2], 1.0, 2))
check(lambda x: paddle.assign(x * 2, paddle.zeros([1])), normal(1))
eager("assign", normal(2, grad=False), normal(1, grad=False))
check("clone", normal(2))
eager("Tensor.copy_", normal(2, grad=False), each(normal(2, grad=False), normal(3, grad=False)))
check("Tensor.set_value", normal(1, grad=False), each(np.ones(1, "float32"), np.ones(1), normal(2)))
check(lambda x: (x * 2).fill_(1) + x, normal(2))
check("Tensor.zero_", each(normal(2), integers(2)))
check("increment", each(tensor([1]), tensor(1.0, grad=False), integers(2)), each(1.0, 2.5))
eager(lambda x: x.apply(lambda t: t * 2), each(normal(2, grad=False), normal(2)))
check(lambda x: x.apply_(lambda t: t * 2), normal(2, grad=False))

eager(each("Tensor.item", "tolist", float, int, bool), each(tensor(2.5), tensor(0), integers(2)))
eager("Tensor.item", integers(2, 3), each(4, 6))
eager(lambda x: (np.array(x), np.asarray(x, "float64"), f"{x[0]:.2f}"), normal(2, grad=False))
check(lambda x: (len(x), list(x), x.dim(), x.itemsize, x.element_size()), normal(2, 3))
check(each("numel", "rank", "shape", "is_empty"), each(normal(2, 3), normal(), normal(0)))
check(each("is_floating_point", "is_integer", "is_complex"), each(normal(), integers(), booleans()))
check(lambda x: (x.shape == (2, 3), x.shape != (2, 3), x.shape[1:] == (3,)), normal(2, 3))
check(lambda x: (x.shape + (1,), (1,) + x.shape, x.shape[1:].numel()), normal(2, 3))  # noqa: RUF005
check(lambda x: (x.is_same_shape(x), x.is_same_shape(x.T)), normal(2, 3))
check(lambda x: (x[paddle.newaxis] * paddle.pi + paddle.e, x < paddle.inf), normal(2))
eager(lambda name: paddle.finfo(name).eps, each("float16", "bfloat16", "float32", "float64"))
eager(lambda name: paddle.iinfo(name).max, each("uint8", "int32"))
check(lambda name: (paddle.randn([2], name).dtype, paddle.rand([2], name).shape), "complex128")
check(lambda x: (paddle.randint_like(x, 3, 4), paddle.normal(x, 0.0)), normal(2))
check(lambda p: (paddle.bernoulli(p), paddle.binomial(p * 5, p)), tensor([0.0, 1], grad=False))
check("poisson", tensor([0.0, 0.0]))
check(
    "multinomial",
    each(tensor([0.0, 2, 0]), tensor([[0.0, 1], [1, 0]])),
    each(1, 2),
    each(False, True),
)
check("multinomial", each(tensor([0.0, 0]), tensor([-1.0, 2]), normal(2, 2, 2)))
check("Tensor.random_", each(integers(2), normal(2, grad=False)), 2, each(3, 2))
check("Tensor.bernoulli_", normal(2, grad=False), each(0.0, 1.0))
eager(lambda: (paddle.get_cuda_rng_state(), paddle.set_cuda_rng_state([])))
