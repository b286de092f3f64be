"""Losses for predicted numbers."""

from __future__ import annotations

import numpy as np

from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOATING, Array
from oarlock.ops.arithmetic import clip
from oarlock.ops.elementwise import elementwise


def _huber_loss(x: Array, y: Array, delta: Array) -> Array:
    error = x - y
    slope = np.minimum(np.maximum(error, -delta), delta)
    loss: Array = slope * (error - 0.5 * slope)
    return loss


@elementwise(
    _huber_loss,
    grads={
        "x": lambda grad, x, y, delta: grad * clip(x - y, -delta, delta),
        "y": lambda grad, x, y, delta: grad * clip(y - x, -delta, delta),
        "delta": None,
    },
    operand_dtypes=FLOATING,
)
def huber_loss(x: Operand, y: Operand, delta: Operand) -> Tensor:
    """Half the squared difference up to `delta`, and beyond that a line of slope `delta`."""
