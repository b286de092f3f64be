"""Eigenvalues and singular values, and what is computed from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import largest
from oarlock.foundation.dtypes import real_dtype
from oarlock.foundation.errors import invalid
from oarlock.linalg.solving import require_square
from oarlock.ops import spectra as ops
from oarlock.ops.comparison import where
from oarlock.ops.linear_systems import inverse
from oarlock.ops.matrix_rules import adjoint, matrix_sizes, scale_columns
from oarlock.ops.memory import zeros
from oarlock.tensor.arguments import Number, as_dtype, delivered, dtype_of, scalar
from oarlock.tensor.binding import method
from oarlock.tensor.norms import matrix_norm

__all__ = ["cond", "eig", "eigh", "eigvals", "eigvalsh", "matrix_rank", "pinv", "svd", "svdvals"]


@method
def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The complex eigenvalues of each square matrix, and its eigenvectors as columns."""
    return ops.eig(x)


@method
def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """The complex eigenvalues of each square matrix."""
    require_square("eigvals", x)
    # The transpose has the same values, and LAPACK lists them in the order that Paddle gets.
    return ops.eig(x.mT)[0]


def _read_from_below(op: str, x: Tensor, half: str) -> Tensor:
    if half not in ("L", "U"):
        raise invalid(op, "'L' or 'U' for UPLO", repr(half))
    if half == "L":
        return x
    require_square(op, x)
    return adjoint(x)


def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues and the eigenvectors of Hermitian matrices, given by one triangle."""
    return ops.eigh(_read_from_below("eigh", x, UPLO))


@method
def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """The eigenvalues of `eigh`."""
    return ops.eigvalsh(_read_from_below("eigvalsh", x, UPLO))


def svd(
    x: Tensor,
    full_matrices: bool = False,
    name: str | None = None,
    *,
    out: Sequence[Tensor] | None = None,
) -> tuple[Tensor, ...]:
    """U, S and VH with `U @ diag(S) @ VH == x` and S falling. `full_matrices` makes them square."""
    results = ops.svd(x, bool(full_matrices))
    if out is None:
        return results
    if not isinstance(out, list | tuple) or len(out) != 3:
        raise invalid("svd", "three tensors for out", type(out).__name__)
    return tuple([delivered("svd", *pair) for pair in zip(results, out, strict=True)])


def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The singular values of each matrix, largest first."""
    return ops.svdvals(x)


def _per_matrix(op: str, what: str, value: Number, values: Tensor) -> Tensor:
    """A tolerance, shaped to broadcast over each matrix's `values`."""
    if isinstance(value, Tensor):
        return as_dtype(value, values._data.dtype).unsqueeze(-1)
    return scalar(op, what, value, values._data.dtype)


def _greatest(sizes: Tensor) -> Tensor:
    return sizes.max(-1, keepdim=True) if sizes.shape[-1] else sizes


def matrix_rank(
    x: Tensor,
    tol: Number | None = None,
    hermitian: bool = False,
    atol: Number | None = None,
    rtol: Number | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or both `atol` and `rtol` times the largest.

    `rtol` defaults to the dtype's precision times the longer side, unless `atol` is positive.
    """
    op = "matrix_rank"
    if tol is not None and (atol is not None or rtol is not None):
        raise invalid(op, "either tol, or atol and rtol", "both")
    sizes = (abs(ops.eigvalsh(x)) if hermitian else ops.svdvals(x)).detach()
    if tol is not None:
        return (sizes > _per_matrix(op, "tol", tol, sizes)).sum(-1)
    absolute = _per_matrix(op, "atol", 0 if atol is None else atol, sizes)
    if rtol is None:
        precision = float(np.finfo(sizes._data.dtype).eps) * largest(*x.shape[-2:])
        relative = where(absolute > 0, 0, _per_matrix(op, "rtol", precision, sizes))
    else:
        relative = _per_matrix(op, "rtol", rtol, sizes)
    return (sizes > absolute.maximum(relative * _greatest(sizes))).sum(-1)


@method
def pinv(
    x: Tensor, rcond: Number = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    if hermitian:
        values, left = ops.eigh(x)
        right = left
    else:
        left, values, rows = ops.svd(x, False)
        right = adjoint(rows)
    sizes = abs(values.detach())
    kept = sizes > _per_matrix("pinv", "rcond", rcond, sizes) * _greatest(sizes)
    return scale_columns(right, where(kept, 1 / where(kept, values, 1), 0)) @ adjoint(left)


@method
@beside_inputs
def cond(x: Tensor, p: Any = None, name: str | None = None) -> Tensor:
    """The norm of each matrix times that of its inverse, for a `p` of `matrix_norm`; 2 if None."""
    dtype = dtype_of("cond", x)
    batch, rows, columns = matrix_sizes("cond", x._data)
    if p not in (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise invalid("cond", "'fro', 'nuc', or plus or minus 1, 2 or inf for p", repr(p))
    if p not in (None, 2, -2):
        require_square("cond", x)
    if not rows or not columns:
        return zeros(batch, real_dtype(dtype))
    if p in (None, 2, -2):
        values = ops.svdvals(x)
        most, least = values.max(-1), values.min(-1)
        return least / most if p == -2 else most / least
    return matrix_norm(x, p) * matrix_norm(inverse(x, True), p)
