"""Functions of random variables, their composition, and the distributions that result."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, cast

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution import variable
from oarlock.distribution.base import Distribution
from oarlock.distribution.helpers import ONE, spread, sum_last
from oarlock.distribution.variable import Variable
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import broadcast_shapes

__all__ = ["ChainTransform", "Transform", "TransformedDistribution"]


class Type(enum.Enum):
    """Whether a transform is one-to-one, onto, both or neither."""

    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        """Whether such a transform is one-to-one."""
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A function with an inverse and a Jacobian determinant.

    A subclass defines `_forward`, `_inverse`, and `_forward_log_det_jacobian` or its inverse's.
    """

    _type = Type.INJECTION

    def __call__(self, input: Any) -> Any:
        """A transformed tensor or distribution, or the chain of this transform and then `input`."""
        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        return (
            ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)
        )

    def forward(self, x: Tensor) -> Tensor:
        """The function of `x`."""
        return self._forward(self._checked(x, self._domain))

    def inverse(self, y: Tensor) -> Any:
        """The `x` that gives `y`."""
        return self._inverse(self._checked(y, self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """The logarithm of how much `forward` stretches volumes at `x`."""
        self._checked(x, self._domain)
        if not self._is_injective():
            raise unsupported(type(self).__name__, "the Jacobian of what is not one-to-one")
        own: Any = self
        if hasattr(self, "_forward_log_det_jacobian"):
            return cast(Tensor, own._forward_log_det_jacobian(x))
        if hasattr(self, "_inverse_log_det_jacobian"):
            return -cast(Tensor, own._inverse_log_det_jacobian(self.forward(x)))
        raise unsupported(type(self).__name__, "forward_log_det_jacobian")

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        """The logarithm of how much `inverse` stretches volumes at `y`."""
        self._checked(y, self._codomain)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(y)
        if hasattr(self, "_forward_log_det_jacobian"):
            return -self._forward_log_det_jacobian(self._inverse(y))
        raise unsupported(type(self).__name__, "inverse_log_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that `forward` gives for an input of `shape`."""
        return self._forward_shape(checked_sequence(type(self).__name__, "a shape", shape))

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that `inverse` gives for an input of `shape`."""
        return self._inverse_shape(checked_sequence(type(self).__name__, "a shape", shape))

    @property
    def _domain(self) -> Variable:
        return variable.real

    @property
    def _codomain(self) -> Variable:
        return variable.real

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _forward(self, x: Tensor) -> Tensor:
        raise unsupported(type(self).__name__, "forward")

    def _inverse(self, y: Tensor) -> Any:
        raise unsupported(type(self).__name__, "inverse")

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _checked(self, x: object, space: Variable) -> Tensor:
        if not isinstance(x, Tensor):
            raise wrong_type(type(self).__name__, "a Tensor", type(x).__name__)
        if x.ndim < space.event_rank:
            raise invalid(type(self).__name__, f"at least {space.event_rank} axes", list(x.shape))
        return x


def checked_sequence(op: str, what: str, items: Any, kind: type = object) -> Any:
    if not isinstance(items, Sequence) or not all(isinstance(item, kind) for item in items):
        raise wrong_type(op, f"a list or a tuple for {what}", repr(items))
    return items


def event_log_det(transform: Transform, x: Tensor, event_rank: int) -> Tensor:
    """The log-determinant for events of `event_rank` axes, which may be more than it needs."""
    terms, own_rank = transform.forward_log_det_jacobian(x), transform._domain.event_rank
    if event_rank <= own_rank:
        return terms
    # A determinant that is the same everywhere still counts once for each element.
    shape = broadcast_shapes("Transform", terms._data.shape, x._data.shape[: x.ndim - own_rank])
    return sum_last(spread(terms, shape), event_rank - own_rank)


def _added_rank(transform: Transform) -> int:
    return transform._codomain.event_rank - transform._domain.event_rank


class ChainTransform(Transform):
    """`transforms`, applied from first to last."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms: Sequence[Transform]
        self.transforms = checked_sequence("ChainTransform", "Transforms", transforms, Transform)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _event_ranks(self) -> list[int]:
        """Before each transform and after the last: the least ranks that suit them all."""
        ranks, shortfall = [0], 0
        for each in self.transforms:
            shortfall = max(shortfall, each._domain.event_rank - ranks[-1])
            ranks.append(ranks[-1] + _added_rank(each))
        return [rank + shortfall for rank in ranks]

    @property
    def _domain(self) -> Variable:
        first = self.transforms[0]._domain if self.transforms else variable.real
        return variable.Independent(first, self._event_ranks()[0] - first.event_rank)

    @property
    def _codomain(self) -> Variable:
        last = self.transforms[-1]._codomain if self.transforms else variable.real
        return variable.Independent(last, self._event_ranks()[-1] - last.event_rank)

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    @beside_inputs
    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total = zeros((), x._data.dtype)
        for each, rank in zip(self.transforms, self._event_ranks(), strict=False):
            total = total + event_log_det(each, x, rank)
            x = each.forward(x)
        return total

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape


class TransformedDistribution(Distribution):
    """The distribution of outcomes of `base` after `transforms`."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        op = "TransformedDistribution"
        if not isinstance(base, Distribution):
            raise wrong_type(op, "a Distribution", type(base).__name__)
        self._base, self._transforms, self._chain = base, transforms, ChainTransform(transforms)
        given, needed = (*base.batch_shape, *base.event_shape), self._chain._domain.event_rank
        if len(given) < needed:
            raise invalid(op, f"a base with at least {needed} axes", list(given))
        shape = self._chain.forward_shape(given)
        cut = len(shape) - max(len(base.event_shape), needed) - _added_rank(self._chain)
        super().__init__(shape[:cut], shape[cut:])

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        rank, stretches = len(self.event_shape), []
        for each in reversed(self._transforms):
            value, rank = each.inverse(value), rank - _added_rank(each)
            stretches.append(event_log_det(each, value, rank))
        total = sum_last(self._base.log_prob(value), rank - len(self._base.event_shape))
        for stretch in stretches:
            total = total - stretch
        return total
