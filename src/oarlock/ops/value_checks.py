"""Checks on elements for functions that are not ops. A graph makes them again when it runs."""

from __future__ import annotations

import numpy as np

from oarlock.core.declare import primitive
from oarlock.core.op import Effect, TensorType
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid


def require_within(op: str, what: str, x: Array, low: float, high: float) -> None:
    """For a kernel: raise unless every element is from `low` to `high`, which NaN is not."""
    for extreme in (x.min(), x.max()) if x.size else ():
        if not low <= extreme.item() <= high:
            raise invalid(op, f"{what} from {low} to {high}", extreme)


def _check_values_kernel(x: Array, low: float, high: float, caller: str) -> Array:
    require_within(caller, "elements", x, low, high)
    return np.empty((0,), dtypes.BOOL)


@primitive(
    infer=lambda x, low, high, caller: TensorType((0,), dtypes.BOOL),
    kernel=_check_values_kernel,
    grads=None,
    effects=Effect.REPORTING,
)
def check_values(x: Tensor, low: float, high: float, caller: str) -> Tensor:
    """Raise unless every element of `x` is from `low` to `high`."""
