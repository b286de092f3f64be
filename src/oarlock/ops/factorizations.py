"""Factorizations into triangles: Cholesky, LU and QR."""

from __future__ import annotations

from oarlock.backends.cpu import lapack
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import smallest
from oarlock.foundation.dtypes import INT32, INT64, INTEGER, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.joining import concat
from oarlock.ops.linear_systems import triangular_solve
from oarlock.ops.matrix_rules import adjoint, identity, matrix_sizes, on_diagonal, square_type
from oarlock.ops.memory import cast, count, zeros
from oarlock.ops.shape_rules import require_dtype


def _mirrored(x: Tensor) -> Tensor:
    """The Hermitian matrix whose lower triangle is that of `x`."""
    size, below = x.shape[-1], x.tril(-1)
    return where(on_diagonal(size, size), (x + conjugated(x)) * 0.5, below + adjoint(below))


def _over_adjoint(x: Tensor, upper: Tensor) -> Tensor:
    """`x @ inv(adjoint(upper))`."""
    return adjoint(triangular_solve(upper, adjoint(x), True, False))


def _cholesky_grad(grad: Tensor, out: Tensor) -> Tensor:
    upper = adjoint(out)
    middle = _mirrored(upper @ grad.tril()) * 0.5
    return _over_adjoint(triangular_solve(upper, middle, True, False), upper)


@primitive(
    infer=lambda x: square_type("cholesky", x),
    kernel=lapack.cholesky,
    grads={"x": _cholesky_grad},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def cholesky(x: Tensor) -> Tensor:
    """The lower factor of Hermitian matrices, read from below. Their gradient is Hermitian."""


def _infer_pivot_order(pivots: Typed, rows: int) -> TensorType:
    require_dtype("lu", "pivots", pivots, INTEGER)
    if not pivots.ndim or pivots.shape[-1] > rows:
        raise invalid("lu", f"at most {rows} pivots along the last axis", list(pivots.shape))
    return TensorType((*pivots.shape[:-1], rows), INT64)


@primitive(infer=_infer_pivot_order, kernel=lapack.pivot_order, grads=None)
def pivot_order(pivots: Tensor, rows: int) -> Tensor:
    """Which row ends up in each place after LAPACK's swaps, whose rows count from 1."""


@beside_inputs
def permutation_matrix(pivots: Tensor, rows: int, dtype: NumpyDType) -> Tensor:
    """The P of `P @ L @ U`."""
    places = count(rows, 0, 1, INT64).unsqueeze(1)
    return cast(pivot_order(pivots, rows).unsqueeze(-2) == places, dtype)


def triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    """L without its diagonal of ones, and U."""
    size = smallest(*packed.shape[-2:])
    return packed[..., :size].tril(-1), packed[..., :size, :].triu()


def _infer_lu(x: Typed) -> tuple[TensorType, ...]:
    batch, rows, columns = matrix_sizes("lu", x)
    pivots = TensorType((*batch, smallest(rows, columns)), INT32)
    return TensorType(x.shape, x.dtype), pivots, TensorType(batch, INT32)


def _lu_grad(grad: Tensor, packed: Tensor, pivots: Tensor) -> Tensor:
    (rows, columns), dtype = packed.shape[-2:], packed._data.dtype
    (lower, upper), (lower_grad, upper_grad) = triangles(packed), triangles(grad)
    lower_adjoint = adjoint(lower + identity(rows, lower.shape[-1], dtype))
    mixed = lower_adjoint @ lower_grad - upper_grad @ adjoint(upper)
    if rows <= columns:
        square = upper_grad[..., :rows] + _over_adjoint(mixed.tril(-1), upper[..., :rows])
        inner = concat([square, upper_grad[..., rows:]], grad.ndim - 1)
        unswapped = triangular_solve(lower_adjoint, inner, True, True)
    else:
        solved = triangular_solve(lower_adjoint[..., :columns], mixed.triu(), True, True)
        parts = [lower_grad[..., :columns, :] - solved, lower_grad[..., columns:, :]]
        unswapped = _over_adjoint(concat(parts, grad.ndim - 2), upper)
    return permutation_matrix(pivots, rows, dtype) @ unswapped


@primitive(
    infer=_infer_lu,
    kernel=lapack.lu,
    grads={"x": _lu_grad},
    outputs=("packed", "pivots", "info"),
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def lu(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """L and U in one matrix, the row swaps, and the number of U's first zero pivot or 0."""


def thinned(basis: Tensor, grad: Tensor | None, size: int) -> tuple[Tensor, Tensor | None]:
    """The first `size` columns of an orthonormal basis, and a gradient that stands for all.

    The others only span the complement, so they turn just enough to stay orthogonal.
    """
    if basis.shape[-1] == size:
        return basis, grad
    thin = basis[..., :size]
    if grad is None:
        return thin, None
    return thin, grad[..., :size] - basis[..., size:] @ (adjoint(grad[..., size:]) @ thin)


def _infer_qr(x: Typed, complete: bool) -> tuple[TensorType, TensorType]:
    batch, rows, columns = matrix_sizes("qr", x)
    inner = rows if complete else smallest(rows, columns)
    return TensorType((*batch, rows, inner), x.dtype), TensorType((*batch, inner, columns), x.dtype)


def _qr_grad(q_grad: Tensor | None, r_grad: Tensor | None, q: Tensor, r: Tensor) -> Tensor:
    rows, columns, dtype = q.shape[-2], r.shape[-1], r._data.dtype
    size = smallest(rows, columns)
    q, q_grad = thinned(q, q_grad, size)
    r = r[..., :size, :]
    q_grad = zeros(q._data.shape, dtype) if q_grad is None else q_grad
    r_grad = zeros(r._data.shape, dtype) if r_grad is None else r_grad[..., :size, :].triu()
    if rows >= columns:
        return _tall_qr_grad(q_grad, r_grad, q, r)
    # The columns beyond the square are only multiplied by Q's adjoint.
    rest_grad = r_grad[..., size:]
    q_grad = q_grad + q @ (r[..., size:] @ adjoint(rest_grad))
    square_grad = _tall_qr_grad(q_grad, r_grad[..., :size], q, r[..., :size])
    return concat([square_grad, q @ rest_grad], r.ndim - 1)


def _tall_qr_grad(q_grad: Tensor, r_grad: Tensor, q: Tensor, r: Tensor) -> Tensor:
    return _over_adjoint(q_grad + q @ _mirrored(r @ adjoint(r_grad) - adjoint(q_grad) @ q), r)


@primitive(
    infer=_infer_qr,
    kernel=lapack.qr,
    grads={"x": _qr_grad},
    outputs=("q", "r"),
    differentiable_outputs=2,
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def qr(x: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    """Orthonormal columns, a whole square of them if `complete`, and an upper triangle."""
