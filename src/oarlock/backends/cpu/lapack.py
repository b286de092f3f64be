"""LAPACK on batches of matrices, through NumPy and, for what it lacks, SciPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import COMPLEX64, FLOAT64, INT32, Array
from oarlock.foundation.errors import invalid


def _scipy() -> Any:
    import scipy.linalg

    return scipy.linalg


def _require_finite(op: str, *arrays: Array) -> None:
    """LAPACK's iterations may never end on NaN or Inf, or may end with finite nonsense."""
    if not all(np.isfinite(x).all() for x in arrays):
        raise invalid(op, "finite elements", "NaN or Inf")


def _identity_where(condition: Array, x: Array) -> Array:
    return np.where(condition[..., None, None], np.eye(x.shape[-1], dtype=x.dtype), x)


def cholesky(x: Array) -> Array:
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        raise invalid("cholesky", "positive definite matrices", "one that is not") from None


def inverse(x: Array, strict: bool) -> Array:
    try:
        return np.linalg.inv(x)
    except np.linalg.LinAlgError:
        if strict:
            raise invalid("inv", "invertible matrices", "a singular one") from None
    singular = np.asarray(np.linalg.slogdet(x).sign == 0)
    return np.where(singular[..., None, None], np.nan, np.linalg.inv(_identity_where(singular, x)))


def cofactors(x: Array) -> Array:
    scale = np.asarray(np.linalg.det(x))
    singular = scale == 0
    result: Array = scale[..., None, None] * np.linalg.inv(_identity_where(singular, x)).mT
    if singular.any():
        u, s, vh = svd(x[singular], False)
        others = np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
        phase = np.linalg.det(u) * np.linalg.det(vh)
        result[singular] = (u.conj() * (phase[..., None] * others)[..., None, :]) @ vh.conj()
    return result


def _sharing_one_matrix(solver: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`solver(a, b)`. If there is only one `a`, the whole batch of `b` becomes its columns."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if not b.size or 0 in batch:
        return np.empty((*batch, *b.shape[-2:]), b.dtype)
    if not batch or math.prod(a.shape[:-2]) > 1:
        return solver(a, b)
    rows = b.mT.reshape(-1, b.shape[-2])
    solved = solver(a.reshape(a.shape[-2:]), rows.T)
    return solved.T.reshape(*batch, b.shape[-1], b.shape[-2]).mT


def solve(a: Array, b: Array) -> Array:
    try:
        return _sharing_one_matrix(np.linalg.solve, a, b)
    except np.linalg.LinAlgError:
        raise invalid("solve", "invertible matrices", "a singular one") from None


def triangular_solve(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    return _sharing_one_matrix(lambda a, b: _substitute(a, b, upper, unit), a, b)


def _substitute(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    """Loops over the matrices or over their rows, whichever are fewer."""
    batch, size = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-1]
    x = np.broadcast_to(b, (*batch, *b.shape[-2:])).copy()
    if math.prod(batch) <= size:
        a = np.broadcast_to(a, (*batch, size, size))
        trsm = _scipy().get_blas_funcs("trsm", (a,))
        for at in np.ndindex(batch):
            # Transposed, row-major memory is the column-major that BLAS wants.
            x[at] = trsm(1, a[at].T, x[at].T, side=1, lower=upper, diag=unit, overwrite_b=True).T
        return x
    for row in reversed(range(size)) if upper else range(size):
        known = slice(row + 1, size) if upper else slice(row)
        x[..., row, :] -= np.einsum("...i,...ij->...j", a[..., row, known], x[..., known, :])
        if not unit:
            x[..., row, :] /= a[..., row, row, None]
    return x


def lu(x: Array) -> tuple[Array, Array, Array]:
    batch = x.shape[:-2]
    packed = np.empty(x.shape, x.dtype)
    pivots, info = np.zeros((*batch, min(x.shape[-2:])), INT32), np.zeros(batch, INT32)
    getrf = _scipy().get_lapack_funcs("getrf", (x,))
    for at in np.ndindex(batch) if x.size else ():
        packed[at], pivots[at], info[at] = getrf(x[at])
    pivots += 1
    return packed, pivots, info


def pivot_order(pivots: Array, rows: int) -> Array:
    if pivots.size and not 1 <= pivots.min() <= pivots.max() <= rows:
        raise invalid("lu", f"pivots from 1 to {rows}", f"{pivots.min()} to {pivots.max()}")
    count = math.prod(pivots.shape[:-1])
    order, each = np.tile(np.arange(rows), (count, 1)), np.arange(count)
    for row, other in enumerate(pivots.reshape(count, pivots.shape[-1]).T - 1):
        order[each, row], order[each, other] = order[each, other], order[each, row]
    return order.reshape(*pivots.shape[:-1], rows)


def qr(x: Array, complete: bool) -> tuple[Array, Array]:
    return np.linalg.qr(x, "complete" if complete else "reduced")


def svd(x: Array, complete: bool) -> tuple[Array, Array, Array]:
    _require_finite("svd", x)
    return np.linalg.svd(x, complete)


def svdvals(x: Array) -> Array:
    _require_finite("svdvals", x)
    return np.linalg.svdvals(x)


def eigh(x: Array) -> tuple[Array, Array]:
    _require_finite("eigh", np.tril(x))
    return np.linalg.eigh(x)


def eigvalsh(x: Array) -> Array:
    _require_finite("eigvalsh", np.tril(x))
    return np.linalg.eigvalsh(x)


def eig(x: Array) -> tuple[Array, Array]:
    _require_finite("eig", x)
    values, vectors = np.linalg.eig(x)
    dtype = np.promote_types(x.dtype, COMPLEX64)
    return values.astype(dtype, copy=False), vectors.astype(dtype, copy=False)


def matrix_exp(x: Array) -> Array:
    if not x.size:
        return x.copy()
    spoiled = np.asarray(~np.isfinite(x).all((-2, -1)))
    wide = _identity_where(spoiled, x).astype(np.promote_types(x.dtype, FLOAT64))
    with np.errstate(all="ignore"):
        return np.where(spoiled[..., None, None], np.nan, _scipy().expm(wide)).astype(x.dtype)


def lstsq(a: Array, b: Array, rcond: float, driver: str) -> tuple[Array, Array, Array | None]:
    _require_finite("lstsq", a, b)
    *batch, rows, columns = a.shape
    solution, rank = np.zeros((*batch, columns, b.shape[-1]), a.dtype), np.zeros(batch, INT32)
    values = np.zeros((*batch, min(rows, columns)), a.dtype)
    # LAPACK wants a right-hand side even when only the rank is of interest.
    sides = b if b.shape[-1] else np.zeros((*batch, rows, 1), b.dtype)
    # Without a cutoff, the pivoted QR of gelsy solves what gels does, and notices a lost rank.
    cutoff, routine = (0, "gelsy") if driver == "gels" else (rcond, driver)
    for at in np.ndindex(*batch) if a.size else ():
        with np.errstate(all="ignore"):
            found = _scipy().lstsq(a[at], sides[at], cutoff, lapack_driver=routine)
        solution[at], rank[at] = found[0][:, : b.shape[-1]], found[2]
        if routine != "gelsy":
            values[at] = found[3]
    if driver == "gels" and (rank < min(rows, columns)).any():
        raise invalid("lstsq", "matrices of full rank for driver='gels'", f"rank {rank.min()}")
    return solution, rank, None if routine == "gelsy" else values
