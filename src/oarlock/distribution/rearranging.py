"""Transforms that change which axes an event has, or treat its slices apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution import variable
from oarlock.distribution.helpers import spread
from oarlock.distribution.transformed import (
    Transform,
    Type,
    checked_sequence,
    event_log_det,
)
from oarlock.distribution.variable import Variable
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.memory import zeros
from oarlock.ops.size_checks import differ
from oarlock.ops.views import reshaped
from oarlock.tensor import stack
from oarlock.tensor.arguments import axis_and_size


class ReshapeTransform(Transform):
    """Gives the last axes another shape."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        op = "ReshapeTransform"
        self._in = tuple(checked_sequence(op, "a shape", in_event_shape))
        self._out = tuple(checked_sequence(op, "a shape", out_event_shape))
        if math.prod(self._in) != math.prod(self._out):
            raise invalid(op, "shapes of one size", f"{list(self._in)} and {list(self._out)}")

    @property
    def in_event_shape(self) -> tuple[int, ...]:
        """The shape of an event before."""
        return self._in

    @property
    def out_event_shape(self) -> tuple[int, ...]:
        """The shape of an event after."""
        return self._out

    @property
    def _domain(self) -> Variable:
        return variable.Independent(variable.real, len(self._in))

    @property
    def _codomain(self) -> Variable:
        return variable.Independent(variable.real, len(self._out))

    @staticmethod
    def _batch_of(shape: Sequence[int], event: tuple[int, ...]) -> tuple[int, ...]:
        cut = len(shape) - len(event)
        if cut < 0 or differ("ReshapeTransform", tuple(shape[cut:]), event):
            raise invalid("ReshapeTransform", f"a shape that ends in {list(event)}", list(shape))
        return tuple(shape[:cut])

    def _forward_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return self._batch_of(shape, self._in) + self._out

    def _inverse_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return self._batch_of(shape, self._out) + self._in

    def _forward(self, x: Tensor) -> Tensor:
        return reshaped(x, (*x.shape[: x.ndim - len(self._in)], *self._out))

    def _inverse(self, y: Tensor) -> Tensor:
        return reshaped(y, (*y.shape[: y.ndim - len(self._out)], *self._in))

    @beside_inputs
    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return zeros(tuple(x.shape[: x.ndim - len(self._in)]), x._data.dtype)


class IndependentTransform(Transform):
    """`base`, with its log-determinant summed over `reinterpreted_batch_rank` more axes."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Transform):
            raise wrong_type("IndependentTransform", "a Transform", type(base).__name__)
        if reinterpreted_batch_rank <= 0:
            raise invalid("IndependentTransform", "a positive rank", reinterpreted_batch_rank)
        self._base, self._added_rank = base, reinterpreted_batch_rank

    @property
    def _domain(self) -> Variable:
        return variable.Independent(self._base._domain, self._added_rank)

    @property
    def _codomain(self) -> Variable:
        return variable.Independent(self._base._codomain, self._added_rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> Any:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return event_log_det(self._base, x, self._domain.event_rank)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.inverse_shape(shape)


class StackTransform(Transform):
    """One of `transforms` for each slice along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        op = "StackTransform"
        if not checked_sequence(op, "Transforms", transforms, Transform):
            raise wrong_type(op, "at least one Transform", "none")
        if not isinstance(axis, int):
            raise wrong_type(op, "an integer for the axis", type(axis).__name__)
        self._transforms, self._axis = transforms, axis

    @property
    def transforms(self) -> Sequence[Transform]:
        """The transform of each slice."""
        return self._transforms

    @property
    def axis(self) -> int:
        """The axis that is sliced."""
        return self._axis

    @property
    def _domain(self) -> Variable:
        return variable.Stack([each._domain for each in self._transforms], self._axis)

    @property
    def _codomain(self) -> Variable:
        return variable.Stack([each._codomain for each in self._transforms], self._axis)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self._transforms)

    def _on_slices(self, x: Tensor, function: Callable[[Transform, Tensor], Tensor]) -> Tensor:
        if axis_and_size("StackTransform", x, self._axis)[1] != len(self._transforms):
            needs = f"{len(self._transforms)} slices along axis {self._axis}"
            raise invalid("StackTransform", needs, list(x.shape))
        return stack(list(map(function, self._transforms, x.unbind(self._axis))), self._axis)

    def _forward(self, x: Tensor) -> Tensor:
        return self._on_slices(x, lambda each, part: each.forward(part))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._on_slices(y, lambda each, part: each.inverse(part))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        def log_det(each: Transform, part: Tensor) -> Tensor:
            shape = part._data.shape[: part.ndim - each._domain.event_rank]
            return spread(each.forward_log_det_jacobian(part), shape)

        return self._on_slices(x, log_det)
