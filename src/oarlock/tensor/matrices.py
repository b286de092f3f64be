"""Matrix products, diagonals and triangles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import Step
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid, out_of_range, unmet_precondition, unsupported
from oarlock.ops import comparison, joining, memory, reduction, views
from oarlock.ops import matmul as ops
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.shape_rules import is_one, require_broadcasts_to, shared_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import (
    as_dtype,
    axis_of,
    delivered,
    integer,
    number,
    shape_of,
    widened,
)
from oarlock.tensor.binding import in_place_twin, method
from oarlock.tensor.creation import to_tensor
from oarlock.tensor.shaping import flatten

__all__ = [
    "addmm",
    "addmm_",
    "baddbmm",
    "baddbmm_",
    "bmm",
    "cross",
    "diag",
    "diagonal",
    "dot",
    "fill_diagonal_",
    "ger",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "trace",
    "tril",
    "tril_",
    "triu",
    "triu_",
    "vecdot",
]


@method
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes. A vector counts as a row, or as a column."""
    left, right = shape_of("matmul", x), shape_of("matmul", y)
    if len(left) >= 2 and len(right) >= 2:
        return delivered("matmul", ops.matmul(x, y, bool(transpose_x), bool(transpose_y)), out)
    if not left or not right:
        raise invalid("matmul", "tensors with at least one axis", f"{list(left)} and {list(right)}")
    if len(left) == 1:
        x, transpose_x = views.reshaped(x, (1, *left)), False
    if len(right) == 1:
        y, transpose_y = views.reshaped(y, (*right, 1)), False
    product = ops.matmul(x, y, bool(transpose_x), bool(transpose_y))
    *batch, rows, columns = product.shape
    shape = (*batch, *[rows] * (len(left) > 1), *[columns] * (len(right) > 1))
    return delivered("matmul", views.reshaped(product, shape), out)


@method
@beside_inputs
def __matmul__(self: Tensor, other: Any) -> Tensor:
    other = to_tensor(other) if isinstance(other, np.ndarray) else other
    return matmul(self, other) if isinstance(other, Tensor) else NotImplemented


@method
@beside_inputs
def __rmatmul__(self: Tensor, other: Any) -> Tensor:
    other = to_tensor(other) if isinstance(other, np.ndarray) else other
    return matmul(other, self) if isinstance(other, Tensor) else NotImplemented


@method
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """`matmul` with neither side transposed."""
    return matmul(input, mat2)


def _mismatch(op: str, needs: str, x: Tensor, y: Tensor) -> ValueError:
    return invalid(op, needs, f"{list(x.shape)} and {list(y.shape)}")


