"""Activations that combine several features into one, and a differentiable random choice."""

from __future__ import annotations

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops import reduction
from oarlock.ops.gated_activation import silu
from oarlock.ops.graph_marks import with_gradient_of
from oarlock.ops.labels import put_labelled, take_labelled
from oarlock.ops.memory import full
from oarlock.ops.ordering import arg_extreme
from oarlock.ops.random import random_uniform
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.softmax import softmax
from oarlock.ops.transcendental import sigmoid
from oarlock.ops.views import Span, narrowed, reshaped
from oarlock.tensor.arguments import (
    accepts_aliases,
    as_dtype,
    axis_and_size,
    axis_of,
    integer,
    shape_of,
    widened,
)

__all__ = ["glu", "gumbel_softmax", "maxout", "swiglu"]

# The least uniform draw, which keeps its logarithm finite.
_TINY = float(np.finfo(np.float32).tiny)


@accepts_aliases(input="x", dim="axis")
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half of `x` along `axis`, times the sigmoid of the second half."""
    value, gate = _halves("glu", x, axis)
    return value * sigmoid(gate)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, they are the two halves of `x` along its last axis."""
    if y is None:
        x, y = _halves("swiglu", x, -1)
    elif differ("swiglu", shape_of("swiglu", y), shape_of("swiglu", x)):
        raise invalid("swiglu", "tensors of one shape", f"{list(x.shape)} and {list(y.shape)}")
    return silu(x) * y


def _halves(op: str, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    axis, size = axis_and_size(op, x, axis)
    require_dtype(op, "a tensor", x._data, dtypes.FLOATING)
    half = size // 2
    if differ(op, (size,), (2 * half,)):
        raise invalid(op, f"an even size along axis {axis}", f"shape {list(x.shape)}")
    return narrowed(x, axis, Span(0, half, 1)), narrowed(x, axis, Span(half, half, 1))


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of every `groups` neighbouring channels. In a tie the first gets the gradient."""
    shape, groups = shape_of("maxout", x), integer("maxout", "'groups'", groups)
    if len(shape) != 4:
        raise invalid("maxout", "a tensor with 4 dimensions", f"shape {list(shape)}")
    if axis not in (1, 3, -1):
        raise invalid("maxout", "the axis 1, 3 or -1", axis)
    axis %= 4
    if groups < 2 or shape[axis] % groups:
        raise invalid("maxout", f"groups of 2 or more that divide {shape[axis]} channels", groups)
    grouped = reshaped(x, (*shape[:axis], shape[axis] // groups, groups, *shape[axis + 1 :]))
    return take_labelled(grouped, arg_extreme(grouped, axis + 1, True), axis + 1, None, "maxout")


@beside_inputs
def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A relaxed draw from the classes whose logits lie along `axis`.

    With `hard` the result is one-hot, and has the gradient of the relaxed draw.
    """
    op = "gumbel_softmax"
    shape = shape_of(op, x)
    require_dtype(op, "logits", x._data, dtypes.FLOATING)
    if not temperature > 0:
        raise invalid(op, "a positive temperature", temperature)
    axis = axis_of(op, axis, len(shape))
    if not shape:
        return reshaped(gumbel_softmax(reshaped(x, (1,)), temperature, hard), ())
    logits = widened(x)
    dtype = logits._data.dtype
    noisy = logits - (-random_uniform(shape, dtype, _TINY, 1.0, None).log()).log()
    draw = softmax(noisy / temperature, axis)
    if hard:
        ones = full(reduction.reduced_shape(shape, (axis,), False), 1, dtype)
        winners = put_labelled(ones, arg_extreme(noisy, axis, True), shape, axis, None, op)
        draw = with_gradient_of(winners, draw)
    return as_dtype(draw, x._data.dtype)
