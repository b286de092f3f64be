"""The ready-made transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution import constraint, variable
from oarlock.distribution.helpers import log_odds
from oarlock.distribution.rearranging import IndependentTransform, ReshapeTransform, StackTransform
from oarlock.distribution.transformed import (
    ChainTransform,
    Transform,
)
from oarlock.distribution.transformed import Type as Type
from oarlock.distribution.variable import Variable
from oarlock.foundation.errors import invalid
from oarlock.nn.functional import log_sigmoid, softmax
from oarlock.ops.memory import count, zeros
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.tensor import concat

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
]

_VECTORS = variable.Independent(variable.real, 1)
_SHARES = Variable(False, 1, constraint.simplex)


class AbsTransform(Transform):
    """`abs(x)`. Its inverse gives both candidates, the negative one first."""

    _type = Type.SURJECTION
    _codomain = variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    @beside_inputs
    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return zeros((), y._data.dtype), zeros((), y._data.dtype)


class _Parameterized(Transform):
    """An elementwise bijection whose parameters broadcast with its input."""

    _type = Type.BIJECTION

    def __init__(self, *parameters: Tensor) -> None:
        self._parameters = [self._checked(each, variable.real) for each in parameters]

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        shapes = (each._data.shape for each in self._parameters)
        return broadcast_shapes(type(self).__name__, tuple(shape), *shapes)

    _inverse_shape = _forward_shape


class AffineTransform(_Parameterized):
    """`loc + scale * x`. Its log-determinant has the shape of `scale`."""

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        super().__init__(loc, scale)

    @property
    def loc(self) -> Tensor:
        """What is added."""
        return self._parameters[0]

    @property
    def scale(self) -> Tensor:
        """The factor."""
        return self._parameters[1]

    def _forward(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return abs(self.scale).log()


class PowerTransform(_Parameterized):
    """`x ** power`."""

    _codomain = variable.positive

    def __init__(self, power: Tensor) -> None:
        super().__init__(power)

    @property
    def power(self) -> Tensor:
        """The exponent."""
        return self._parameters[0]

    def _forward(self, x: Tensor) -> Tensor:
        return x**self.power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return abs(self.power * x ** (self.power - 1)).log()


class ExpTransform(Transform):
    """`exp(x)`."""

    _type = Type.BIJECTION
    _codomain = variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`."""

    _codomain = Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return log_odds(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


class TanhTransform(Transform):
    """`tanh(x)`."""

    _type = Type.BIJECTION
    _codomain = Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(2 * x) + log_sigmoid(-2 * x) + math.log(4)


def _resized(op: str, shape: Sequence[int], change: int) -> Sequence[int]:
    if not shape:
        raise invalid(op, "a shape with at least one axis", list(shape))
    return (*shape[:-1], shape[-1] + change) if change else shape


class SoftmaxTransform(Transform):
    """The softmax over the last axis. It is not one-to-one; `inverse` is the logarithm."""

    _type = Type.OTHER
    _domain, _codomain = _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _resized("SoftmaxTransform", shape, 0)

    _inverse_shape = _forward_shape


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 shares: each number takes a part of what the earlier ones left."""

    _type = Type.BIJECTION
    _domain, _codomain = _VECTORS, _SHARES

    @staticmethod
    @beside_inputs
    def _offsets(x: Tensor) -> Tensor:
        """These make zeros give equal shares."""
        return (x.shape[-1] - count(x.shape[-1], 0, 1, x._data.dtype)).log()

    @beside_inputs
    def _log_shares(self, x: Tensor) -> Tensor:
        logits, nothing = x - self._offsets(x), zeros((*x.shape[:-1], 1), x._data.dtype)
        left = concat([nothing, log_sigmoid(-logits).cumsum(-1)], -1)
        return left + concat([log_sigmoid(logits), nothing], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return self._log_shares(x).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        taken = y[..., :-1]
        return (taken / (1 - taken.cumsum(-1))).log() + self._offsets(taken)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._log_shares(x).sum(-1)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _resized("StickBreakingTransform", shape, 1)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _resized("StickBreakingTransform", shape, -1)
