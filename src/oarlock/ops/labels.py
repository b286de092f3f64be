"""Ops on class labels: picking by them, spreading by them, and the cross-entropy against them.

Labels have the shape of the scores, with the class axis either dropped or of size one. A label
equal to `ignore_index` stands for no class.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.backends.cpu.reductions import sum_along
from oarlock.backends.cpu.reference.softmax import below_maximum
from oarlock.backends.cpu.softmax import try_cross_entropy
from oarlock.core.declare import composite, primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, stray_index
from oarlock.ops import reduction
from oarlock.ops.comparison import equal, where
from oarlock.ops.memory import cast
from oarlock.ops.shape_rules import require_axes, require_dtype, require_shape
from oarlock.ops.softmax import log_softmax


def check_labels(op: str, shape: Shape, label: Typed, axis: int) -> None:
    """Validate the type of labels for scores of `shape`."""
    if not 0 <= axis < len(shape):
        require_axes(op, (axis,), len(shape))
    require_dtype(op, "labels", label, dtypes.INTEGER)
    before, after = shape[:axis], shape[axis + 1 :]
    if label.shape != (before + after if label.ndim < len(shape) else (*before, 1, *after)):
        needs = f"labels of shape {[*before, *after]} or {[*before, 1, *after]}"
        raise invalid(op, f"{needs} for an input of shape {list(shape)}", list(label.shape))


def _locate(
    op: str, shape: Shape, label: Array, axis: int, ignore_index: int | None
) -> tuple[tuple[Any, ...], Array | None]:
    """The index of the labelled elements and, if there may be any, which labels are ignored.

    Both keep the class axis.
    """
    classes, ignored = shape[axis], None
    label = label.reshape((*shape[:axis], 1, *shape[axis + 1 :]))
    if not _all_below(label, classes) or (ignore_index is not None and 0 <= ignore_index < classes):
        ignored = label == ignore_index
        label = np.where(ignored, 0, label)
        if not _all_below(label, classes):
            stranger = label[(label < 0) | (label >= classes)][0]
            also = "" if ignore_index is None else f" or equal to ignore_index, {ignore_index}"
            raise stray_index(op, f"labels in [0, {classes}){also}", stranger)
    index: list[Any] = list(_positions(label.shape))
    index[axis] = label
    return tuple(index), ignored


@functools.lru_cache(maxsize=64)
def _positions(shape: Shape) -> tuple[Array, ...]:
    return np.indices(shape, sparse=True)


def _all_below(label: Array, limit: int) -> bool:
    # As unsigned numbers, the negative labels are the largest of all.
    return not label.size or int(np.maximum.reduce(label.astype(np.uint64), None)) < limit


def require_below(op: str, what: str, values: Array, limit: int) -> None:
    """Raise unless all of the integer `values` lie in `[0, limit)`."""
    if not _all_below(values, limit):
        stranger = values[(values < 0) | (values >= limit)][0]
        raise stray_index(op, f"{what} in [0, {limit})", stranger)


def _infer_take(x: Typed, label: Typed, axis: int, ignore_index: int | None, op: str) -> TensorType:
    check_labels(op, x.shape, label, axis)
    require_dtype(op, "an input", x, dtypes.FLOATING)
    return TensorType(label.shape, x.dtype)


def _take_kernel(x: Array, label: Array, axis: int, ignore_index: int | None, caller: str) -> Array:
    index, ignored = _locate(caller, x.shape, label, axis, ignore_index)
    taken: Array = x[index]
    if ignored is not None:
        taken[ignored] = 0
    return taken.reshape(label.shape)


@primitive(
    infer=_infer_take,
    kernel=_take_kernel,
    grads={
        "x": lambda grad, label, x_shape, axis, ignore_index, caller: put_labelled(
            grad, label, x_shape, axis, ignore_index, caller
        ),
        "label": None,
    },
)
def take_labelled(
    x: Tensor, label: Tensor, axis: int, ignore_index: int | None, caller: str
) -> Tensor:
    """The score of each label's class, or zero if it is ignored. Errors name `caller`."""