@method
def bmm(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices."""
    left, right = shape_of("bmm", x), shape_of("bmm", y)
    if len(left) != 3 or len(right) != 3 or differ("bmm", left[:1], right[:1]):
        raise _mismatch("bmm", "shapes [b, m, k] and [b, k, n]", x, y)
    return matmul(x, y, out=out)


@method
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """A matrix times a vector."""
    if (len(shape_of("mv", x)), len(shape_of("mv", vec))) != (2, 1):
        raise _mismatch("mv", "a matrix and a vector", x, vec)
    return matmul(x, vec)


@method
def dot(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inner product of two vectors, or of each pair of rows of two matrices."""
    if differ("dot", shape_of("dot", x), shape_of("dot", y)) or x.ndim not in (1, 2):
        got = f"{list(x.shape)} and {list(y.shape)}"
        raise unmet_precondition("dot", "two vectors, or two matrices, of one shape", got)
    dtype = shared_dtype("dot", dtypes.NUMERIC, x._data, y._data)
    total = reduction.sum(widened(x) * widened(y), (x.ndim - 1,), False)
    return delivered("dot", as_dtype(total, dtype), out)


@method
def outer(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The matrix of products of each element of `x` with each of `y`."""
    return delivered("outer", flatten(x).unsqueeze(1) * flatten(y), out)


@method
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * (x @ y)`, for matrices `x` and `y`."""
    if (len(shape_of("addmm", x)), len(shape_of("addmm", y))) != (2, 2):
        raise _mismatch("addmm", "two matrices", x, y)
    return _weighted_sum("addmm", input, matmul(x, y), beta, alpha)


@method
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * bmm(x, y)`. An `input` with two axes has a row for each matrix."""
    rows = input.unsqueeze(1) if len(shape_of("baddbmm", input)) == 2 else input
    return _weighted_sum("baddbmm", rows, bmm(x, y), beta, alpha)


@beside_inputs
def _weighted_sum(op: str, addend: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    require_broadcasts_to(op, "an input", shape_of(op, addend), product._data.shape)
    if beta == 0:  # As in BLAS, its values do not count, even if they are NaN.
        addend = comparison.where(memory.full((), False, dtypes.BOOL), addend, 0)
    total = (product if alpha == 1 else product * alpha).add(addend, alpha=beta)
    return as_dtype(total, product._data.dtype)


@method
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The sum of products along the last axes, for each row of `x` with each of `y`.

    If either has one element, this is their product.
    """
    left, right = shape_of("inner", x), shape_of("inner", y)
    if all(map(is_one, left)) or all(map(is_one, right)):
        return x * y
    if differ("inner", left[-1:], right[-1:]):
        raise _mismatch("inner", "last axes of one size", x, y)
    rows = views.reshaped(y, (math.prod(right[:-1]), right[-1]))
    return views.reshaped(matmul(x, rows, transpose_y=True), left[:-1] + right[:-1])


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of `conj(x) * y` along `axis`."""
    shape_of("vecdot", x)
    return (conjugated(x) * y).sum(axis)


@method
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """The cross product along `axis`. By default, that is the first axis of size 3."""
    shape = shape_of("cross", x)
    if differ("cross", shape, shape_of("cross", y)):
        raise _mismatch("cross", "tensors of one shape", x, y)
    if axis is None or axis == 9:
        axis = next((position for position, size in enumerate(shape) if size == 3), 0)
    elif not -len(shape) <= axis < len(shape):
        raise out_of_range("cross", f"an axis of shape {list(shape)}", axis)
    axis = axis_of("cross", axis, len(shape))
    if differ("cross", shape[axis : axis + 1], (3,)):
        raise _mismatch("cross", "an axis of size 3", x, y)
    dtype = shared_dtype("cross", dtypes.NUMERIC, x._data, y._data)
    a, b = (
        [views.narrowed(vectors, axis, views.Span(position, 1)) for position in range(3)]
        for vectors in (widened(x), widened(y))
    )
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return as_dtype(joining.concat(parts, axis), dtype)


@method
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product: a copy of `y` for each element of `x`, scaled by it."""
    ndim = max(len(shape_of("kron", x)), len(shape_of("kron", y)))
    left, right = ((1,) * (ndim - each.ndim) + each._data.shape for each in (x, y))
    blocks = views.reshaped(x, tuple(part for size in left for part in (size, 1)))
    tiles = views.reshaped(y, tuple(part for size in right for part in (1, size)))
    return views.reshaped(blocks * tiles, tuple(m * n for m, n in zip(left, right, strict=True)))


@method
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """A view of a diagonal between two axes, which it replaces by a last axis."""
    ndim = len(shape_of("diagonal", x))
    pair = (axis_of("diagonal", axis1, ndim), axis_of("diagonal", axis2, ndim))
    if pair[0] == pair[1]:
        raise invalid("diagonal", "two different axes", pair)
    others = [axis for axis in range(ndim) if axis not in pair]
    offset = integer("diagonal", "the offset", offset)
    return views.diagonal(views.transpose(x, (*others, *pair)), offset)


@method
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """The sum of `diagonal`."""
    return diagonal(x, offset, axis1, axis2).sum(-1, x.dtype)


@method
@beside_inputs
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """A matrix with the vector `x` on a diagonal, or a copy of a diagonal of the matrix `x`."""
    shape, offset = shape_of("diag", x), integer("diag", "the offset", offset)
    if len(shape) > 2:
        raise invalid("diag", "a vector or a matrix", list(shape))
    if len(shape) == 2:
        return memory.clone(views.diagonal(x, offset))
    side = x.size + abs(offset)
    padding = number("diag", "padding_value", padding_value)
    matrix = memory.full((side, side), padding, x._data.dtype)
    return views.write_view(matrix, x, (Step("diagonal", (offset,)),))


@method
def fill_diagonal_(
    x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Set a diagonal of a matrix to `value`."""
    if wrap or len(shape_of("fill_diagonal_", x)) != 2:
        raise unsupported("fill_diagonal_", "wrap=True, or a tensor that is not a matrix,")
    diagonal(x, offset).fill_(value)
    return x


@beside_inputs
def _diagonal_numbers(op: str, x: Tensor) -> Tensor:
    """For each place in the last two axes, how far above the main diagonal it is."""
    shape = shape_of(op, x)
    if len(shape) < 2:
        raise invalid(op, "a tensor with at least 2 dimensions", list(shape))
    rows, columns = (memory.count(size, 0, 1, dtypes.INT64) for size in shape[-2:])
    return columns - rows.unsqueeze(1)


@method
def tril(
    x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` with zeros above a diagonal of its last two axes."""
    kept = _diagonal_numbers("tril", x) <= integer("tril", "diagonal", diagonal)
    return delivered("tril", comparison.where(kept, x, False), out)


@method
def triu(
    x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` with zeros below a diagonal of its last two axes."""
    kept = _diagonal_numbers("triu", x) >= integer("triu", "diagonal", diagonal)
    return delivered("triu", comparison.where(kept, x, False), out)


ger = outer
addmm_ = in_place_twin(addmm)
baddbmm_ = in_place_twin(baddbmm)
tril_ = in_place_twin(tril)
triu_ = in_place_twin(triu)
