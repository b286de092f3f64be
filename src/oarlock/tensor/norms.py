"""Norms of vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.ops import reduction as ops
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.spectra import svdvals
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor.arguments import (
    Ints,
    accepts_aliases,
    as_dtype,
    axes_of,
    axis_of,
    delivered,
    dtype_of,
    dtype_or,
    integers,
    number,
    shape_of,
    widened,
)
from oarlock.tensor.binding import method
from oarlock.tensor.reduction import root

__all__ = ["norm"]


@method
@accepts_aliases(input="x", A="x", ord="p", dim="axis")
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Ints | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`matrix_norm` over two axes, and otherwise `vector_norm`. By default, the Euclidean norm."""
    x = as_dtype(x, dtype_or("norm", dtype, dtype_of("norm", x)))
    axes = None if axis is None else integers("norm", "the axis", axis)
    if p is None or p == "fro":
        result = vector_norm(x, 2, axes, keepdim)
    elif isinstance(p, str) or (axes is not None and len(axes) == 2):
        result = matrix_norm(x, p, range(x.ndim) if axes is None else axes, keepdim)
    else:
        result = vector_norm(x, p, axes, keepdim)
    return delivered("norm", result, out)


@accepts_aliases(ord="p", dim="axis")
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The p-norm of the elements along `axis`, or of all. `p=0` counts those that are not zero."""
    op = "vector_norm"
    if isinstance(p, str):
        raise invalid(op, "a number for p", repr(p))
    x = as_dtype(x, dtype_or(op, dtype, dtype_of(op, x)))
    require_dtype(op, "a tensor", x._data, dtypes.INEXACT)
    x = abs(x) if x._data.dtype in dtypes.COMPLEX else x
    axes = axes_of(op, axis, x.ndim)
    result = _p_norm(widened(x), number(op, "p", p), axes, bool(keepdim))
    return delivered(op, as_dtype(result, x._data.dtype), out)


def _p_norm(x: Tensor, p: float, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    if math.isinf(p):
        return _extreme(abs(x), p, axes, keepdim)
    if p == 0:
        return ops.sum(abs(x).sign(), axes, keepdim)
    if p == 1:
        return ops.sum(abs(x), axes, keepdim)
    total = ops.sum(x.square() if p == 2 else abs(x) ** p, axes, keepdim)
    return root(total, p) if p > 0 else total ** (1 / p)


def _extreme(sizes: Tensor, p: float, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The largest size if `p` is positive, and else the smallest; 0 if there are none."""
    if any(isinstance(size := sizes.shape[axis], int) and not size for axis in axes):
        return ops.sum(sizes, axes, keepdim)
    return (ops.reduce_max if p > 0 else ops.reduce_min)(sizes, axes, keepdim)


def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: Sequence[int] = [-2, -1],
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """A norm of the matrices in two axes: `"fro"`, `"nuc"`, or that induced by p = 1, 2 or inf.

    A negative `p` takes the smallest column sum, singular value or row sum in place of the largest.
    """
    op = "matrix_norm"
    shape, given = shape_of(op, x), integers(op, "the axis", axis)
    if len(given) != 2 or len(shape) < 2:
        raise invalid(op, "two axes", f"{list(given)} for shape {list(shape)}")
    if p == "fro":
        return vector_norm(x, 2, given, keepdim)
    if p not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise invalid(op, "'fro', 'nuc', or plus or minus 1, 2 or inf for p", repr(p))
    require_dtype(op, "a tensor", x._data, dtypes.INEXACT)
    axes = axes_of(op, given, len(shape))
    batch = [axis for axis in range(len(shape)) if axis not in axes]
    matrices = transpose(widened(x), (*batch, *(axis_of(op, axis, len(shape)) for axis in given)))
    if isinstance(p, str):
        result = svdvals(matrices).sum(-1)
    else:
        sizes = svdvals(matrices) if abs(p) == 2 else abs(matrices).sum(-2 if abs(p) == 1 else -1)
        result = _extreme(sizes, p, (len(batch),), False)
    result = reshaped(result, ops.reduced_shape(shape, axes, bool(keepdim)))
    return as_dtype(result, x._data.dtype) if x._data.dtype in dtypes.HALF else result
