"""Reductions, scans, orderings and matrix products."""

from __future__ import annotations

from typing import Any

from oarlock import tensor as T
from oarlock.core.tensor import Tensor
from oarlock.jit.paddle_exports.mappings.table import (
    NO_DTYPE,
    as_int,
    as_ints,
    map_plainly,
    maps,
    require,
)
from oarlock.nn import functional as F

map_plainly(T, 2, "bmm dot mv")

maps("addmm")(lambda base, x, y, *, beta, alpha: T.addmm(base, x, y, beta, alpha))
maps("einsum")(lambda operands, *, equation: T.einsum(equation, *operands))

maps("all")(lambda x, *, axis, keepdim: T.all(x, axis or None, keepdim))
maps("amax")(lambda x, *, axis, keepdim: T.amax(x, axis or None, keepdim))
maps("amin")(lambda x, *, axis, keepdim: T.amin(x, axis or None, keepdim))
maps("any")(lambda x, *, axis, keepdim: T.any(x, axis or None, keepdim))
maps("max")(lambda x, axes, *, keepdim: T.max(x, _axes(axes), keepdim))
maps("min")(lambda x, axes, *, keepdim: T.min(x, _axes(axes), keepdim))


def _axes(operand: Tensor, reduce_all: bool = False) -> list[int] | None:
    return None if reduce_all else as_ints(operand) or None


@maps("matmul")
def _matmul(
    x: Tensor, y: Tensor, bias: Tensor | None = None, *, transpose_x: bool, transpose_y: bool
) -> Tensor:
    if bias is None:
        return T.matmul(x, y, transpose_x, transpose_y)
    require("matmul with a bias", "transposing", transpose_x or transpose_y, False)
    return F.linear(x, y, bias)


@maps("mean")
def _mean(x: Tensor, axes: Tensor | None = None, *, keepdim: bool, axis: Any = None) -> Tensor:
    """Paddle 3.0 gives the axes as an attribute."""
    return T.mean(x, axis or None if axes is None else _axes(axes), keepdim)


@maps("sum")
def _sum(x: Tensor, axes: Tensor, *, dtype: str, keepdim: bool) -> Tensor:
    return T.sum(x, _axes(axes), None if dtype == NO_DTYPE else dtype, keepdim)


@maps("prod")
def _prod(x: Tensor, axes: Tensor, *, keepdim: bool, reduce_all: bool) -> Tensor:
    return T.prod(x, _axes(axes, reduce_all), keepdim)


@maps("logsumexp")
def _logsumexp(x: Tensor, *, axis: list[int], keepdim: bool, reduce_all: bool) -> Tensor:
    return T.logsumexp(x, None if reduce_all else axis or None, keepdim)


@maps("frobenius_norm")
def _frobenius_norm(x: Tensor, axes: Tensor, *, keep_dim: bool, reduce_all: bool) -> Tensor:
    return T.sqrt(T.sum(T.square(x), _axes(axes, reduce_all), keepdim=keep_dim))


@maps("p_norm")
def _p_norm(
    x: Tensor, *, porder: float, axis: int, epsilon: float, keepdim: bool, asvector: bool
) -> Tensor:
    """`epsilon` takes no part in the result."""
    if asvector:
        return T.norm(x.flatten(), porder, 0).reshape([1] * x.ndim if keepdim else [])
    return T.norm(x, porder, axis, keepdim)


@maps("cumsum")
def _cumsum(x: Tensor, axis: Tensor, *, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    require("cumsum", "exclusive", exclusive, False)
    require("cumsum", "reverse", reverse, False)
    return T.cumsum(x, None if flatten else as_int(axis), x.dtype)


@maps("cumprod")
def _cumprod(x: Tensor, *, dim: int, exclusive: bool, reverse: bool) -> Tensor:
    require("cumprod", "exclusive", exclusive, False)
    require("cumprod", "reverse", reverse, False)
    return T.cumprod(x, dim, dtype=x.dtype)


@maps("argsort")
def _argsort(x: Tensor, *, axis: int, descending: bool, stable: bool) -> tuple[Tensor, Tensor]:
    order = T.argsort(x, axis, descending, stable)
    return T.take_along_axis(x, order, axis, False), order


@maps("argmax")
def _argmax(x: Tensor, axis: Tensor, *, keepdims: bool, flatten: bool, dtype: str) -> Tensor:
    return T.argmax(x, None if flatten else as_int(axis), keepdims, dtype)


@maps("argmin")
def _argmin(x: Tensor, axis: Tensor, *, keepdims: bool, flatten: bool, dtype: str) -> Tensor:
    return T.argmin(x, None if flatten else as_int(axis), keepdims, dtype)


@maps("topk")
def _topk(x: Tensor, k: Tensor, *, axis: int, largest: bool, sorted: bool) -> tuple[Tensor, ...]:
    return tuple(T.topk(x, as_int(k), axis, largest, sorted))
