"""Medians and quantiles."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import detach
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.ops import comparison, counting, joining, memory, ordering, rounding
from oarlock.ops.reduction import reduced_shape
from oarlock.ops.shape_rules import is_one, require_dtype
from oarlock.ops.value_checks import check_values
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import (
    F,
    Ints,
    accepts_aliases,
    as_dtype,
    axes_of,
    delivered,
    dtype_of,
    number,
    shape_of,
    widened,
)
from oarlock.tensor.binding import method
from oarlock.tensor.element_types import finfo
from oarlock.tensor.gathering import take_along_axis
from oarlock.tensor.reduction import as_rows

__all__ = ["median", "nanmedian", "nanquantile", "quantile"]

_ROUNDINGS = {"lower": rounding.floor, "higher": rounding.ceil, "nearest": rounding.rint}
_INTERPOLATIONS = ("linear", "midpoint", *_ROUNDINGS)


@beside_inputs
def _rows(op: str, x: Tensor, axis: Ints | None, keepdim: bool) -> tuple[Tensor, Shape]:
    """A row of elements for each result, and the shape of the results. No row is empty."""
    axes = axes_of(op, axis, len(shape_of(op, x)))
    require_dtype(op, "a tensor", x._data, dtypes.REAL)
    rows = as_rows(x, axes)
    if isinstance(length := rows.shape[-1], int) and length == 0:
        if x._data.dtype not in dtypes.FLOATING:
            raise invalid(op, f"at least one element along axes {list(axes)}", list(x.shape))
        filler = memory.full((*rows.shape[:-1], 1), math.nan, x._data.dtype)
        rows = joining.concat([rows, filler], rows.ndim - 1)
    return rows, reduced_shape(x._data.shape, axes, bool(keepdim))


def _span(rows: Tensor, skips_nan: bool) -> tuple[Tensor, Tensor]:
    """The first and the last rank that count in each row. Unless skipped, only NaNs do, if any."""
    nans = comparison.isnan(rows).sum(-1, keepdim=True)
    numbers = rows.shape[-1] - nans
    if skips_nan:
        return nans * 0, (numbers - 1).clip(0)
    first = comparison.where(nans > 0, numbers, 0)
    return first, comparison.where(nans > 0, first, numbers - 1)


def _median(op: str, x: Tensor, axis: Ints | None, keepdim: bool, mode: str) -> Any:
    if mode not in ("avg", "min"):
        raise invalid(op, "a mode of 'avg' or 'min'", repr(mode))
    if isinstance(axis, list | tuple) and not (axis and op == "nanmedian"):
        raise invalid(op, "an axis" if op == "median" else "at least one axis", axis)
    rows, shape = _rows(op, x, axis, keepdim)
    first, last = _span(rows, skips_nan=op == "nanmedian")
    lower, upper = (first + last) // 2, (first + last + 1) // 2
    if mode == "avg":
        middle = counting.ranked(rows, joining.concat([lower, upper], rows.ndim - 1))
        return reshaped(middle.mean(-1), shape)
    value = counting.ranked(rows, lower)
    if axis is None or isinstance(axis, list | tuple):
        return reshaped(value, shape)
    position = ordering.arg_extreme(counting.matches(rows, value), rows.ndim - 1, True)
    value = take_along_axis(rows, position.unsqueeze(-1), -1)
    return reshaped(value, shape), reshaped(position, shape)


def _takes_pytorch_keywords(function: F) -> F:
    """As in Paddle, a call that is written for PyTorch gets PyTorch's median, the lower one."""
    renaming = accepts_aliases(input="x", dim="axis")(function)

    @functools.wraps(function)
    def choosing_mode(*args: Any, **kwargs: Any) -> Any:
        if ("input" in kwargs or "dim" in kwargs) and len(args) < 4:
            kwargs.setdefault("mode", "min")
        return renaming(*args, **kwargs)

    return cast(F, choosing_mode)


