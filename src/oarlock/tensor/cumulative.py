"""Running results, differences and integrals along an axis."""

from __future__ import annotations

from collections.abc import Callable

from oarlock.core.mutation import apply_in_place
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops import joining, memory, reduction, scans
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.views import Span, narrowed, reshaped
from oarlock.tensor.arguments import (
    Int,
    Number,
    as_dtype,
    axis_and_size,
    axis_of,
    delivered,
    dtype_of,
    dtype_or,
    integer,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.gathering import take_along_axis

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumprod_",
    "cumsum",
    "cumsum_",
    "cumulative_trapezoid",
    "diff",
    "logcumsumexp",
    "trapezoid",
    "vander",
]


def _scan(
    op: str, scan: Callable[[Tensor, int], Tensor], x: Tensor, axis: Int | None, dtype: NumpyDType
) -> Tensor:
    """`scan` along `axis`, or along the flattened tensor."""
    if axis is None:
        return scan(as_dtype(reshaped(x, (x.size,)), dtype), 0)
    position, x = axis_of(op, axis, x.ndim), as_dtype(x, dtype)
    return scan(x, position) if x.ndim else reshaped(scan(reshaped(x, (1,)), 0), ())


@method
def cumsum(
    x: Tensor,
    axis: Int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The running total along `axis`, or along the flattened tensor. Integers add up in int64."""
    own = dtype_of("cumsum", x)
    chosen = dtype_or("cumsum", dtype, dtypes.INT64 if own in dtypes.EXACT else own)
    return delivered("cumsum", _scan("cumsum", reduction.cumsum, x, axis, chosen), out)


@method
def cumprod(
    x: Tensor,
    dim: Int | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The running product along `dim`, or along the flattened tensor."""
    chosen = dtype_or("cumprod", dtype, dtype_of("cumprod", x))
    return delivered("cumprod", _scan("cumprod", scans.cumprod, x, dim, chosen), out)


@method
def logcumsumexp(
    x: Tensor, axis: Int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))` along `axis`, or along the flattened tensor, without overflow."""
    chosen = dtype_or("logcumsumexp", dtype, dtype_of("logcumsumexp", x))
    return _scan("logcumsumexp", scans.logcumsumexp, x, axis, chosen)


def _running_extreme(
    op: str, x: Tensor, axis: Int | None, dtype: DTypeLike
) -> tuple[Tensor, Tensor]:
    chosen, shape = dtypes.numpy_dtype(dtype, op), shape_of(op, x)
    if chosen not in (dtypes.INT32, dtypes.INT64):
        raise invalid(op, "int32 or int64 for the positions", chosen)
    position = 0 if axis is None else axis_of(op, axis, len(shape))
    if axis is None or not shape:
        x = reshaped(x, (x.size,))
    holders = scans.record_holders(x, position, op == "cummax")
    values, holders = take_along_axis(x, holders, position), as_dtype(holders, chosen)
    return (values, holders) if axis is None or shape else (values[0], holders[0])


@method
def cummax(
    x: Tensor, axis: Int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The largest element so far along `axis`, or the flattened tensor, and its last position."""
    return _running_extreme("cummax", x, axis, dtype)


@method
def cummin(
    x: Tensor, axis: Int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The smallest element so far along `axis`, or the flattened tensor, and its last position."""
    return _running_extreme("cummin", x, axis, dtype)


def _neighbours(op: str, x: Tensor, axis: Int) -> tuple[Tensor, Tensor]:
    """`x` without its last position along `axis`, and without its first."""
    axis, size = axis_and_size(op, x, axis)
    pairs = largest(size - 1, 0)
    return narrowed(x, axis, Span(0, pairs)), narrowed(x, axis, Span(size - pairs, pairs))


@method
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `axis`, `n` times over.

    `prepend` and `append` are first joined to the ends of that axis.
    """
    axis, n = axis_and_size("diff", x, axis)[0], integer("diff", "n", n)
    if n < 1:
        raise invalid("diff", "an n of at least 1", n)
    if prepend is not None or append is not None:
        x = joining.concat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(n):
        earlier, later = _neighbours("diff", x, axis)
        x = later ^ earlier if x._data.dtype == dtypes.BOOL else later - earlier
    return delivered("diff", x, out)


def _strips(op: str, y: Tensor, x: Tensor | None, dx: Number | None, axis: int) -> Tensor:
    """The area between each sample and the next."""
    earlier, later = _neighbours(op, y, axis)
    require_dtype(op, "samples", y._data, dtypes.FLOATING)
    if x is None:
        if isinstance(dx, Tensor) and dx.ndim > 1:
            raise invalid(op, "one number for dx", f"shape {list(dx.shape)}")
        return (earlier + later) * 0.5 * (1 if dx is None else dx)
    if dx is not None:
        raise invalid(op, "either x or dx", "both")
    axis = axis_of(op, axis, y.ndim)
    if len(shape_of(op, x)) == 1:
        x = reshaped(x, tuple(x.shape[0] if other == axis else 1 for other in range(y.ndim)))
    require_dtype(op, "positions", x._data, dtypes.FLOATING)
    return (earlier + later) * 0.5 * diff(x, axis=axis - y.ndim)


@method
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Number | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The integral along `axis` of samples `y`, taken at `x` or `dx` apart, by straight lines."""
    return _strips("trapezoid", y, x, dx, axis).sum(axis)


@method
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Number | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """`trapezoid` from the first sample to each later one."""
    return cumsum(_strips("cumulative_trapezoid", y, x, dx, axis), axis)


@method
@beside_inputs
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """A row of the first `n` powers of each element of a vector, the highest first by default."""
    shape = shape_of("vander", x)
    if len(shape) != 1:
        raise invalid("vander", "a vector", list(shape))
    n = shape[0] if n is None else integer("vander", "n", n)
    if n < 0:
        raise invalid("vander", "an n that is not negative", n)
    ones = memory.full((*shape, 1), 1, x._data.dtype)
    factors = joining.concat([ones, memory.broadcast(x.unsqueeze(1), (*shape, n))], 1)
    powers = scans.cumprod(narrowed(factors, 1, Span(0, n)), 1)
    return powers if increasing else memory.contiguous(powers[:, ::-1])


@method
def cumprod_(
    x: Tensor, dim: Int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumprod`, written into its first argument."""
    return _scan_in_place("cumprod_", cumprod, x, dim, dtype)


@method
def cumsum_(
    x: Tensor, axis: Int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumsum`, written into its first argument."""
    return _scan_in_place("cumsum_", cumsum, x, axis, dtype)


def _scan_in_place(
    op: str, scan: Callable[..., Tensor], x: Tensor, axis: Int | None, dtype: DTypeLike | None
) -> Tensor:
    shape = shape_of(op, x)
    if axis is not None or len(shape) == 1:
        return apply_in_place(op, scan, x, axis, dtype=dtype)
    # `x` ends up flat, as the result is. It is written first, so that its base sees the write.
    return apply_in_place(op, lambda _: reshaped(scan(x, dtype=dtype), shape).clone(), x).flatten_()
