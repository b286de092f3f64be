"""Factorizations and solvers, by cuSOLVER and cuBLAS through CuPy, with the CPU's errors."""

from __future__ import annotations

import contextlib
import importlib
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import cupyx
import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.runtime import faults, replay
from oarlock.backends.cuda.runtime.memory import download, empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import FLOAT64, INT32, INT64, Array
from oarlock.foundation.errors import invalid

# With norms of at most a half, the next term of exp's series is below float64's precision.
_TAYLOR_TERMS = 16


def _scipy() -> Any:
    """CuPy's counterpart of `scipy.linalg`, which is slow to import."""
    return importlib.import_module("cupyx.scipy.linalg")


@contextlib.contextmanager
def _needing(op: str, needs: str, got: str) -> Iterator[None]:
    """Left to itself, CuPy ignores the failures that cuSOLVER reports."""
    replay.needs_host()
    try:
        with cupyx.errstate(linalg="raise"):
            yield
    except np.linalg.LinAlgError:
        raise invalid(op, needs, got) from None


def _require_finite(op: str, x: Array) -> None:
    """The iterations may never end on NaN or Inf, or may end with finite nonsense."""
    if x.size and not download(cupy.isfinite(x).all()):
        raise invalid(op, "finite elements", "NaN or Inf")


def _identity(x: Array) -> Array:
    identity: Array = cupy.eye(x.shape[-1], dtype=x.dtype)
    return identity


def _where(condition: Array, chosen: Any, x: Array) -> Array:
    """A choice for each matrix."""
    out: Array = cupy.where(condition[..., None, None], chosen, x)
    return out


@kernel_for("cholesky")
def cholesky(x: Array) -> Any:
    with _needing("cholesky", "positive definite matrices", "one that is not"):
        return cupy.linalg.cholesky(x)


