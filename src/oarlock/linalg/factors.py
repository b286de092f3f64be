"""Cholesky, LU and QR factors, and Householder reflections."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import smallest
from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops import factorizations as ops
from oarlock.ops.linear_systems import triangular_solve
from oarlock.ops.matrix_rules import adjoint, identity, matrix_sizes, transposed
from oarlock.ops.memory import zeros
from oarlock.ops.size_checks import differ, exceeds
from oarlock.tensor.arguments import as_dtype, dtype_of, shape_of, widened
from oarlock.tensor.binding import method

__all__ = ["cholesky", "householder_product", "lu", "lu_unpack", "ormqr", "qr"]


@method
def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The triangle L with `L @ L.T == x`, or its transpose if `upper`. Reads that half of `x`."""
    shape = shape_of("cholesky", x)
    if len(shape) < 2 or differ("cholesky", shape[-2:-1], shape[-1:]):
        raise failed_assertion("cholesky", "square matrices", list(shape))
    return adjoint(ops.cholesky(adjoint(x))) if upper else ops.cholesky(x)


@method
def lu(x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None) -> Any:
    """L and U packed in one matrix, and the row swaps, counted from 1.

    `get_infos` adds, for each matrix, the number of the first zero on U's diagonal, or 0.
    """
    if not pivot:
        raise invalid("lu", "pivot=True on a CPU", pivot)
    results = ops.lu(x)
    return results if get_infos else results[:2]


@method
@beside_inputs
def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """P, L and U from the results of `lu`. Those that are not asked for are empty."""
    dtype = dtype_of("lu_unpack", x)
    batch, rows, columns = matrix_sizes("lu_unpack", x._data)
    size = smallest(rows, columns)
    if differ("lu_unpack", shape_of("lu_unpack", y), (*batch, size)):
        raise invalid("lu_unpack", f"pivots of shape {[*batch, size]}", list(y.shape))
    swaps = ops.permutation_matrix(y, rows, dtype) if unpack_pivots else zeros((0,), FLOAT32)
    if not unpack_ludata:
        return swaps, zeros((0,), FLOAT32), zeros((0,), FLOAT32)
    lower, upper = ops.triangles(x)
    return swaps, lower + identity(rows, size, dtype), upper


@method
def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Orthonormal Q and triangular R. `mode="complete"` makes Q square, and `"r"` omits it."""
    if mode not in ("reduced", "complete", "r"):
        raise invalid("qr", "'reduced', 'complete' or 'r' as the mode", repr(mode))
    q, r = ops.qr(x, mode == "complete")
    return r if mode == "r" else (q, r)


@method
@beside_inputs
def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """The leading columns of a product of reflections `I - tau[i] * v[i] @ v[i].T`.

    `v[i]` is 1 at `i`, and below that holds column `i` of `x`.
    """
    op = "householder_product"
    shape, tau_shape, dtype = shape_of(op, x), shape_of(op, tau), x._data.dtype
    if (
        dtype != tau._data.dtype
        or len(shape) < 2
        or not tau_shape
        or differ(op, shape[:-2], tau_shape[:-1])
        or exceeds(op, shape[-1], shape[-2])
        or exceeds(op, tau_shape[-1], shape[-1])
    ):
        got = f"{dtype}{list(shape)} and {tau._data.dtype}{list(tau_shape)}"
        raise failed_assertion(
            op, "shapes [..., m, n] and [..., k], m >= n >= k, of one dtype", got
        )
    x, scales = widened(x), widened(tau).unsqueeze(-1)
    _, rows, columns = matrix_sizes(op, x._data)
    count = tau_shape[-1]
    vectors = x[..., :count].tril(-1) + identity(rows, count, x._data.dtype)
    # The whole product is I - V T V', where one triangular system gives T.
    overlaps = scales * (adjoint(vectors) @ vectors)
    weights = triangular_solve(overlaps, scales * adjoint(vectors[..., :columns, :]), True, True)
    return as_dtype(identity(rows, columns, x._data.dtype) - vectors @ weights, dtype)


@method
def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """`y` multiplied, on the left or right, by `householder_product(x, tau)` or its transpose."""
    q = householder_product(x, tau)
    q = transposed(q) if transpose else q
    first, second = (q, y) if left else (y, q)
    if (dtype_of("ormqr", y), y.ndim) != (q._data.dtype, q.ndim) or differ(
        "ormqr", first._data.shape[-1:], second._data.shape[-2:-1]
    ):
        got = f"{y._data.dtype}{list(y.shape)}"
        raise failed_assertion("ormqr", f"a y to multiply by {q._data.dtype}{list(q.shape)}", got)
    return first @ second
