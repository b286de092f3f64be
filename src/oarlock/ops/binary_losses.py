"""Losses for labels that say yes or no."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.backends.shared.precision import widening_halves
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.arithmetic import maximum
from oarlock.ops.elementwise import elementwise
from oarlock.ops.memory import cast
from oarlock.ops.shape_rules import require_shape, shared_dtype
from oarlock.ops.transcendental import sigmoid

# Paddle's limits, which keep the loss and its gradient finite at probabilities of 0 and 1.
_LOWEST_LOGARITHM = -100
_LOWEST_VARIANCE = 1e-12


def check_binary_labels(op: str, x: Typed, label: Typed) -> TensorType:
    """Validate labels that pair up with `x`, and return the type of the losses."""
    require_shape(op, "labels", label, x.shape)
    return TensorType(x.shape, shared_dtype(op, dtypes.FLOATING, x, label))


def _binary_cross_entropy(x: Array, label: Array) -> Array:
    yes = np.maximum(np.log(x), _LOWEST_LOGARITHM)
    no = np.maximum(np.log1p(-x), _LOWEST_LOGARITHM)
    loss: Array = (label - 1) * no - label * yes
    return loss


_unchecked_kernel = map_kernel(_binary_cross_entropy, 2)
_find_probabilities = map_kernel(lambda x: (x >= 0) & (x <= 1), 1)


@widening_halves
def _binary_cross_entropy_kernel(x: Array, label: Array) -> Array:
    if not (is_probability := _find_probabilities(x)).all():
        raise invalid("binary_cross_entropy", "probabilities in [0, 1]", x[~is_probability][0])
    return _unchecked_kernel(x, label)


def _binary_cross_entropy_rule(grad: Tensor, x: Tensor, label: Tensor) -> Tensor:
    x = cast(x, dtypes.FLOAT32) if x._data.dtype in dtypes.HALF else x
    return grad * (x - label) / maximum(x * (1 - x), _LOWEST_VARIANCE)


@primitive(
    infer=lambda x, label: check_binary_labels("binary_cross_entropy", x, label),
    kernel=_binary_cross_entropy_kernel,
    grads={"x": _binary_cross_entropy_rule, "label": None},
    fuses_rules=True,
    autocast=Autocast.FULL,
)
def binary_cross_entropy(x: Tensor, label: Tensor) -> Tensor:
    """`-label * log(x) - (1 - label) * log(1 - x)`."""


def _logistic_loss(x: Array, positive: Array, negative: Array) -> Array:
    slope = np.where(x > 0, negative, -positive)
    # An infinite logit on the right side costs nothing.
    asymptote = np.where(slope == 0, 0, slope * x)
    loss: Array = asymptote + (positive + negative) * np.log1p(np.exp(-np.abs(x)))
    return loss


@elementwise(
    _logistic_loss,
    grads={
        "x": lambda grad, x, positive, negative: (
            grad * (negative * sigmoid(x) - positive * sigmoid(-x))
        ),
        "positive": None,
        "negative": None,
    },
    operand_dtypes=dtypes.FLOATING,
    autocast=Autocast.FULL,
)
def logistic_loss(x: Operand, positive: Operand, negative: Operand) -> Tensor:
    """`-positive * log(sigmoid(x)) - negative * log(sigmoid(-x))`."""
