"""Ways to limit gradients, for an optimizer's `grad_clip`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from oarlock.core import together
from oarlock.core.mode import recording_as
from oarlock.core.mutation import update_in_place
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import FLOAT64
from oarlock.foundation.errors import invalid
from oarlock.ops.optimizers import squared_norm

__all__ = ["ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

# Parameters, each with its gradient.
Pairs: TypeAlias = list[tuple[Tensor, Tensor]]


class ClipGradBase:
    """The base of gradient clippers. They pass over a parameter with `need_clip=False`."""

    def __call__(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> Pairs:
        """The pairs that have a gradient, with that gradient clipped."""
        with recording_as(False):
            return self._dygraph_clip([(p, grad) for p, grad in params_grads if grad is not None])

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        # Paddle's name, because users' clippers override it.
        return [(p, self._clipped(grad) if _needs_clip(p) else grad) for p, grad in params_grads]

    def _clipped(self, grad: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip()")


# The name under which Paddle's optimizers know it.
GradientClipBase = ClipGradBase


class ClipGradByValue(ClipGradBase):
    """Limits each element to `[min, max]`. Without `min`, to `[-max, max]`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max = float(max)
        self.min = -self.max if min is None else float(min)
        if not self.min <= self.max:
            raise invalid("ClipGradByValue", "min <= max", f"{self.min} and {self.max}")

    def _clipped(self, grad: Tensor) -> Tensor:
        return grad.clip(self.min, self.max)

    def __repr__(self) -> str:
        return f"ClipGradByValue(max={self.max}, min={self.min})"


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down to an L2 norm of at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = _checked_norm("ClipGradByNorm", clip_norm)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        squares = together.each_summed(np.square, [grad for _, grad in params_grads])
        return [
            (parameter, self._scaled(grad, square) if _needs_clip(parameter) else grad)
            for (parameter, grad), square in zip(params_grads, squares, strict=True)
        ]

    def _scaled(self, grad: Tensor, square: float | None) -> Tensor:
        norm = _norm([grad]) if square is None else math.sqrt(square)
        return grad * (self.clip_norm / norm) if norm > self.clip_norm else grad

    def __repr__(self) -> str:
        return f"ClipGradByNorm(clip_norm={self.clip_norm})"


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients alike, in place, down to a joint L2 norm of at most `clip_norm`.

    A norm of NaN makes every gradient NaN, unless `auto_skip_clip` is set.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = _checked_norm("ClipGradByGlobalNorm", clip_norm)
        self.group_name = group_name
        self.auto_skip_clip = auto_skip_clip

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        grads = [grad for parameter, grad in params_grads if _needs_clip(parameter)]
        norm = _norm(grads)
        if norm > self.clip_norm or (math.isnan(norm) and not self.auto_skip_clip):
            op, factor = OPS["rescale_gradient"], self.clip_norm / norm
            for grad in together.changed(np.multiply, grads, factor, spare_graphs=True):
                update_in_place("ClipGradByGlobalNorm", op, (grad, factor), spare_graphs=True)
        return params_grads

    def __repr__(self) -> str:
        return f"ClipGradByGlobalNorm(clip_norm={self.clip_norm})"


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def _checked_norm(name: str, clip_norm: float) -> float:
    if not float(clip_norm) >= 0:
        raise invalid(name, "a clip_norm that is not negative", clip_norm)
    return float(clip_norm)


def _norm(grads: list[Tensor]) -> float:
    # In float64, so that an exploding gradient does not overflow the sum.
    total, others = together.summed(np.square, grads)
    return math.sqrt(total + sum(float(squared_norm(grad, FLOAT64)) for grad in others))
