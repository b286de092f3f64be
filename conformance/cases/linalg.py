"""`paddle.linalg`. Vectors that are unique only up to a phase are compared by invariants.

The gradients that Paddle gets wrong are in `tests/linalg` instead.
"""

from math import inf

from conformance.language import check, each, integers, normal, tensor, uniform
from conformance.subject import paddle

linalg = paddle.linalg
# Random matrices are too badly conditioned for float32's tolerance.
DOUBLE = each("float64", "complex128")
SINGULAR = tensor([[1.0, 2], [2, 4]], "float64")
SKEWED = tensor([[4.0, 1, 0.5], [0.5, 3, -1], [1, 0.25, 5]], each("float32", "float64"))
RECTANGLES = each(*[normal(*s, dtype="float64") for s in [(3, 3), (2, 4, 3), (2, 3, 4), (1, 1)]])
COMPLEX_RECTANGLES = each(*[normal(*s, dtype="complex128") for s in [(3, 3), (4, 2), (2, 2, 3)]])
SQUARES = each(*[normal(*shape, dtype="float64") for shape in [(3, 3), (2, 2, 4, 4), (1, 1)]])
BAD = each(normal(3), normal(2, 3))
EMPTY = each(normal(0, 3, 3), normal(2, 0, 0))


def double(*shape, **options):
    return normal(*shape, dtype="float64", **options)


