"""Running results along an axis, other than the sum, and the product of a whole axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.reductions import in_double
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, DTypeSet
from oarlock.ops.joining import concat
from oarlock.ops.memory import full
from oarlock.ops.reduction import reduced_shape, unreduce
from oarlock.ops.shape_rules import require_axes, require_dtype, require_shape, shared_dtype
from oarlock.ops.special import difference_of_logs
from oarlock.ops.transcendental import exp
from oarlock.ops.views import Span, narrowed, reversed_along


def _infer_scan(op: str, accepted: DTypeSet, x: Typed, axis: int) -> TensorType:
    require_axes(op, (axis,), x.ndim)
    require_dtype(op, "a tensor", x, accepted)
    return TensorType(x.shape, x.dtype)


def _delayed(x: Tensor, axis: int, first: float) -> Tensor:
    """`x` moved on by one place along `axis`, behind `first`."""
    shape: Shape = x._data.shape
    start = full(reduced_shape(shape, (axis,), keepdim=True), first, x._data.dtype)
    return narrowed(concat([start, x], axis), axis, Span(0, shape[axis]))


def _carried_back(grad: Tensor, factors: Tensor, axis: int) -> Tensor:
    """`result[i] = grad[i] + factors[i + 1] * result[i + 1]`: the adjoint of `recurrence`."""
    backwards = _delayed(reversed_along(factors, axis), axis, 0)
    return reversed_along(recurrence(backwards, reversed_along(grad, axis), axis), axis)


def _infer_recurrence(factors: Typed, terms: Typed, axis: int) -> TensorType:
    require_shape("recurrence", "factors", factors, terms.shape)
    shared_dtype("recurrence", dtypes.INEXACT, factors, terms)
    return _infer_scan("recurrence", dtypes.INEXACT, terms, axis)


def _recurrence_kernel(factors: Array, terms: Array, axis: int) -> Array:
    wide = in_double(terms.dtype)
    gains, totals = (np.moveaxis(x, axis, 0).astype(wide, order="C") for x in (factors, terms))
    # Each round doubles how far back a total reaches, so Python loops only log(n) times.
    reach = 1
    while reach < len(totals):
        totals[reach:] += gains[reach:] * totals[:-reach]
        gains[reach:] *= gains[:-reach]
        reach *= 2
    return np.moveaxis(totals, 0, axis).astype(terms.dtype, copy=False)


def _recurrence_grads(
    grad: Tensor, factors: Tensor, out: Tensor, axis: int
) -> tuple[Tensor, Tensor]:
    carried = _carried_back(grad, factors, axis)
    return carried * _delayed(out, axis, 0), carried


@primitive(
    infer=_infer_recurrence,
    kernel=_recurrence_kernel,
    grads={("factors", "terms"): _recurrence_grads},
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def recurrence(factors: Tensor, terms: Tensor, axis: int) -> Tensor:
    """`out[i] = factors[i] * out[i - 1] + terms[i]` along `axis`, starting from zero."""


@primitive(
    infer=lambda x, axis: _infer_scan("cumprod", dtypes.ANY, x, axis),
    kernel=lambda x, axis: x.cumprod(axis, in_double(x.dtype)).astype(x.dtype, copy=False),
    # With no division, zeros do no harm.
    grads={"x": lambda grad, x, out, axis: _delayed(out, axis, 1) * _carried_back(grad, x, axis)},
    complex_grads=ComplexGrads.HOLOMORPHIC,
    autocast=Autocast.FULL,
)
def cumprod(x: Tensor, axis: int) -> Tensor:
    """The running product along `axis`."""


def _infer_product(x: Typed, axis: int) -> TensorType:
    require_axes("prod", (axis,), x.ndim)
    return TensorType(reduced_shape(x.shape, (axis,), keepdim=False), x.dtype)


def _product_grad(grad: Tensor, x: Tensor, axis: int) -> Tensor:
    before = _delayed(cumprod(x, axis), axis, 1)
    after = reversed_along(_delayed(cumprod(reversed_along(x, axis), axis), axis, 1), axis)
    return unreduce(grad, x._data.shape, (axis,)) * (before * after)


@primitive(
    infer=_infer_product,
    kernel=lambda x, axis: x.prod(axis, in_double(x.dtype)).astype(x.dtype),
    grads={"x": _product_grad},
    complex_grads=ComplexGrads.HOLOMORPHIC,
    autocast=Autocast.FULL,
)
def product(x: Tensor, axis: int) -> Tensor:
    """The product over `axis`."""


def _logcumsumexp_kernel(x: Array, axis: int) -> Any:
    return np.logaddexp.accumulate(x.astype(dtypes.FLOAT64), axis).astype(x.dtype, copy=False)


def _logcumsumexp_grad(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    # No exponent is positive, since the results only rise.
    decay = exp(difference_of_logs(_delayed(out, axis, -np.inf), out))
    return exp(difference_of_logs(x, out)) * _carried_back(grad, decay, axis)


@primitive(
    infer=lambda x, axis: _infer_scan("logcumsumexp", dtypes.FLOATING, x, axis),
    kernel=_logcumsumexp_kernel,
    grads={"x": _logcumsumexp_grad},
    autocast=Autocast.FULL,
)
def logcumsumexp(x: Tensor, axis: int) -> Tensor:
    """`log(cumsum(exp(x)))` along `axis`, without overflow."""


def _infer_record_holders(x: Typed, axis: int, largest: bool) -> TensorType:
    _infer_scan("cummax" if largest else "cummin", dtypes.REAL | {dtypes.BOOL}, x, axis)
    return TensorType(x.shape, dtypes.INT64)


def _record_holders_kernel(x: Array, axis: int, largest: bool) -> Any:
    x = x.astype(dtypes.FLOAT32) if x.dtype in dtypes.HALF else x
    is_record = (x == (np.maximum if largest else np.minimum).accumulate(x, axis)) | np.isnan(x)
    positions = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    return np.maximum.accumulate(is_record * positions, axis)


@primitive(infer=_infer_record_holders, kernel=_record_holders_kernel, grads=None)
def record_holders(x: Tensor, axis: int, largest: bool) -> Tensor:
    """The last position so far along `axis` of the largest or smallest element, or of a NaN."""
