"""Pieces that the shape rules and gradient rules of linear algebra share."""

from __future__ import annotations

from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import (
    COMPLEX,
    FLOAT32,
    FLOAT64,
    INT64,
    DTypeSet,
    NumpyDType,
)
from oarlock.foundation.errors import invalid
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.memory import cast, count
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.views import transpose

LAPACK_DTYPES: DTypeSet = COMPLEX | {FLOAT32, FLOAT64}


def matrix_sizes(op: str, x: Typed) -> tuple[Shape, int, int]:
    """The batch shape, rows and columns of matrices that LAPACK can take."""
    if x.ndim < 2:
        raise invalid(op, "a tensor with at least 2 dimensions", list(x.shape))
    require_dtype(op, "matrices", x, LAPACK_DTYPES)
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def square_type(op: str, x: Typed) -> TensorType:
    """The type of `x`, which must hold square matrices."""
    _, rows, columns = matrix_sizes(op, x)
    if rows != columns:
        raise invalid(op, "square matrices", list(x.shape))
    return TensorType(x.shape, x.dtype)


def real_part(x: Tensor) -> Tensor:
    return x.real() if x._data.dtype in COMPLEX else x


def transposed(x: Tensor) -> Tensor:
    return transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def adjoint(x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return transposed(conjugated(x))


def on_diagonal(rows: int, columns: int) -> Tensor:
    """A bool matrix that is true on its diagonal."""
    return count(rows, 0, 1, INT64).unsqueeze(1) == count(columns, 0, 1, INT64)


def identity(rows: int, columns: int, dtype: NumpyDType) -> Tensor:
    return cast(on_diagonal(rows, columns), dtype)


def scale_columns(x: Tensor, factors: Tensor) -> Tensor:
    """`x @ diag(factors)`."""
    return x * factors.unsqueeze(-2)


def as_scalars(x: Tensor) -> Tensor:
    """One number per matrix, shaped to broadcast over the matrices."""
    return x.unsqueeze(-1).unsqueeze(-1)
