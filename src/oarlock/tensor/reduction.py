"""Sums, products, extremes and moments."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import detach
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops import comparison, memory, scans
from oarlock.ops import reduction as ops
from oarlock.ops.shape_rules import require_broadcasts_to, require_dtype
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor.arguments import (
    Ints,
    accepts_dim,
    as_dtype,
    axes_of,
    delivered,
    dtype_of,
    dtype_or,
    shape_of,
    widened,
)
from oarlock.tensor.binding import method

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "prod",
    "reduce_as",
    "std",
    "sum",
    "var",
]


def _axes(op: str, x: Tensor, axis: Ints | None) -> tuple[int, ...]:
    return axes_of(op, axis, len(shape_of(op, x)))


def as_rows(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """`x` with `axes` merged into one, which comes last."""
    shape, others = x._data.shape, [other for other in range(x.ndim) if other not in axes]
    length = math.prod(shape[axis] for axis in axes)
    return reshaped(transpose(x, (*others, *axes)), (*[shape[other] for other in others], length))


def _total_dtype(op: str, x: Tensor) -> NumpyDType:
    own = dtype_of(op, x)
    return dtypes.INT64 if own in (dtypes.BOOL, dtypes.INT32) else own


@method
def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The sum over `axis`, or of everything. bool and int32 add up in int64."""
    if isinstance(dtype, bool):  # Paddle also reads `sum(axis, keepdim)`.
        keepdim = dtype
        dtype = None
    chosen = dtype_or("sum", dtype, _total_dtype("sum", x))
    total = ops.sum(as_dtype(x, chosen), axes_of("sum", axis, x.ndim), bool(keepdim))
    return delivered("sum", total, out)


@method
def mean(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The average over `axis`, or of everything. That of integers is rounded towards zero."""
    chosen = dtype_or("mean", dtype, dtype_of("mean", x))
    x = as_dtype(as_dtype(x, chosen), dtypes.FLOAT64 if chosen in dtypes.EXACT else chosen)
    average = ops.mean(x, axes_of("mean", axis, x.ndim), bool(keepdim))
    return delivered("mean", as_dtype(average, chosen), out)


@method
def amax(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The same as `max`."""
    return delivered("amax", max(x, axis, keepdim), out)


@method
def amin(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The same as `min`."""
    return delivered("amin", min(x, axis, keepdim), out)


@method
def max(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The largest element over `axis`, or of all. Ties share the gradient."""
    return ops.reduce_max(x, _axes("max", x, axis), bool(keepdim))


@method
def min(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The smallest element over `axis`, or of all. Ties share the gradient."""
    return ops.reduce_min(x, _axes("min", x, axis), bool(keepdim))


@method
def any(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether any element over `axis`, or any at all, is not zero."""
    return delivered("any", ops.reduce_any(x, _axes("any", x, axis), bool(keepdim)), out)


@method
def all(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether no element over `axis`, or none at all, is zero."""
    axes = _axes("all", x, axis)
    return delivered("all", ~ops.reduce_any(x == 0, axes, bool(keepdim)), out)


@method
@accepts_dim
def count_nonzero(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """How many elements over `axis`, or in all, are not zero."""
    return sum(comparison.not_equal(x, 0), axis, keepdim=keepdim)


@method
def prod(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The product over `axis`, or of everything."""
    axes, chosen = _axes("prod", x, axis), dtype_or("prod", dtype, x._data.dtype)
    rows = as_rows(as_dtype(x, chosen), axes)
    shape = ops.reduced_shape(x._data.shape, axes, bool(keepdim))
    return delivered("prod", reshaped(scans.product(rows, rows.ndim - 1), shape), out)


@method
def nansum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """`sum` of the elements that are not NaN."""
    return sum(comparison.where(comparison.isnan(x), False, x), axis, dtype, keepdim)


@method
def nanmean(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`mean` of the elements that are not NaN."""
    axes = _axes("nanmean", x, axis)
    require_dtype("nanmean", "a tensor", x._data, dtypes.INEXACT)
    total = nansum(widened(x), axes, keepdim=keepdim)
    count = sum(~comparison.isnan(x), axes, keepdim=keepdim)
    return as_dtype(total / as_dtype(count, total._data.dtype), x._data.dtype)


@method
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """`x` added up to the shape of `target`, which must broadcast to that of `x`."""
    shape, wanted = shape_of("reduce_as", x), shape_of("reduce_as", target)
    require_broadcasts_to("reduce_as", "a target", wanted, shape)
    padded = (1,) * (len(shape) - len(wanted)) + wanted
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return reshaped(ops.sum(as_dtype(x, _total_dtype("reduce_as", x)), axes, True), wanted)


@beside_inputs
def _variance(op: str, x: Tensor, axis: Ints | None, keepdim: bool, correction: float) -> Tensor:
    axes = _axes(op, x, axis)
    require_dtype(op, "a tensor", x._data, dtypes.FLOATING)
    wide = widened(x)
    squares = ops.sum((wide - ops.mean(wide, axes, True)).square(), axes, bool(keepdim))
    count = memory.full((), math.prod(x.shape[axis] for axis in axes), wide._data.dtype)
    return squares / (count - correction).clip(0)


@method
def var(
    x: Tensor,
    axis: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """The variance over `axis`, or of everything. The divisor is the count less `correction`."""
    if unbiased is not None and correction != 1:
        raise invalid("var", "either unbiased or correction", "both")
    variance = _variance("var", x, axis, keepdim, correction if unbiased is None else int(unbiased))
    return delivered("var", as_dtype(variance, x._data.dtype), out)


@method
@accepts_dim
def std(
    x: Tensor,
    axis: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The standard deviation over `axis`, or of everything."""
    return as_dtype(root(_variance("std", x, axis, keepdim, int(unbiased)), 2), x._data.dtype)


def root(x: Tensor, degree: float) -> Tensor:
    """A root whose gradient at zero is zero, as befits a norm, and not 0 * inf."""
    is_zero = x == 0
    safe = comparison.where(is_zero, 1, x)
    return comparison.where(is_zero, 0, safe.sqrt() if degree == 2 else safe ** (1 / degree))


@method
def logsumexp(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, or of everything, without overflow."""
    axes = _axes("logsumexp", x, axis)
    require_dtype("logsumexp", "a tensor", x._data, dtypes.FLOATING)
    wide = widened(x)
    # The result does not depend on the shift, so neither does any derivative.
    largest = ops.reduce_max(detach(wide), axes, True)
    shift = comparison.where(largest.isfinite(), largest, 0)
    result = ops.sum((wide - shift).exp(), axes, True).log() + shift
    result = reshaped(result, ops.reduced_shape(x._data.shape, axes, bool(keepdim)))
    return delivered("logsumexp", as_dtype(result, x._data.dtype), out)
