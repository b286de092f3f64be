"""Complex tensors, and their gradients through the ops that real ones use."""

from conformance.language import booleans, check, each, normal, tensor
from conformance.subject import paddle

COMPLEX = each("complex64", "complex128")
FLOATS = each("float32", "float64")


def z(*shape):
    return normal(*shape, dtype="complex64")


PARTS = each("real", "imag", "conj", "angle", "abs", "sgn", "as_real", "view_as_real", "isreal")
check(PARTS, each(normal(2, 3, dtype=COMPLEX), z(), z(0, 2)))
check(each("conj", "angle", "sgn", "isreal"), tensor([1.5, -2.0, 0.0]))
check(each("abs", "angle", "isreal"), tensor([0j, 1j, -1 + 0j]))
check.using(gradients=False)(each("sign", "sgn", "round"), tensor([0j, 1.4 - 2.6j]))
check(each("complex", "polar"), normal(2, 3), each(normal(3), normal()))
check(each("complex", "polar"), normal(2, dtype="float64"), normal(2, dtype="float64"))
check(each("as_complex", "view_as_complex"), each(normal(3, 2, dtype=FLOATS), normal(2), normal(3)))

ANALYTIC = "exp expm1 log log2 log10 log1p sqrt square reciprocal neg sigmoid sin cos tan sinh cosh"
check(each(*ANALYTIC.split(), "tanh", "asin", "acos", "atan", "asinh", "atanh"), z(4))
check(each("isnan", "isinf", "isfinite", "logical_not"), tensor([0j, complex(1, float("nan"))]))
check(each("add", "subtract", "multiply", "divide"), z(2, 3), each(z(3), z(), normal(3)))
check(each("equal", "not_equal", "isclose", "allclose"), tensor([1j, 2]), tensor([1j, 2 + 1j]))
check(lambda x: (x * 2j + 1) / (3 - 1j) - 0.5j, each(z(3), normal(3)))
check(lambda x: x**2 + x**0.5, z(3))
# Paddle leaves a conjugation out of these two gradients.
check.using(gradients=False)("pow", z(3), z(3))
check.using(gradients=False)("prod", z(2, 3), each(None, 1))
check("scale", z(3), 2.0, 1.0)
check(each("sum", "mean", "cumsum"), z(2, 3), each(None, 1))
check("cumprod", z(2, 3), 1)
check("matmul", each(z(2, 3, 3), z(3)), each(z(3, 3), z(3)), each(False, True), each(False, True))
check(each("dot", "outer", "kron", "cross", "vecdot"), z(3), z(3))
check("einsum", each("ij,jk", "ij,ji->i"), z(3, 3), z(3, 3))
check(each("trace", "tril", "diagonal", "t", "flatten"), z(3, 3))
check("where", booleans(3), z(3), z(3))
check(each("concat", "stack"), [z(2), z(2)])
check(lambda x: x[::-1, 1:] * x[[1, 1], :2], z(2, 3))
check("Tensor.astype", z(3), each("float32", "complex128", "int32"))
check("Tensor.astype", normal(3), COMPLEX)
check(lambda x, y: (paddle.complex(x, y).exp() * 1j).abs().sum(), normal(3), normal(3))
check(lambda x: (x * x).add_(x).tanh_(), z(3))
