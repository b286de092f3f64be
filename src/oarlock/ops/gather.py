"""Reading and writing at positions that tensors give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.backends.cpu import picking
from oarlock.core.declare import primitive
from oarlock.core.op import ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, out_of_range
from oarlock.ops.comparison import where
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import (
    broadcast_shapes,
    require_broadcasts_to,
    require_dtype,
    shared_dtype,
)
from oarlock.ops.value_checks import require_within


def _taken_shape(op: str, shape: Shape, indices: Sequence[Typed]) -> Shape:
    if not 0 < len(indices) <= len(shape):
        raise invalid(op, f"between 1 and {len(shape)} index tensors", len(indices))
    for index in indices:
        require_dtype(op, "indices", index, dtypes.INTEGER)
    return broadcast_shapes(op, *(index.shape for index in indices)) + shape[len(indices) :]


def checked_index(op: str, shape: Shape, indices: Sequence[Array]) -> tuple[Array, ...]:
    for index, size in zip(indices, shape, strict=False):
        # As unsigned numbers the negative ones are the largest, so one pass clears most indices.
        if index.dtype is dtypes.INT64 and index.view(np.uint64).max(initial=0) < size:
            continue
        for extreme in (int(index.min()), int(index.max())) if index.size else ():
            if not -size <= extreme < size:
                raise out_of_range(op, f"indices within an axis of size {size}", extreme)
    return tuple(indices)


@primitive(
    infer=lambda x, indices: TensorType(_taken_shape("take_at", x.shape, indices), x.dtype),
    kernel=lambda x, indices: picking.take(x, checked_index("take_at", x.shape, indices)),
    grads={
        "x": lambda grad, x_shape, x_dtype, indices: add_at(zeros(x_shape, x_dtype), indices, grad),
        "indices": None,
    },
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def take_at(x: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """`x[i, j, ...]` for broadcast index tensors over the leading axes. Negatives count back."""


def infer_scatter(op: str, x: Typed, indices: Sequence[Typed], value: Typed) -> TensorType:
    require_broadcasts_to(op, "a value", value.shape, _taken_shape(op, x.shape, indices))
    return TensorType(x.shape, shared_dtype(op, dtypes.ANY, x, value))


def _add_kernel(x: Array, indices: Sequence[Array], value: Array) -> Array:
    picking.combine(np.add, x, checked_index("add_at", x.shape, indices), value)
    return x


@primitive(
    infer=lambda *arguments: infer_scatter("add_at", *arguments),
    kernel=_add_kernel,
    grads={
        "x": lambda grad: grad,
        "indices": None,
        "value": lambda grad, indices: take_at(grad, indices),
    },
    overwrites=1,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def add_at(x: Tensor, indices: Sequence[Tensor], value: Tensor) -> Tensor:
    """`x` with `value` added where `take_at` would read. Repeated positions add up."""


def _put_kernel(x: Array, indices: Sequence[Array], value: Array) -> Array:
    # NumPy assigns in the order of the index arrays' memory, and `last_writes` must agree.
    index = np.broadcast_arrays(*checked_index("put_at", x.shape, indices))
    ordered: Any = (*(np.array(part, order="C") for part in index), ...)
    x[ordered] = np.array(value, order="C", copy=None)
    return x


def _put_value_grad(grad: Tensor, indices: Sequence[Tensor], x_shape: Shape) -> Tensor:
    return where(last_writes(indices, x_shape), take_at(grad, indices), 0)


@primitive(
    infer=lambda *arguments: infer_scatter("put_at", *arguments),
    kernel=_put_kernel,
    grads={
        "x": lambda grad, indices, x_dtype: put_at(grad, indices, zeros((), x_dtype)),
        "indices": None,
        "value": _put_value_grad,
    },
    overwrites=1,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def put_at(x: Tensor, indices: Sequence[Tensor], value: Tensor) -> Tensor:
    """`x` with `value` written where `take_at` would read. At a repeated position the last wins."""


def _infer_last_writes(indices: Sequence[Typed], shape: Shape) -> TensorType:
    unindexed = (1,) * (len(shape) - len(indices))
    return TensorType(
        _taken_shape("last_writes", shape[: len(indices)] + unindexed, indices), dtypes.BOOL
    )


def _last_writes_kernel(indices: Sequence[Array], shape: Shape) -> Array:
    result_shape = _infer_last_writes(indices, shape).shape
    survived = np.zeros(math.prod(result_shape), dtypes.BOOL)
    if survived.size:
        index = checked_index("last_writes", shape, indices)
        positions = np.ravel_multi_index(index, shape[: len(indices)], mode="wrap")
        _, first_from_end = np.unique(np.ravel(positions)[::-1], return_index=True)
        survived[survived.size - 1 - first_from_end] = True
    return survived.reshape(result_shape)


@primitive(infer=_infer_last_writes, kernel=_last_writes_kernel, grads=None)
def last_writes(indices: Sequence[Tensor], shape: Shape) -> Tensor:
    """Which of `put_at`'s writes into a tensor of `shape` no later one replaces."""


@primitive(
    infer=lambda x: TensorType((None, x.ndim), dtypes.INT64),
    kernel=picking.nonzero,
    grads=None,
)
def nonzero(x: Tensor) -> Tensor:
    """The position of each element that is not zero, one to a row."""


def _infer_repeat_positions(counts: Typed) -> TensorType:
    require_dtype("repeat_interleave", "counts", counts, dtypes.INTEGER)
    if counts.ndim != 1:
        raise invalid("repeat_interleave", "a vector of counts", list(counts.shape))
    return TensorType((None,), dtypes.INT64)


def _repeat_positions_kernel(counts: Array) -> Array:
    require_within("repeat_interleave", "counts", counts, 0, math.inf)
    return np.arange(len(counts), dtype=dtypes.INT64).repeat(counts)


@primitive(infer=_infer_repeat_positions, kernel=_repeat_positions_kernel, grads=None)
def repeat_positions(counts: Tensor) -> Tensor:
    """Each position of a vector, as many times as the vector says there."""
