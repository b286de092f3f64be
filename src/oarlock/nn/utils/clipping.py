"""Limiting gradients in place, between `backward` and an optimizer's step."""

from __future__ import annotations

import math
from collections.abc import Iterable

from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.memory import cast, full
from oarlock.ops.optimizers import squared_norm
from oarlock.tensor.arguments import number, widened
from oarlock.tensor.manipulation import stack

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


@beside_inputs
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale all gradients alike, down to a joint norm of `max_norm`. Returns the norm they had."""
    op = "clip_grad_norm_"
    if norm_type not in (0, 1, 2, math.inf):
        raise invalid(op, "a norm_type of 0, 1, 2 or inf", repr(norm_type))
    limit = _limit(op, "max_norm", max_norm)
    if not (grads := _gradients(parameters)):
        return full((), 0, dtypes.default_float())
    with recording_as(False):
        total = stack([_norm(grad, norm_type) for grad in grads]).norm(norm_type)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"{op}: needs gradients of finite norm, got {float(total)}")
        factor = (limit / (total + 1e-6)).clip(max=1.0)
        for grad in grads:
            grad.multiply_(cast(factor, grad._data.dtype))
        return cast(total, grads[0]._data.dtype)


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each element of the gradients to `[-clip_value, clip_value]`."""
    limit = _limit("clip_grad_value_", "clip_value", clip_value)
    with recording_as(False):
        for grad in _gradients(parameters):
            grad.clip_(-limit, limit)


def _limit(op: str, what: str, value: float) -> float:
    limit = float(number(op, repr(what), value))
    if not limit >= 0:
        raise invalid(op, f"a {what} that is not negative", limit)
    return limit


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [grad for parameter in listed if (grad := parameter.grad) is not None]


def _norm(grad: Tensor, norm_type: float) -> Tensor:
    # In float64, so that an exploding gradient does not overflow the sum.
    if norm_type == 2:
        return squared_norm(grad, dtypes.FLOAT64).sqrt()
    return cast(widened(grad).norm(norm_type), dtypes.FLOAT64)