def _solving(solver: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`solver` on equal batches. If there is only one `a`, the batch of `b` becomes its columns."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, columns = b.shape[-2:]
    if not b.size or 0 in batch:
        return empty((*batch, rows, columns), b.dtype)
    if math.prod(a.shape[:-2]) > 1:
        a, b = (cupy.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
        return solver(copies.row_major(a), copies.row_major(b))
    solved = solver(a.reshape(rows, rows), b.swapaxes(-1, -2).reshape(-1, rows).T)
    return solved.T.reshape(*batch, columns, rows).swapaxes(-1, -2)


@kernel_for("solve")
def solve(a: Array, b: Array, op: str = "solve") -> Array:
    with _needing(op, "invertible matrices", "a singular one"):
        return _solving(cupy.linalg.solve, a, b)


@kernel_for("triangular_solve")
def triangular_solve(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    def substitute(a: Array, b: Array) -> Any:
        return _scipy().solve_triangular(a, b, lower=not upper, unit_diagonal=unit)

    return _solving(substitute, a, b)


@kernel_for("slogdet")
def slogdet(x: Array) -> tuple[Array, Array]:
    # CuPy factorizes the transpose. Turned, its pivots and exact zeros are those of `solve`.
    sign, logarithm = cupy.linalg.slogdet(x.swapaxes(-1, -2))
    return sign, logarithm


@kernel_for("det")
def det(x: Array) -> Any:
    sign, logarithm = slogdet(x)
    return sign * cupy.exp(logarithm)


def _inverse_unless(singular: Array, x: Array) -> Array:
    """The inverses, with identities for the singular matrices."""
    return _solving(cupy.linalg.solve, _where(singular, _identity(x), x), _identity(x))


@kernel_for("inverse")
def inverse(x: Array, strict: bool) -> Array:
    if strict:
        return solve(x, _identity(x), "inv")
    singular = slogdet(x)[0] == 0
    return _where(singular, x.dtype.type(np.nan), _inverse_unless(singular, x))


@kernel_for("cofactors")
def cofactors(x: Array) -> Array:
    scale = det(x)
    singular = scale == 0
    regular: Array = scale[..., None, None] * _inverse_unless(singular, x).swapaxes(-1, -2)
    if not x.size or not download(singular.any()):
        return regular
    u, s, vh = svd(_where(~singular, _identity(x), x), False)
    others = cupy.where(_identity(s) == 1, s.dtype.type(1), s[..., None, :]).prod(-1)
    factors = (det(u) * det(vh))[..., None] * others
    return _where(singular, (u.conj() * factors[..., None, :]) @ vh.conj(), regular)


_first_zero = Walk(
    "first_zero_pivot",
    "int& info, const T& corner, int size, int64 step",
    """
    info = 0;
    for (int k = size; k > 0; --k) if (is_zero(beyond(corner, (k - 1) * step))) info = k;
    """,
    """
    template <typename R> __device__ bool is_zero(R x) { return x == 0; }
    template <typename R> __device__ bool is_zero(Parts<R> z) { return !z.real && !z.imag; }
    """,
)


@kernel_for("lu")
def lu(x: Array) -> tuple[Array, Array, Array]:
    batch, size = x.shape[:-2], min(x.shape[-2:])
    packed, pivots, info = (
        empty(x.shape, x.dtype),
        empty((*batch, size), INT32),
        empty(batch, INT32),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number", RuntimeWarning)  # `info` says it.
        for at in np.ndindex(batch) if x.size else ():
            factors, swaps = _scipy().lu_factor(x[at], check_finite=False)
            copies.copy_into(packed[at], factors)
            copies.copy_into(pivots[at], swaps + 1)
    steps = steps_of(packed)
    _first_zero(batch, info, Along(packed, steps[:-2]), size, sum(steps[-2:]))
    return packed, pivots, info


_swap_rows = Walk(
    "pivot_order",
    "int64& first, const auto& pivot, int64 rows, int64 count, int64 step, int64* faults, int site",
    """
    int64* const order = &first;
    for (int64 row = 0; row < rows; ++row) order[row] = row;
    for (int64 row = 0; row < count; ++row) {
        const int64 other = beyond(pivot, row * step), moved = order[row];
        if (other < 1 || other > rows) report(faults, site, other, rows);
        else order[row] = order[other - 1], order[other - 1] = moved;
    }
    """,
)


@kernel_for("pivot_order")
def pivot_order(pivots: Array, rows: int) -> Array:
    (*batch, count), (*outer, step) = pivots.shape, steps_of(pivots)
    out = empty((*batch, rows), INT64)
    lines = Along(out, steps_of(out)[:-1]), Along(pivots, tuple(outer))
    fault = faults.watch(invalid, "lu", "pivots from 1 to {limit}")
    _swap_rows(tuple(batch), *lines, rows, count, step, *fault)
    return out


@kernel_for("qr")
def qr(x: Array, complete: bool) -> tuple[Array, ...]:
    return tuple(cupy.linalg.qr(x, "complete" if complete else "reduced"))


@kernel_for("svd")
def svd(x: Array, complete: bool) -> tuple[Array, ...]:
    _require_finite("svd", x)
    return tuple(cupy.linalg.svd(x, complete))


@kernel_for("svdvals")
def svdvals(x: Array) -> Any:
    _require_finite("svdvals", x)
    return cupy.linalg.svd(x, False, False)


def _hermitian(op: str, x: Array) -> Array:
    """The matrices whose lower triangles are those of `x`, whichever triangle cuSOLVER reads."""
    lower, below = cupy.tril(x), cupy.tril(x, -1)
    _require_finite(op, lower)
    # LAPACK ignores the diagonal's imaginary parts, which Jacobi's method might not.
    whole: Array = below + below.swapaxes(-1, -2).conj() + (lower - below).real
    return whole


@kernel_for("eigh")
def eigh(x: Array) -> tuple[Array, ...]:
    return tuple(cupy.linalg.eigh(_hermitian("eigh", x)))


@kernel_for("eigvalsh")
def eigvalsh(x: Array) -> Any:
    return cupy.linalg.eigvalsh(_hermitian("eigvalsh", x))


@kernel_for("matrix_exp")
def matrix_exp(x: Array) -> Array:
    """Taylor's series of each matrix, halved until it is small, and then squared as often."""
    if not x.size:
        return copies.clone(x)
    wide = copies.cast(x, np.promote_types(x.dtype, FLOAT64))
    norms = cupy.abs(wide).sum(-1).max(-1)
    is_spoiled = ~cupy.isfinite(norms)
    halvings = cupy.where(is_spoiled, 0.0, cupy.ceil(cupy.log2(cupy.maximum(norms, 0.5))) + 1)
    small = wide * cupy.exp2(-halvings)[..., None, None]
    total = identity = _identity(wide)
    for term in range(_TAYLOR_TERMS, 0, -1):
        total = identity + small @ total / term
    for done in range(int(download(halvings.max()))):
        total = _where(halvings > done, total @ total, total)
    return copies.cast(_where(is_spoiled, np.nan, total), x.dtype)
