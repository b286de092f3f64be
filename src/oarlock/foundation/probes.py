"""Marks the methods that a profiler times. A mark costs nothing until a profiler swaps them."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Activity(enum.Enum):
    """What a span of time went to."""

    STEP = "step"
    USER = "user"
    DATA = "data"
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"
    COMPILING = "compiling"
    PROGRAM = "to_static"
    OP = "op"
    KERNEL = "kernel"


class Probe(NamedTuple):
    method: Function
    activity: Activity
    # None takes the `name` of the method's object.
    name: str | None


_probes: dict[tuple[type, str], Probe] = {}
_wrapper: Callable[[Probe], Function] | None = None


def probed(activity: Activity, name: str | None = None) -> Callable[[F], F]:
    """Decorates a method. The class ends up holding the plain function."""

    def mark(method: F) -> F:
        return cast(F, _Mark(Probe(method, activity, name)))

    return mark


class _Mark:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe

    def __set_name__(self, owner: type, attribute: str) -> None:
        _probes[owner, attribute] = self.probe
        setattr(owner, attribute, _current(self.probe))


def wrap_methods(wrapper: Callable[[Probe], Function] | None) -> None:
    """Replace each marked method with `wrapper(probe)`, or with None put it back."""
    global _wrapper
    _wrapper = wrapper
    for (owner, attribute), probe in list(_probes.items()):
        setattr(owner, attribute, _current(probe))


def are_active() -> bool:
    """Whether a profiler has swapped the marked methods."""
    return _wrapper is not None


def _current(probe: Probe) -> Function:
    return probe.method if _wrapper is None else _wrapper(probe)
