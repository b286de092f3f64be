"""Covariance, correlation and principal components."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import smallest
from oarlock.foundation.dtypes import COMPLEX, FLOAT64, INEXACT, real_dtype
from oarlock.foundation.errors import invalid
from oarlock.ops.factorizations import qr
from oarlock.ops.matrix_rules import adjoint, matrix_sizes, real_part, transposed
from oarlock.ops.memory import broadcast, full
from oarlock.ops.random import random_normal
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.spectra import svd
from oarlock.tensor.arguments import as_dtype, dtype_of, integer, shape_of, widened
from oarlock.tensor.binding import method
from oarlock.tensor.value_checks import require_all

__all__ = ["corrcoef", "cov", "pca_lowrank", "svd_lowrank"]


def _weights(what: str, weights: Tensor, x: Tensor) -> Tensor:
    if differ("cov", shape_of("cov", weights), x._data.shape[1:]):
        raise invalid("cov", f"{what} of shape {x.shape[1:]}", list(weights.shape))
    require_all("cov", f"{what} that are not negative", weights >= 0)
    return as_dtype(weights, real_dtype(x._data.dtype))


@method
@beside_inputs
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The covariances of the rows of `x`, or of its columns unless `rowvar`; unbiased if `ddof`.

    `fweights` count how often each observation was made, and `aweights` say how much it matters.
    """
    if len(shape_of("cov", x)) not in (1, 2):
        raise invalid("cov", "a vector or a matrix", list(x.shape))
    require_dtype("cov", "a tensor", x._data, INEXACT)
    rows = widened(x.unsqueeze(0) if x.ndim == 1 else x)
    if not rowvar and rows.shape[0] != 1:
        rows = transposed(rows)
    weights = full(rows._data.shape[1:], 1, real_dtype(rows._data.dtype))
    if fweights is not None:
        weights = _weights("fweights", fweights, rows)
        counts = as_dtype(fweights, FLOAT64)
        require_all("cov", "whole numbers for fweights", counts == counts.floor())
    importance = None if aweights is None else _weights("aweights", aweights, rows)
    weights = weights if importance is None else weights * importance
    total = weights.sum()
    if fweights is not None or aweights is not None:
        require_all("cov", "weights that are not all zero", total != 0)
    lost = 1 if importance is None else (weights * importance).sum() / total
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    result = centred @ adjoint(centred * weights) / (total - lost * int(ddof)).clip(min=0)
    return as_dtype(result, x._data.dtype).squeeze()


@method
def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Pearson's correlations of the rows of `x`, or of its columns unless `rowvar`."""
    dtype = dtype_of("corrcoef", x)
    covariances = cov(widened(x), rowvar)
    if not covariances.ndim:
        return as_dtype(covariances / covariances, dtype)
    spread = real_part(covariances.diagonal()).sqrt()
    result = covariances / spread.unsqueeze(1) / spread
    if dtype in COMPLEX:
        return result.real().clip(-1, 1) + result.imag().clip(-1, 1) * 1j
    return as_dtype(result.clip(-1, 1), dtype)


@method
@beside_inputs
def svd_lowrank(
    x: Tensor,
    q: int | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V with `U @ diag(S) @ V.T` near `x - M`, for about its `q` largest singular values.

    Starts from `q` random directions, at most 6 by default, and refines them `niter` times.
    """
    op = "svd_lowrank"
    dtype = dtype_of(op, x)
    _, rows, columns = matrix_sizes(op, x._data)
    most, rounds = smallest(rows, columns), integer(op, "niter", niter)
    rank = smallest(6, most) if q is None else integer(op, "q", q)
    if (q is not None and (rank < 0 or exceeds(op, rank, most))) or rounds < 0:
        raise invalid(op, f"q from 0 to {most} and niter from 0 up", f"{q} and {niter}")
    if M is not None:
        x = x - broadcast(M, x._data.shape)
    directions = as_dtype(random_normal((columns, rank), real_dtype(dtype)), dtype)
    basis = qr(x @ directions, False)[0]
    for _ in range(rounds):
        basis = qr(x @ qr(adjoint(x) @ basis, False)[0], False)[0]
    u, s, vh = svd(adjoint(basis) @ x, False)
    return basis @ u, s, adjoint(vh)


@method
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean if `center`. V holds the principal axes."""
    shape_of("pca_lowrank", x)
    matrix_sizes("pca_lowrank", x._data)
    return svd_lowrank(x - x.mean(-2, keepdim=True) if center else x, q, niter)