def _infer_put(
    value: Typed, label: Typed, shape: Shape, axis: int, ignore_index: int | None, op: str
) -> TensorType:
    check_labels(op, shape, label, axis)
    require_shape(op, "values", value, label.shape)
    return TensorType(shape, value.dtype)


def _put_kernel(
    value: Array, label: Array, shape: Shape, axis: int, ignore_index: int | None, caller: str
) -> Array:
    index, ignored = _locate(caller, shape, label, axis, ignore_index)
    value = value.reshape(index[axis].shape)
    out = np.zeros(shape, value.dtype)
    out[index] = value if ignored is None else np.where(ignored, 0, value)
    return out


@primitive(
    infer=_infer_put,
    kernel=_put_kernel,
    grads={
        "value": lambda grad, label, axis, ignore_index, caller: take_labelled(
            grad, label, axis, ignore_index, caller
        ),
        "label": None,
    },
)
def put_labelled(
    value: Tensor, label: Tensor, shape: Shape, axis: int, ignore_index: int | None, caller: str
) -> Tensor:
    """Zeros of `shape`, with `value` where `take_labelled` would read."""


def _infer_cross_entropy(
    logits: Typed, label: Typed, axis: int, ignore_index: int | None, averaged: bool
) -> tuple[TensorType, TensorType]:
    shape, dtype = _infer_take(logits, label, axis, ignore_index, "cross_entropy")
    slope = TensorType(logits.shape, dtypes.FLOAT32 if dtype in dtypes.HALF else dtype)
    return TensorType(() if averaged else shape, dtype), slope


def _cross_entropy_kernel(
    logits: Array, label: Array, axis: int, ignore_index: int | None, averaged: bool
) -> tuple[Array, Array]:
    if (results := try_cross_entropy(logits, label, axis, ignore_index, averaged)) is not None:
        return results
    index, ignored = _locate("cross_entropy", logits.shape, label, axis, ignore_index)
    dtype = logits.dtype
    slope = below_maximum(logits.astype(dtypes.FLOAT32) if dtype in dtypes.HALF else logits, axis)
    labelled = slope[index]
    total = sum_along(np.exp(slope, slope), axis)
    loss = np.log(total) - labelled
    slope /= total
    slope[index] -= 1
    if ignored is not None:
        loss[ignored] = 0
        np.copyto(slope, 0, where=ignored)
    if averaged:
        slope /= loss.size
        return np.asarray(np.add.reduce(loss, None) / loss.size, dtype), slope
    return np.asarray(loss.reshape(label.shape), dtype), slope


def _cross_entropy_rule(grad: Tensor, slope: Tensor, axis: int) -> Tensor:
    return slope * (reduction.unreduce(grad, slope._data.shape, (axis,)) if grad.ndim else grad)


@composite(
    infer=_infer_cross_entropy,
    kernel=_cross_entropy_kernel,
    grads={"logits": _cross_entropy_rule, "label": None},
    outputs=("out", "slope"),
    autocast=Autocast.FULL,
)
def cross_entropy(
    logits: Tensor, label: Tensor, axis: int, ignore_index: int | None, averaged: bool
) -> tuple[Tensor, Tensor]:
    """Minus the log-softmax of each label's class, or the mean of that over all the labels.

    Also returns the result's derivative by each logit, in at least float32.
    """
    if ignore_index is not None:
        # An ignored row may be all -inf, whose softmax is NaN.
        ignored = equal(cast(label, dtypes.INT64), ignore_index)
        logits = where(reduction.unreduce(ignored, logits._data.shape, (axis,)), 0, logits)
    loss = -take_labelled(log_softmax(logits, axis), label, axis, ignore_index, "cross_entropy")
    out = reduction.mean(loss, tuple(range(loss.ndim)), False) if averaged else loss
    return out, None  # type: ignore[return-value]
