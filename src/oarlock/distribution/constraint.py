"""Tests of whether values lie in a set."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported

__all__ = ["Constraint", "Positive", "Range", "Real", "Simplex", "positive", "real", "simplex"]


class Constraint:
    """Call it on a tensor to learn which values satisfy it."""

    def __call__(self, value: Tensor) -> Tensor:
        raise unsupported(type(self).__name__, "a test of values")

    def check(self, value: Tensor) -> Tensor:
        """The same as calling it."""
        return self(value)


class Real(Constraint):
    """Anything but NaN."""

    def __call__(self, value: Tensor) -> Tensor:
        return ~value.isnan()


class Range(Constraint):
    """From `lower` to `upper`, both included."""

    def __init__(self, lower: Tensor | float, upper: Tensor | float) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """Zero or more."""

    def __call__(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    """Vectors of shares that sum to 1."""

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (abs(value.sum(-1) - 1) < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
