"""Descriptions of what a transform takes and gives."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.distribution import constraint as constraints
from oarlock.foundation.errors import invalid
from oarlock.tensor import stack
from oarlock.tensor.arguments import axis_and_size

__all__ = ["Independent", "Positive", "Real", "Stack", "Variable", "positive", "real"]


class Variable:
    """A random variable whose outcomes have `event_rank` axes and satisfy `constraint`."""

    def __init__(
        self,
        is_discrete: bool = False,
        event_rank: int = 0,
        constraint: constraints.Constraint | None = None,
    ) -> None:
        self._is_discrete, self._event_rank, self._constraint = is_discrete, event_rank, constraint

    @property
    def is_discrete(self) -> bool:
        """Whether the outcomes can be counted."""
        return self._is_discrete

    @property
    def event_rank(self) -> int:
        """How many last axes make one outcome."""
        return self._event_rank

    def constraint(self, value: Tensor) -> Tensor:
        """Which outcomes in `value` are possible."""
        if self._constraint is None:
            raise invalid("Variable", "a constraint to check", None)
        return self._constraint.check(value)


class Real(Variable):
    """Any numbers."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.real)


class Positive(Variable):
    """Numbers that are not negative."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.positive)


class Independent(Variable):
    """`base`, with more of the last axes counted as one outcome."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        self._base, self._added_rank = base, reinterpreted_batch_rank
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)

    def constraint(self, value: Tensor) -> Tensor:
        holds = self._base.constraint(value)
        if holds.ndim < self._added_rank:
            raise invalid("Independent", f"at least {self.event_rank} axes", list(value.shape))
        return holds.all(list(range(-self._added_rank, 0))) if self._added_rank else holds


class Stack(Variable):
    """A variable for each slice along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        self._vars, self._axis = vars, axis
        rank = max(each.event_rank for each in vars)
        # As in Paddle, an axis counted from the end adds to the rank if it lies before the events.
        super().__init__(any(each.is_discrete for each in vars), rank + (axis + rank < 0))

    def constraint(self, value: Tensor) -> Tensor:
        if axis_and_size("Stack", value, self._axis)[1] != len(self._vars):
            raise invalid("Stack", f"{len(self._vars)} slices", list(value.shape))
        pairs = zip(self._vars, value.unbind(self._axis), strict=True)
        return stack([each.constraint(part) for each, part in pairs], self._axis)


real, positive = Real(), Positive()
