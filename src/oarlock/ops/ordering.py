"""Ops that find where elements rank. NaN counts as the largest value."""

from __future__ import annotations

from oarlock.backends.cpu import ordering
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import BOOL, INT64, REAL
from oarlock.foundation.errors import invalid, unmet_precondition
from oarlock.ops.reduction import reduced_shape, require_elements
from oarlock.ops.shape_rules import require_axes, require_dtype


def _check_ordered(op: str, x: Typed, axis: int) -> None:
    require_axes(op, (axis,), x.ndim)
    require_dtype(op, "a tensor", x, REAL | {BOOL})


def _infer_arg_extreme(x: Typed, axis: int, largest: bool) -> TensorType:
    op = "argmax" if largest else "argmin"
    _check_ordered(op, x, axis)
    require_elements(op, x, (axis,))
    return TensorType(reduced_shape(x.shape, (axis,), keepdim=False), INT64)


@primitive(infer=_infer_arg_extreme, kernel=ordering.extreme_positions, grads=None)
def arg_extreme(x: Tensor, axis: int, largest: bool) -> Tensor:
    """The first position of the largest or smallest element along `axis`, or of a NaN."""


def _infer_argsort(x: Typed, axis: int, descending: bool) -> TensorType:
    _check_ordered("argsort", x, axis)
    return TensorType(x.shape, INT64)


@primitive(
    infer=_infer_argsort,
    kernel=lambda x, axis, descending: ordering.leading_positions(
        x, axis, x.shape[axis], descending
    ),
    grads=None,
)
def argsort(x: Tensor, axis: int, descending: bool) -> Tensor:
    """The positions that sort `x` along `axis`. Equal elements keep their order."""


def _infer_leading(x: Typed, axis: int, count: int, descending: bool) -> TensorType:
    _check_ordered("topk", x, axis)
    if not 0 <= count <= x.shape[axis]:
        raise invalid("topk", f"a k from 0 to {x.shape[axis]}", count)
    return TensorType((*x.shape[:axis], count, *x.shape[axis + 1 :]), INT64)


@primitive(infer=_infer_leading, kernel=ordering.leading_positions, grads=None)
def leading_positions(x: Tensor, axis: int, count: int, descending: bool) -> Tensor:
    """The first `count` positions of `argsort`, found without sorting the rest."""


def _infer_search_sorted(sequence: Typed, values: Typed, right: bool) -> TensorType:
    op = "searchsorted"
    for x in (sequence, values):
        require_dtype(op, "tensors", x, REAL | {BOOL})
    if sequence.ndim != 1 and (
        not sequence.ndim
        or sequence.ndim != values.ndim
        or sequence.shape[:-1] != values.shape[:-1]
    ):
        got = f"shapes {list(sequence.shape)} and {list(values.shape)}"
        raise unmet_precondition(op, "one sequence, or one for each row of the values", got)
    return TensorType(values.shape, INT64)


@primitive(infer=_infer_search_sorted, kernel=ordering.search_sorted, grads=None)
def search_sorted(sequence: Tensor, values: Tensor, right: bool) -> Tensor:
    """How many elements of a sorted last axis are below each value or, if `right`, not above."""
