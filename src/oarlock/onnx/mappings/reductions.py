"""Reductions, ranking and softmax."""

from __future__ import annotations

import math

from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape, same
from oarlock.foundation.dtypes import BOOL, FLOAT32, INT32, INT64
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


def _numeric(g: Translator, x: Wire) -> Wire:
    """Runtimes reduce only the wide integers."""
    return g.cast(x, INT32) if x.dtype in dtypes.EXACT and x.dtype.itemsize < 4 else x


def _reduced(g: Translator, kind: str, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    # In ONNX, no axes means all of them.
    return g.node(kind, _numeric(g, x), axes=axes, keepdims=int(keepdim)) if axes else x


@maps("sum")
def _sum(g: Translator, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    return _reduced(g, "ReduceSum", x, axes, keepdim)


@maps("mean")
def _mean(g: Translator, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    count = math.prod(x.shape[axis] for axis in axes)
    # The mean of nothing is NaN, where a runtime may give zero.
    if x.dtype in dtypes.FLOATING and not (same(count, 0) or g.data_decides(count)):
        return _reduced(g, "ReduceMean", x, axes, keepdim)
    return _sum(g, g.cast(x, FLOAT32) if x.dtype in dtypes.HALF else x, axes, keepdim) / count


@maps("reduce_max")
def _reduce_max(g: Translator, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    return _reduced(g, "ReduceMax", x, axes, keepdim)


@maps("reduce_min")
def _reduce_min(g: Translator, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    return _reduced(g, "ReduceMin", x, axes, keepdim)


@maps("reduce_any")
def _reduce_any(g: Translator, x: Wire, axes: Shape, keepdim: bool) -> Wire:
    return _sum(g, g.cast(g.cast(x, BOOL), INT64), axes, keepdim) > 0


@maps("product")
def _product(g: Translator, x: Wire, axis: int) -> Wire:
    return _reduced(g, "ReduceProd", x, (axis,), False)


@maps("cumsum")
def _cumsum(g: Translator, x: Wire, axis: int) -> Wire:
    return g.node("CumSum", g.cast(x, FLOAT32) if x.dtype in dtypes.HALF else _numeric(g, x), axis)


@maps("arg_extreme")
def _arg_extreme(g: Translator, x: Wire, axis: int, largest: bool) -> Wire:
    return g.node("ArgMax" if largest else "ArgMin", _numeric(g, x), axis=axis, keepdims=0)


@maps("leading_positions")
def _leading_positions(g: Translator, x: Wire, axis: int, count: int, descending: bool) -> Wire:
    if same(count, 0):
        return g.op("full", (*x.shape[:axis], 0, *x.shape[axis + 1 :]), 0, INT64)
    # Opset 11 is the first to promise that equal elements keep their order.
    options = {"K": [count], "axis": axis, "largest": int(descending)}
    return g.nodes("TopK", [_numeric(g, x)], 2, 11, **options)[1]


@maps("argsort")
def _argsort(g: Translator, x: Wire, axis: int, descending: bool) -> Wire:
    return _leading_positions(g, x, axis, x.shape[axis], descending)


@maps("softmax")
def _softmax(g: Translator, x: Wire, axis: int, kind: str = "Softmax") -> Wire:
    last = x.ndim - 1
    if axis == last or g.opset >= 13:
        return g.node(kind, x, axis=axis)
    # Earlier opsets normalise over all the axes from `axis` on.
    swap = list(range(x.ndim))
    swap[axis], swap[last] = last, axis
    return g.node(
        "Transpose", g.node(kind, g.op("transpose", x, tuple(swap)), axis=last), perm=swap
    )


@maps("log_softmax")
def _log_softmax(g: Translator, x: Wire, axis: int) -> Wire:
    return _softmax(g, x, axis, "LogSoftmax")
