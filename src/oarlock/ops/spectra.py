"""Eigenvalues and singular values.

A vector is unique only up to a phase, so the rules assume a loss that does not depend on it. Where
two values coincide, their vectors have no derivative, and the gradient is not finite.
"""

from __future__ import annotations

from oarlock.backends.cpu import lapack
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import smallest
from oarlock.foundation.dtypes import (
    COMPLEX,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    NumpyDType,
    real_dtype,
)
from oarlock.ops.comparison import where
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.factorizations import thinned
from oarlock.ops.linear_systems import solve
from oarlock.ops.matrix_rules import (
    adjoint,
    matrix_sizes,
    on_diagonal,
    real_part,
    scale_columns,
    square_type,
)
from oarlock.ops.views import diagonal


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, with zeros on the diagonal."""
    same = on_diagonal(values.shape[-1], values.shape[-1])
    return where(same, 0, x) / where(same, 1, values.unsqueeze(-2) - values.unsqueeze(-1))


def _skew(x: Tensor) -> Tensor:
    return x - adjoint(x)


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def _infer_eigh(op: str, x: Typed) -> tuple[TensorType, TensorType]:
    vectors = square_type(op, x)
    return TensorType(x.shape[:-1], real_dtype(x.dtype)), vectors


def _eigh_grad(
    values_grad: Tensor | None, vectors_grad: Tensor | None, values: Tensor, vectors: Tensor
) -> Tensor:
    terms = [] if values_grad is None else [scale_columns(vectors, values_grad)]
    if vectors_grad is not None:
        terms.append(vectors @ _over_gaps(_skew(adjoint(vectors) @ vectors_grad) * 0.5, values))
    return _total(terms) @ adjoint(vectors)


@primitive(
    infer=lambda x: _infer_eigh("eigh", x),
    kernel=lapack.eigh,
    grads={"x": _eigh_grad},
    outputs=("values", "vectors"),
    differentiable_outputs=2,
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def eigh(x: Tensor) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues and the eigenvectors of Hermitian matrices, read from below."""


@primitive(
    infer=lambda x: _infer_eigh("eigvalsh", x)[0],
    kernel=lapack.eigvalsh,
    grads={"x": lambda grad, x: _eigh_grad(grad, None, *eigh(x))},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def eigvalsh(x: Tensor) -> Tensor:
    """The values of `eigh`, for less work."""


def _infer_eig(x: Typed) -> tuple[TensorType, TensorType]:
    shape = square_type("eig", x).shape
    dtype = COMPLEX64 if real_dtype(x.dtype) == FLOAT32 else COMPLEX128
    return TensorType(shape[:-1], dtype), TensorType(shape, dtype)


def _eig_grad(
    values_grad: Tensor | None,
    vectors_grad: Tensor | None,
    values: Tensor,
    vectors: Tensor,
    x_dtype: NumpyDType,
) -> Tensor:
    rows = adjoint(vectors)
    terms = [] if values_grad is None else [values_grad.unsqueeze(-1) * rows]
    if vectors_grad is not None:
        projected = rows @ vectors_grad
        # The vectors keep unit length.
        stretch = scale_columns(rows @ vectors, real_part(diagonal(projected, 0)))
        terms.append(_over_gaps(projected - stretch, conjugated(values)) @ rows)
    grad = solve(rows, _total(terms))
    return grad if x_dtype in COMPLEX else real_part(grad)


@primitive(
    infer=_infer_eig,
    kernel=lapack.eig,
    grads={"x": _eig_grad},
    outputs=("values", "vectors"),
    differentiable_outputs=2,
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def eig(x: Tensor) -> tuple[Tensor, Tensor]:
    """The complex eigenvalues of any square matrices, and right eigenvectors of unit length."""


def _infer_svd(op: str, x: Typed, complete: bool) -> tuple[TensorType, ...]:
    batch, rows, columns = matrix_sizes(op, x)
    size = smallest(rows, columns)
    return (
        TensorType((*batch, rows, rows if complete else size), x.dtype),
        TensorType((*batch, size), real_dtype(x.dtype)),
        TensorType((*batch, columns if complete else size, columns), x.dtype),
    )


def _svd_grad(
    u_grad: Tensor | None,
    s_grad: Tensor | None,
    vh_grad: Tensor | None,
    u: Tensor,
    s: Tensor,
    vh: Tensor,
) -> Tensor:
    size = s.shape[-1]
    u, u_grad = thinned(u, u_grad, size)
    v, v_grad = thinned(adjoint(vh), None if vh_grad is None else adjoint(vh_grad), size)
    terms = [] if s_grad is None else [scale_columns(u, s_grad) @ adjoint(v)]
    if u_grad is not None:
        terms.append(_one_side_grad(u_grad, u, s) @ adjoint(v))
    if v_grad is not None:
        terms.append(u @ adjoint(_one_side_grad(v_grad, v, s)))
    return _total(terms)


def _one_side_grad(grad: Tensor, basis: Tensor, s: Tensor) -> Tensor:
    """What the gradient of one side's vectors gives to `x @ (the other side's)`."""
    projected = adjoint(basis) @ grad
    turn = _skew(projected)
    result = basis @ _over_gaps(scale_columns(turn, s), s * s)
    if basis._data.dtype in COMPLEX:
        # The two sides share each vector's phase equally.
        result = result + scale_columns(basis, diagonal(turn, 0) / (4 * s))
    if basis.shape[-2] != basis.shape[-1]:
        result = result + (grad - basis @ projected) / s.unsqueeze(-2)
    return result


@primitive(
    infer=lambda x, complete: _infer_svd("svd", x, complete),
    kernel=lapack.svd,
    grads={"x": _svd_grad},
    outputs=("u", "s", "vh"),
    differentiable_outputs=3,
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def svd(x: Tensor, complete: bool) -> tuple[Tensor, Tensor, Tensor]:
    """`x` as `u @ diag(s) @ vh`, with `s` falling. `u` and `vh` are square if `complete`."""


@primitive(
    infer=lambda x: _infer_svd("svdvals", x, False)[1],
    kernel=lapack.svdvals,
    grads={"x": lambda grad, x: _svd_grad(None, grad, None, *svd(x, False))},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def svdvals(x: Tensor) -> Tensor:
    """The `s` of `svd`, for less work."""