@method
@_takes_pytorch_keywords
def median(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
) -> Any:
    """The middle element along `axis`, or of all; NaN if any is.

    Of two, "avg" gives their mean and "min" the lower, and with an `axis` its position too.
    """
    if mode == "avg" and dtype_of("median", x) != dtypes.FLOAT64:
        x = as_dtype(x, dtypes.FLOAT32)
    result = _median("median", x, axis, keepdim, mode)
    if out is None:
        return result
    if isinstance(out, Tensor):
        if not isinstance(result, Tensor):
            raise invalid("median", "two tensors for out", "one")
        return delivered("median", result, out)
    if isinstance(result, Tensor):
        return delivered("median", result, out[0])
    return delivered("median", result[0], out[0]), delivered("median", result[1], out[1])


@method
def nanmedian(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """`median` of the elements that are not NaN, over one axis or several, in the dtype of `x`."""
    return _median("nanmedian", x, axis, keepdim, mode)


def _fractions(op: str, q: Any) -> Tensor:
    """`q` as a float64 vector."""
    if isinstance(q, Tensor):
        if q.ndim > 1:
            raise invalid(op, "a q with at most one axis", list(q.shape))
        check_values(q, 0, 1, f"{op}'s q")
        return as_dtype(reshaped(detach(q), (q.size,)), dtypes.FLOAT64)
    values = tuple(number(op, "q", each) for each in (q if isinstance(q, list | tuple) else [q]))
    if not values or not all(0 <= value <= 1 for value in values):
        raise invalid(op, "at least one q, and each from 0 to 1", list(values))
    return memory.listed(values, (len(values),), dtypes.FLOAT64)


@beside_inputs
def _quantile(
    op: str, x: Tensor, q: Any, axis: Ints | None, keepdim: bool, interpolation: str
) -> Tensor:
    if interpolation not in _INTERPOLATIONS:
        raise invalid(op, f"an interpolation among {_INTERPOLATIONS}", repr(interpolation))
    fractions, (rows, shape) = _fractions(op, q), _rows(op, x, axis, keepdim)
    require_dtype(op, "a tensor", x._data, dtypes.FLOATING)
    first, last = (as_dtype(rank, dtypes.FLOAT64) for rank in _span(rows, op == "nanquantile"))
    ranks = first + fractions * (last - first)
    # 0.3 of 10 is rank 3, though neither float32 nor float64 can hold 0.3.
    slack = finfo(q.dtype if isinstance(q, Tensor) and q.is_floating_point() else "float64").eps
    nearest = rounding.rint(ranks)
    ranks = comparison.where(abs(ranks - nearest) <= slack * ranks, nearest, ranks)
    order = ordering.argsort(rows, rows.ndim - 1, False)

    def at(whole_ranks: Tensor) -> Tensor:
        positions = take_along_axis(order, as_dtype(whole_ranks, dtypes.INT64), -1)
        return widened(take_along_axis(rows, positions, -1))

    if interpolation in _ROUNDINGS:
        values = at(_ROUNDINGS[interpolation](ranks))
    else:
        below, above = at(ranks.floor()), at(ranks.ceil())
        weight = ranks.frac() if interpolation == "linear" else ranks.frac().ceil() / 2
        weight = as_dtype(weight, below._data.dtype)
        # An infinite neighbour that has no weight must not make a NaN.
        values = comparison.where(weight == 0, below, below * (1 - weight) + above * weight)
    values = as_dtype(values, x._data.dtype).moveaxis(-1, 0)
    return reshaped(values, shape if is_one(fractions.shape[0]) else (fractions.shape[0], *shape))


@method
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The value that a fraction `q` of the elements over `axis`, or of all, lie below.

    Several `q` make a new first axis. Between two elements, `interpolation` is "linear", "lower",
    "higher", "nearest" or "midpoint".
    """
    return delivered("quantile", _quantile("quantile", x, q, axis, keepdim, interpolation), out)


@method
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation)
