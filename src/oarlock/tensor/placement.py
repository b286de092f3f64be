"""The keywords that every function which makes a tensor from nothing takes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypedDict, cast

from oarlock.backends import devices
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import device_among
from oarlock.foundation.errors import unsupported
from oarlock.tensor.arguments import F, delivered
from oarlock.tensor.devices import CUDAPinnedPlace, Device, moved_to, resolved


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
    if pin_memory:
        if not devices.gpu_count():
            raise unsupported(op, "pin_memory=True without a GPU")
        resolved(op, device)
        device = CUDAPinnedPlace()
    if device is not None:
        tensor = moved_to(op, tensor, device)
    tensor = delivered(op, tensor, out)
    if requires_grad:
        tensor.stop_gradient = False
    return tensor


def _named_device(op: str, keywords: dict[str, Any]) -> devices.Device | None:
    if keywords.get("device") is not None:
        return resolved(op, keywords["device"])
    return device_among([keywords.get("out")])


_KEYWORDS = list(inspect.signature(placed).parameters.values())[2:]


def shows_placement_but(*hidden: str) -> Callable[[F], F]:
    """Spell out `**placement` as Paddle does, and run the function on the device that it names."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def on_device(*args: Any, **kwargs: Any) -> Any:
            if not kwargs or (device := _named_device(function.__name__, kwargs)) is None:
                return function(*args, **kwargs)
            with devices.using(device):
                return function(*args, **kwargs)

        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        shown = [keyword for keyword in _KEYWORDS if keyword.name not in hidden]
        # Where `name` is a keyword only, it comes last.
        parameters = sorted(
            [*named, *shown], key=lambda p: (p.kind, p.kind is p.KEYWORD_ONLY and p.name == "name")
        )
        on_device.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast(F, on_device)

    return decorate


shows_placement = shows_placement_but()
