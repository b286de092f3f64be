"""Inverses, determinants and systems of equations."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import largest
from oarlock.foundation.dtypes import FLOAT32, INT64
from oarlock.foundation.errors import invalid
from oarlock.ops import factorizations
from oarlock.ops import linear_systems as ops
from oarlock.ops.matrix_rules import adjoint, square_type, transposed
from oarlock.ops.memory import broadcast, zeros
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.size_checks import check_early, differ
from oarlock.tensor.arguments import accepts_aliases, as_dtype, delivered, number, shape_of
from oarlock.tensor.binding import method
from oarlock.tensor.manipulation import stack

__all__ = [
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "inv",
    "lstsq",
    "lu_solve",
    "slogdet",
    "solve",
    "triangular_solve",
]


def require_square(op: str, x: Tensor) -> None:
    """For a function that rearranges its matrices before an op sees them."""
    shape_of(op, x)
    check_early(square_type, op, x._data)


@method
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each matrix."""
    return ops.inverse(x, True)


inv = inverse


def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return ops.det(x)


@method
def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The determinants' signs and the logarithms of their sizes, stacked on a new first axis."""
    sign, logarithm = ops.slogdet(x)
    return stack([sign, as_dtype(logarithm, sign._data.dtype)])


@method
@accepts_aliases(A="x", B="y")
def solve(
    x: Tensor, y: Tensor, left: bool = True, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The solution of `x @ ? == y`, or of `? @ x == y` unless `left`.

    On the left, `y` holds vectors if it has one axis, or the shape of `x` without its last axis.
    """
    matrices, sides = shape_of("solve", x), shape_of("solve", y)
    if not left:
        require_square("solve", x)
        if len(sides) < 2:
            raise invalid("solve", "matrices for y when left=False", list(sides))
        result = transposed(ops.solve(transposed(x), transposed(y)))
    elif len(sides) == 1 or sides == matrices[:-1]:
        result = ops.solve(x, y.unsqueeze(-1)).squeeze(-1)
    else:
        result = ops.solve(x, y)
    return delivered("solve", result, out)


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """The solution of `x @ ? == y`, reading one triangle of `x`, which may be transposed first."""
    if transpose:
        require_square("triangular_solve", x)
        x, upper = transposed(x), not upper
    return ops.triangular_solve(x, y, bool(upper), bool(unitriangular))


@method
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The solution of `a @ ? == x`, where `y` is the Cholesky factor of `a`."""
    require_square("cholesky_solve", y)
    lower = adjoint(y) if upper else y
    halfway = ops.triangular_solve(lower, x, False, False)
    return ops.triangular_solve(adjoint(lower), halfway, True, False)


@method
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `x`."""
    if len(shape_of("cholesky_inverse", x)) != 2:
        raise invalid("cholesky_inverse", "one matrix", list(x.shape))
    require_square("cholesky_inverse", x)
    inverted = ops.inverse(x, True)
    return inverted @ adjoint(inverted) if upper else adjoint(inverted) @ inverted


def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """The solution of `a @ ? == b`, given `linalg.lu(a)`.

    `trans="T"` solves with the transpose of `a`, and `"C"` with its conjugate transpose.
    """
    if trans not in ("N", "T", "C"):
        raise invalid("lu_solve", "'N', 'T' or 'C' for trans", repr(trans))
    require_square("lu_solve", lu)
    size = lu._data.shape[-1:]
    sizes = shape_of("lu_solve", b)[-2:-1] + shape_of("lu_solve", pivots)[-1:]
    if differ("lu_solve", sizes, size * 2):
        got = f"{list(b.shape)} and {list(pivots.shape)}"
        raise invalid("lu_solve", f"b with {size[0]} rows, and as many pivots", got)
    order = factorizations.pivot_order(pivots, size[0])
    if trans == "N":
        halfway = ops.triangular_solve(lu, _rows_in_order(b, order), False, True)
        return ops.triangular_solve(lu, halfway, True, False)
    flipped = adjoint(lu) if trans == "C" else transposed(lu)
    halfway = ops.triangular_solve(flipped, b, False, False)
    return _rows_in_order(ops.triangular_solve(flipped, halfway, True, True), order.argsort(-1))


def _rows_in_order(x: Tensor, order: Tensor) -> Tensor:
    index = order.unsqueeze(-1)
    shape = broadcast_shapes("lu_solve", x._data.shape, index._data.shape)
    return broadcast(x, shape).take_along_axis(broadcast(index, shape), -2)


@method
@beside_inputs
def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares solution of `x @ ? == y`, its squared residuals, and the rank and singular
    values of `x`. What the LAPACK `driver` does not compute is empty. None has a gradient.
    """
    shape, dtype = shape_of("lstsq", x), x._data.dtype
    if len(shape) < 2:
        raise invalid("lstsq", "a tensor with at least 2 dimensions", list(shape))
    rows, columns = shape[-2:]
    driver = "gelsy" if driver is None else driver
    default: Any = (1e-7 if dtype == FLOAT32 else 1e-15) * largest(rows, columns)
    cutoff = default if rcond is None else number("lstsq", "rcond", rcond)
    solution, rank, values = ops.lstsq(x, y, cutoff, driver)
    residuals = zeros((0,), dtype)
    if driver != "gelsy" and rows > columns and (driver == "gels" or (rank == columns).all()):
        residuals = (x.detach() @ solution - y.detach()).square().sum(-2)
    return (
        solution,
        residuals,
        zeros((0,), INT64) if driver == "gels" else rank,
        zeros((0,), dtype) if values is None else values,
    )
