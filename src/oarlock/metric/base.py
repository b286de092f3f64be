"""What all metrics share."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import BFLOAT16, FLOAT32, Array
from oarlock.foundation.errors import invalid


class Metric(abc.ABC):
    """The base of metrics. For each batch, `update` gets what `compute` returns."""

    def __init__(self) -> None:  # noqa: B027
        pass

    def compute(self, *args: Any) -> Any:
        """From a model's outputs and the labels, as tensors, to the arguments of `update`."""
        return args

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Take in one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The metric over all batches since the last `reset`."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def name(self) -> str | list[str]:
        """The name of the result, or of each result."""


def as_array(op: str, name: str, value: object) -> Array:
    if isinstance(value, Tensor):
        return (value.astype(FLOAT32) if value._data.dtype == BFLOAT16 else value).numpy()
    if not isinstance(value, np.ndarray | np.generic):
        raise invalid(op, f"a Tensor or an array for {name!r}", type(value).__name__)
    return np.asarray(value)


def share(part: float, whole: float) -> float:
    """`part / whole`, and 0 if there was nothing to count."""
    return float(part / whole) if whole else 0.0