def adjoint(x):
    flipped = x.transpose([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
    return flipped.conj() if x.is_complex() else flipped


def definite(x):
    return x @ adjoint(x) + paddle.eye(x.shape[-1]).astype(x.dtype)


# Norms

ORDERS = each(0, 1, 2, 3, 0.5, -1, inf, -inf)
MATRIX_ORDERS = each("fro", "nuc", 1, -1, 2, -2, inf, -inf)
check("linalg.vector_norm", normal(2, 3, 4), ORDERS, each(None, -1, [0, 2]))
check("linalg.vector_norm", normal(2, 3), each(2, inf), each(None, 0, [1], [0, 1]), True)
check("linalg.vector_norm", each(normal(), normal(0, 2)), each(1, 2, inf))
check("linalg.vector_norm", normal(2, 3, dtype="complex64"), each(1, 2, inf), 1)
check("linalg.vector_norm", normal(2, 3), ord=1, dim=0, dtype="float64")
check("linalg.vector_norm", normal(2, 3), "fro")
check(
    "linalg.matrix_norm", double(2, 3, 4), MATRIX_ORDERS, each([-2, -1], [2, 0]), each(False, True)
)
check("linalg.matrix_norm", normal(3, 3), each(3, "other"))
check("linalg.matrix_norm", normal(2, 3, 4), axis=each([0], [0, 1, 2]))
check("linalg.norm", double(3, 4), each("fro", "nuc", 1, 2, inf), each(None, [1, 0]))
check("linalg.norm", normal(2, 3, 4), each(None, "fro", 1), each(None, 1), keepdim=True)
check("linalg.norm", normal(2, 3, 4), each("nuc", "other"))
check("Tensor.norm", normal(3, 4, dtype=each("float16", "complex64")), ord=2, dim=1)
check("linalg.cond", double(2, 3, 3), each(None, MATRIX_ORDERS, 3))
check("linalg.cond", each(double(2, 4), double(2, 0, 0)), each(2, -2, 1))

# Inverses and systems

check(
    each("linalg.inv", "linalg.det", "linalg.slogdet"), each(SQUARES, SKEWED, normal(2, 3), EMPTY)
)
check(each("linalg.inv", "linalg.det"), normal(2, 3, 3, dtype="complex128"))
check(each("inverse", "Tensor.inverse"), each(SKEWED, SINGULAR))
check.using(gradients=False)(each("linalg.det", "linalg.slogdet"), SINGULAR)
check.using(gradients=False)("linalg.slogdet", normal(2, 3, 3, dtype="complex128"))
check(
    "linalg.solve", double(2, 3, 3), each(double(3), double(2, 3), double(3, 2), double(4, 1, 3, 2))
)
check("linalg.solve", double(3, 3), each(double(3), double(3, 3), double(2, 3, 4), double(2, 2)))
check("linalg.solve", double(3, 3), each(double(2, 3), double(3), double(3, 2)), left=False)
check("linalg.solve", A=normal(3, 3, dtype="complex128"), B=normal(3, 2, dtype="complex128"))
check("linalg.solve", each(SINGULAR, double(2, 3)), double(2, 1))
FLAG = each(False, True)
check("linalg.triangular_solve", double(each(1, 4), 3, 3), double(4, 3, 2), FLAG, FLAG)
check("linalg.triangular_solve", double(3, 3), double(4, 3, 2), True, FLAG, True)
check("linalg.triangular_solve", double(4, 3, 3, grad=False), double(3, 2), False, FLAG, True)
check("linalg.triangular_solve", double(2, 3, 3), each(double(3, 1), double(3)))
check(
    "linalg.triangular_solve",
    normal(3, 3, dtype="complex128"),
    normal(3, 2, dtype="complex128"),
    FLAG,
    FLAG,
)
check.using(gradients=False)(
    "linalg.cholesky_solve", each(double(3, 2), double(2, 3, 1)), double(2, 3, 3), FLAG
)
check("linalg.cholesky_inverse", each(double(3, 3), double(2, 3, 3), double(2, 3)), FLAG)
check("linalg.pinv", each(RECTANGLES, SKEWED, EMPTY))
check("linalg.pinv", double(2, 4, 3), 0.5)
check.using(gradients=False)("linalg.pinv", SINGULAR, 1e-8)
check(lambda x: linalg.pinv(x + adjoint(x), hermitian=True), normal(3, 3, dtype=DOUBLE))
DRIVERS = each(None, "gels", "gelsy", "gelsd", "gelss")
check.using(static=False)("linalg.lstsq", double(2, 4, 3), double(2, 4, 2), driver=DRIVERS)
check("linalg.lstsq", double(2, 3), double(2, 2), driver=DRIVERS)
check.using(static=False)("linalg.lstsq", double(5, 3), double(5, 1), 0.9, "gelsd")
check("linalg.lstsq", SINGULAR, double(2, 1))
check("linalg.lstsq", double(3, 2), each(double(3), double(2, 1), normal(3, 1), double(2, 3, 1)))
check("linalg.lstsq", double(3, 2), double(3, 1), driver="other")

# Factors


def solved_by_lu(a, b, trans):
    return linalg.lu_solve(b, *linalg.lu(a), trans)


def unpacked(x, **options):
    return linalg.lu_unpack(*linalg.lu(x), **options)


def qr_invariants(x, mode):
    q, r = linalg.qr(x, mode)
    return q.abs(), r.abs(), q @ r


check(lambda x, upper: linalg.cholesky(definite(x), upper), SQUARES, FLAG)
check(each("cholesky", "Tensor.cholesky"), each(SKEWED, BAD, tensor([[1.0, 2], [2, 1]])), FLAG)
check(
    "linalg.lu",
    each(RECTANGLES, SKEWED, normal(3), normal(3, 3, dtype="complex128")),
    get_infos=True,
)
check.using(gradients=False)("linalg.lu", SINGULAR, FLAG, FLAG)
check(lambda x: unpacked(x)[1:], RECTANGLES)
check.using(gradients=False)(unpacked, double(3, 2), unpack_ludata=FLAG, unpack_pivots=FLAG)
check.using(gradients=False)(
    solved_by_lu,
    double(2, 3, 3),
    each(double(3, 2), double(4, 1, 3, 1), double(2, 2)),
    each("N", "T"),
)
check(solved_by_lu, double(3, 3), double(3, 2), "N")
check(qr_invariants, each(RECTANGLES, COMPLEX_RECTANGLES), "reduced")
check.using(gradients=False)(
    "linalg.qr",
    each(double(4, 2), double(2, 2, 3), double(3)),
    each("reduced", "complete", "r", "other"),
)
check(
    lambda x, tau: linalg.householder_product(x * 1, tau),
    normal(2, 4, 3, dtype="float64"),
    double(2, each(1, 3, 4)),
)
check(
    lambda x, tau: linalg.householder_product(x * 1, tau),
    normal(3, 3, dtype="complex128"),
    normal(3, dtype="complex128"),
)
check("linalg.householder_product", each(double(2, 3), normal(3, 2), double(1, 3, 2)), double(2))
check(
    lambda x, tau, y, *flags: linalg.ormqr(x * 1, tau, y, *flags),
    double(4, 3),
    double(3),
    double(each(3, 4), 2),
    True,
    FLAG,
)
check(
    lambda x, *others: linalg.ormqr(x * 1, *others),
    double(3, 3),
    double(3),
    double(2, 3),
    False,
    FLAG,
)

# Spectra


def svd_invariants(x, full_matrices=False):
    u, s, vh = linalg.svd(x, full_matrices)
    size = s.shape[-1]
    return u.shape, vh.shape, s, u[..., :size].abs(), u[..., :size] @ vh[..., :size, :]


def eigh_invariants(x, half):
    values, vectors = linalg.eigh(x + adjoint(x), half)
    return values, vectors.abs()


def eig_invariants(x):
    values, vectors = linalg.eig(x)
    return (values * values).sum(-1).real(), vectors.abs().sum(-1)


def low_rank(name, left, right, **options):
    u, s, v = getattr(linalg, name)(left @ right, **options)
    return s, (u * s.unsqueeze(-2)) @ adjoint(v)


check(svd_invariants, each(RECTANGLES, SKEWED), FLAG)
check.using(gradients=False)(svd_invariants, COMPLEX_RECTANGLES, FLAG)
check("linalg.svdvals", each(RECTANGLES, SKEWED, normal(3), normal(0, 2, 3)))
check(eigh_invariants, normal(3, 3, dtype=DOUBLE), each("L", "U"))
check.using(gradients=False)(eigh_invariants, SQUARES, each("L", "U"))
check(lambda x, half: linalg.eigh(x, half)[0], each(SKEWED, BAD), each("L", "U", "other"))
check("linalg.eigvalsh", each(SKEWED, BAD, normal(3, 3, dtype="complex128")), each("L", "U"))
check.using(gradients=False)("linalg.eigvalsh", SQUARES)
check.using(gradients=False)(eig_invariants, SQUARES)
check(eig_invariants, each(double(4, 4), SKEWED, BAD, normal(3, 3, dtype="complex128")))
check.using(gradients=False)(lambda x: linalg.eigvals(x).abs().sort(), each(SQUARES, SKEWED, BAD))
check(
    "linalg.matrix_rank",
    each(RECTANGLES, SINGULAR, normal(0, 2), normal(3), normal(2, 3, dtype="complex64")),
)
check(
    "linalg.matrix_rank",
    normal(3, 4, 4),
    each(0.9, uniform(3, high=2), uniform(2, 1, high=2)),
    FLAG,
)
check(
    "linalg.matrix_rank",
    normal(3, 4, 4),
    atol=each(None, 0.9, uniform(3)),
    rtol=each(None, 0.4, uniform(3)),
)
check("linalg.matrix_rank", normal(2, 2), 0.1, atol=0.1)
check.using(gradients=False)(
    low_rank, "svd_lowrank", double(2, 6, 2), double(2, each(4, 8)), q=each(None, 2, 9)
)
check.using(gradients=False)(
    low_rank, "svd_lowrank", double(5, 1), double(1, 4), q=2, M=double(1, 4), niter=each(0, -1)
)
check.using(gradients=False)(low_rank, "pca_lowrank", double(6, 2), double(2, 4), q=2, center=FLAG)

# Products and statistics

check(each("matrix_transpose", "Tensor.matrix_transpose"), each(normal(2, 3, 4), normal(3)))
check("linalg.matrix_power", double(2, 3, 3), each(0, 1, 2, 5, -1, -3))
check("linalg.matrix_power", each(BAD, SINGULAR), -1)
check(
    "linalg.matrix_exp",
    each(
        uniform(2, 3, 3, low=-0.5, high=0.5, dtype=each("float32", "float64")),
        double(4, 4),
        normal(),
        normal(2, 1, 1),
        BAD,
        integers(2, 2),
    ),
)
check(
    "linalg.multi_dot",
    [each(normal(3), normal(5, 3)), normal(3, 6), normal(6, 2), each(normal(2), normal(2, 4))],
)
check(
    "linalg.multi_dot",
    each(
        [normal(3), normal(3)],
        [normal(2, 2)],
        [normal(2, 3), normal(2, 3)],
        [normal(2), normal(2), normal(2)],
    ),
)
check("linalg.cov", each(normal(3, 5), normal(5), normal(1, 4), normal(2, 2, 2)), FLAG, FLAG)
check(
    "linalg.cov",
    double(3, 4),
    ddof=FLAG,
    fweights=each(None, integers(4, low=1)),
    aweights=each(None, uniform(4, dtype="float64")),
)
check.using(static=False)(
    "linalg.cov",
    normal(2, 3),
    fweights=each(tensor([1, -1, 2]), tensor([1.5, 1, 1]), tensor([0, 0, 0]), tensor([1, 2])),
)
check("linalg.corrcoef", each(double(3, 5), double(5), normal(2, 2, 2)), FLAG)
