"""Inverses, determinants, solvers and the matrix exponential."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu import lapack
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import smallest
from oarlock.foundation.dtypes import COMPLEX, INT32, Array, real_dtype
from oarlock.foundation.errors import invalid
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.joining import concat
from oarlock.ops.matrix_rules import (
    LAPACK_DTYPES,
    adjoint,
    as_scalars,
    matrix_sizes,
    square_type,
    transposed,
)
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import broadcast_shapes, shared_dtype


@primitive(
    infer=lambda x, strict: square_type("inv", x),
    kernel=lapack.inverse,
    grads={"x": lambda grad, out: -(adjoint(out) @ grad @ adjoint(out))},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def inverse(x: Tensor, strict: bool) -> Tensor:
    """The inverse of each matrix. A singular one raises if `strict`, and otherwise gives NaN."""


def _cofactors_grad(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    inverted, factors = adjoint(inverse(x, False)), conjugated(out)
    return as_scalars((grad * factors).sum([-2, -1])) * inverted - (
        inverted @ transposed(grad) @ factors
    )


@primitive(
    infer=lambda x: square_type("det", x),
    kernel=lapack.cofactors,
    grads={"x": _cofactors_grad},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def cofactors(x: Tensor) -> Tensor:
    """The derivative of the determinant, which singular matrices have too."""


@primitive(
    infer=lambda x: TensorType(square_type("det", x).shape[:-2], x.dtype),
    kernel=np.linalg.det,
    grads={"x": lambda grad, x: as_scalars(grad) * conjugated(cofactors(x))},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def det(x: Tensor) -> Tensor:
    """The determinant of each matrix."""


def _infer_slogdet(x: Typed) -> tuple[TensorType, TensorType]:
    batch = square_type("slogdet", x).shape[:-2]
    return TensorType(batch, x.dtype), TensorType(batch, real_dtype(x.dtype))


def _slogdet_kernel(x: Array) -> tuple[Array, ...]:
    with np.errstate(all="ignore"):
        return tuple(map(np.asarray, np.linalg.slogdet(x)))


def _slogdet_grad(
    sign_grad: Tensor | None, logarithm_grad: Tensor | None, x: Tensor, sign: Tensor
) -> Tensor | None:
    factor = logarithm_grad
    if sign_grad is not None and x._data.dtype in COMPLEX:
        turn = sign_grad * sign.conj()
        turn = (turn - turn.conj()) * 0.5
        factor = turn if factor is None else factor + turn
    return None if factor is None else as_scalars(factor) * adjoint(inverse(x, False))


@primitive(
    infer=_infer_slogdet,
    kernel=_slogdet_kernel,
    grads={"x": _slogdet_grad},
    outputs=("sign", "logarithm"),
    differentiable_outputs=2,
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of each determinant, and the logarithm of its size."""


def _infer_system(op: str, a: Typed, b: Typed) -> TensorType:
    batch, rows, _ = matrix_sizes(op, b)
    if square_type(op, a).shape[-1] != rows:
        got = f"{list(a.shape)} and {list(b.shape)}"
        raise invalid(op, "as many right-hand rows as equations", got)
    batch = broadcast_shapes(op, a.shape[:-2], batch)
    return TensorType((*batch, *b.shape[-2:]), shared_dtype(op, LAPACK_DTYPES, a, b))


def _solve_grads(
    grad: Tensor, a: Tensor, out: Tensor, wanted: Sequence[bool]
) -> tuple[Tensor | None, Tensor]:
    b_grad = solve(adjoint(a), grad)
    return -(b_grad @ adjoint(out)) if wanted[0] else None, b_grad


@primitive(
    infer=lambda a, b: _infer_system("solve", a, b),
    kernel=lapack.solve,
    grads={("a", "b"): _solve_grads},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def solve(a: Tensor, b: Tensor) -> Tensor:
    """The `x` for which `a @ x == b`. Batch axes broadcast."""


def _triangular_grads(
    grad: Tensor, a: Tensor, out: Tensor, upper: bool, unit: bool, wanted: Sequence[bool]
) -> tuple[Tensor | None, Tensor]:
    b_grad = triangular_solve(adjoint(a), grad, not upper, unit)
    if not wanted[0]:
        return None, b_grad
    whole = -(b_grad @ adjoint(out))
    return whole.triu(int(unit)) if upper else whole.tril(-int(unit)), b_grad


@primitive(
    infer=lambda a, b, upper, unit: _infer_system("triangular_solve", a, b),
    kernel=lapack.triangular_solve,
    grads={("a", "b"): _triangular_grads},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def triangular_solve(a: Tensor, b: Tensor, upper: bool, unit: bool) -> Tensor:
    """`solve` for one triangle of `a`, with ones in place of its diagonal if `unit`."""


def _infer_lstsq(
    a: Typed, b: Typed, rcond: float, driver: str
) -> tuple[TensorType, TensorType, TensorType | None]:
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise invalid("lstsq", "'gels', 'gelsy', 'gelsd' or 'gelss' as the driver", repr(driver))
    if a.dtype != b.dtype or a.dtype not in LAPACK_DTYPES - COMPLEX:
        raise invalid("lstsq", "two float32 or two float64 tensors", f"{a.dtype} and {b.dtype}")
    batch, rows, columns = matrix_sizes("lstsq", a)
    if b.shape[:-1] != a.shape[:-1]:
        got = f"{list(a.shape)} and {list(b.shape)}"
        raise invalid("lstsq", "shapes that differ in the last axis only", got)
    values = TensorType((*batch, smallest(rows, columns)), a.dtype)
    return (
        TensorType((*batch, columns, b.shape[-1]), a.dtype),
        TensorType(batch, INT32),
        values if driver in ("gelsd", "gelss") else None,
    )


@primitive(
    infer=_infer_lstsq,
    kernel=lapack.lstsq,
    grads=None,
    outputs=("solution", "rank", "singular_values"),
    autocast=Autocast.FULL,
)
def lstsq(a: Tensor, b: Tensor, rcond: float, driver: str) -> tuple[Tensor, Tensor, Tensor | None]:
    """The shortest `x` that minimises `|a @ x - b|`, and what the driver learns about `a`."""


def _matrix_exp_grad(grad: Tensor, x: Tensor) -> Tensor:
    """exp([[a, g], [0, a]]) has the derivative of exp at `a`, along `g`, in its upper right."""
    a, size, last = adjoint(x), x.shape[-1], x.ndim - 1
    top, bottom = concat([a, grad], last), concat([zeros(x._data.shape, x._data.dtype), a], last)
    return matrix_exp(concat([top, bottom], last - 1))[..., :size, size:]


@primitive(
    infer=lambda x: square_type("matrix_exp", x),
    kernel=lapack.matrix_exp,
    grads={"x": _matrix_exp_grad},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def matrix_exp(x: Tensor) -> Tensor:
    """The exponential of each matrix; NaN for one that is not finite."""
