"""Turning class numbers and lengths into vectors."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside, beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative, largest, same
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.graph_marks import empty_rows, stop_gradient
from oarlock.ops.joining import concat
from oarlock.ops.labels import put_labelled
from oarlock.ops.memory import broadcast, cast, count, full
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import (
    accepts_aliases,
    as_dtype,
    axis_and_size,
    integer,
    scalar,
    shape_of,
)

__all__ = ["label_smooth", "one_hot", "sequence_mask"]


@accepts_aliases(input="x")
@beside_inputs
def one_hot(x: Tensor, num_classes: int | Tensor = -1, name: str | None = None) -> Tensor:
    """A float32 tensor with one more axis, holding a one at each class number and zeros elsewhere.

    With `num_classes=-1` the largest class number decides how long that axis is.
    """
    shape = shape_of("one_hot", x)
    classes = integer("one_hot", "'num_classes'", num_classes)
    if same(classes, -1):
        classes = _size_to_hold(as_dtype(x, dtypes.INT64) + 1)
    if exceeds("one_hot", 1, classes):
        raise invalid("one_hot", "a positive number of classes", classes)
    ones = broadcast(full((), 1, dtypes.FLOAT32), shape)
    return put_labelled(ones, x, (*shape, classes), len(shape), None, "one_hot")


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Distributions along the last axis, mixed with a share `epsilon` of a constant one.

    That is `prior_dist`, or by default the uniform distribution.
    """
    op = "label_smooth"
    _, classes = axis_and_size(op, label, -1)
    require_dtype(op, "labels", label._data, dtypes.FLOATING)
    if not 0 <= epsilon <= 1:
        raise invalid(op, "an epsilon between 0 and 1", epsilon)
    if prior_dist is None:
        share: float = epsilon / largest(classes, 1)
        return label * (1 - epsilon) + share
    if differ(op, (math.prod(shape_of(op, prior_dist)),), (classes,)):
        raise invalid(op, f"a prior_dist over {classes} classes", f"shape {list(prior_dist.shape)}")
    return label * (1 - epsilon) + reshaped(stop_gradient(prior_dist), (classes,)) * epsilon


@beside_inputs
def sequence_mask(
    x: Tensor,
    maxlen: int | Tensor | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """For each length in `x`, that many ones and then zeros, `maxlen` in all.

    By default, or if it is negative, `maxlen` is the largest length.
    """
    op = "sequence_mask"
    shape = shape_of(op, x)
    lengths = as_dtype(x.ceil() if x._data.dtype in dtypes.FLOATING else x, dtypes.INT64)
    if isinstance(maxlen, Tensor):
        limit = beside(op, scalar(op, "'maxlen'", maxlen, dtypes.INT64), x)
        steps = _size_to_hold(limit, where(limit < 0, as_dtype(x, dtypes.INT64), 0))
    elif maxlen is None or is_negative(steps := integer(op, "'maxlen'", maxlen)):
        steps = _size_to_hold(x)
    is_inside = count(steps, 0, 1, dtypes.INT64) < reshaped(lengths, (*shape, 1))
    return cast(is_inside, dtypes.numpy_dtype(dtype, op))


def _size_to_hold(*counts: Tensor) -> int:
    """The largest of `counts` and zero, as a size. A trace leaves it open."""
    parts = [as_dtype(part, dtypes.INT64).flatten() for part in counts]
    size: int = empty_rows(concat([*parts, full((1,), 0, dtypes.INT64)], 0).max()).shape[0]
    return size
