"""Ops that sort elements into bins, or pick them by rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import isnan, where
from oarlock.ops.memory import cast
from oarlock.ops.reduction import sum
from oarlock.ops.shape_rules import require_dtype, require_shape
from oarlock.ops.views import reshaped


def _infer_tally(x: Typed, weights: Typed | None, length: int, grows: bool) -> TensorType:
    require_dtype("bincount", "bin numbers", x, dtypes.INTEGER)
    if x.ndim != 1 or length < 0:
        got = f"{list(x.shape)} and {length}"
        raise invalid("bincount", "a vector, and a length that is not negative", got)
    if weights is not None:
        require_shape("bincount", "weights", weights, x.shape)
        require_dtype("bincount", "weights", weights, dtypes.REAL)
    return TensorType(
        (None if grows else length,), dtypes.INT64 if weights is None else dtypes.FLOAT64
    )


def _tally_kernel(x: Array, weights: Array | None, length: int, grows: bool) -> Any:
    if x.size and x.min() < 0:
        raise invalid("bincount", "bin numbers that are not negative", x.min())
    if weights is None:
        totals = np.bincount(x, minlength=length)
    else:
        totals = np.bincount(x, weights.astype(dtypes.FLOAT64), length).astype(dtypes.FLOAT64)
    return totals if grows else totals[:length]


@primitive(infer=_infer_tally, kernel=_tally_kernel, grads=None)
def tally(x: Tensor, weights: Tensor | None, length: int, grows: bool) -> Tensor:
    """How often each number below `length` occurs, or its total weight. If `grows`, all of them."""


def _infer_bin_numbers(x: Typed, edges: Typed) -> TensorType:
    for tensor in (x, edges):
        require_dtype("histogram", "tensors", tensor, dtypes.REAL)
    if edges.ndim != 1 or edges.shape[0] < 2:
        raise invalid("histogram", "a vector of at least two edges", list(edges.shape))
    return TensorType(x.shape, dtypes.INT64)


def _bin_numbers_kernel(x: Array, edges: Array) -> Any:
    x, edges = x.astype(dtypes.FLOAT64), edges.astype(dtypes.FLOAT64)
    if not (edges[:-1] <= edges[1:]).all():
        raise invalid("histogram", "a finite range, and edges that rise", edges[[0, -1]].tolist())
    is_inside = (edges[0] <= x) & (x <= edges[-1])
    return np.where(is_inside, np.searchsorted(edges[1:-1], x, "right"), len(edges) - 1)


@primitive(infer=_infer_bin_numbers, kernel=_bin_numbers_kernel, grads=None)
def bin_numbers(x: Tensor, bin_edges: Tensor) -> Tensor:
    """The bin of each element, or the count of bins if it is in none. The last has both edges."""


def _infer_ranked(x: Typed, ranks: Typed) -> TensorType:
    require_dtype("ranked", "a tensor", x, dtypes.REAL)
    require_dtype("ranked", "ranks", ranks, dtypes.INTEGER)
    if not x.ndim or ranks.ndim != x.ndim or ranks.shape[:-1] != x.shape[:-1]:
        raise invalid("ranked", f"a row of ranks for each of {list(x.shape)}", list(ranks.shape))
    return TensorType(ranks.shape, x.dtype)


def _ranked_kernel(x: Array, ranks: Array) -> Any:
    if ranks.size and not 0 <= ranks.min() <= ranks.max() < x.shape[-1]:
        raise invalid("ranked", f"ranks below {x.shape[-1]}", [ranks.min(), ranks.max()])
    # Sorting values is vectorised, and many times faster than finding their order.
    ordered = np.sort(x.astype(dtypes.FLOAT32) if x.dtype in dtypes.HALF else x)
    return np.take_along_axis(ordered, ranks, -1).astype(x.dtype, copy=False)


def matches(x: Tensor, y: Tensor) -> Tensor:
    """Where the two are equal, or both NaN."""
    return (x == y) | (isnan(x) & isnan(y))


def _ranked_grad(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    *batch, length = x._data.shape
    column = (*out._data.shape, 1)
    is_source = matches(reshaped(x, (*batch, 1, length)), reshaped(out, column))
    ties = sum(cast(is_source, dtypes.INT64), (x.ndim,), True)
    shares = reshaped(grad, column) / cast(ties, grad._data.dtype)
    return sum(where(is_source, shares, 0), (x.ndim - 1,), False)


@primitive(infer=_infer_ranked, kernel=_ranked_kernel, grads={"x": _ranked_grad, "ranks": None})
def ranked(x: Tensor, ranks: Tensor) -> Tensor:
    """The elements that sorting the last axis would put at `ranks`. Ties share the gradient."""
