"""The keywords that every function which makes a tensor from nothing takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypedDict

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported
from oarlock.tensor.arguments import F, delivered
from oarlock.tensor.devices import Device, require_cpu


class Placement(TypedDict, total=False):
    out: Tensor | None
    device: Device
    requires_grad: bool
    pin_memory: bool


def placed(
    op: str,
    tensor: Tensor,
    *,
    out: Tensor | None = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new `tensor`, as the keywords ask for it."""
    require_cpu(op, device)
    if pin_memory:
        raise unsupported(op, "pin_memory=True")
    tensor = delivered(op, tensor, out)
    if requires_grad:
        tensor.stop_gradient = False
    return tensor


_KEYWORDS = list(inspect.signature(placed).parameters.values())[2:]


def shows_placement_but(*hidden: str) -> Callable[[F], F]:
    """Spell out `**placement` as Paddle does, for `help` and programs that inspect signatures."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        shown = [keyword for keyword in _KEYWORDS if keyword.name not in hidden]
        # Where `name` is a keyword only, it comes last.
        parameters = sorted(
            [*named, *shown], key=lambda p: (p.kind, p.kind is p.KEYWORD_ONLY and p.name == "name")
        )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate


shows_placement = shows_placement_but()
