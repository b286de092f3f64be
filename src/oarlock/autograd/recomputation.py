"""Trading time for memory: run a function again in backward, instead of keeping what it saves.

The graph is recorded as usual, with placeholders for the saved tensors. The first placeholder that
backward needs runs the function again, which fills in all of them.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any
from weakref import ref

from oarlock.autograd.nesting import map_nested
from oarlock.autograd.snapshots import Surroundings
from oarlock.core.autocast import autocasting, current_policy
from oarlock.core.mode import Mode, current_mode, intercepting, set_mode, set_saver
from oarlock.core.node import Node
from oarlock.core.saved import Saved
from oarlock.core.tensor import Tensor
from oarlock.foundation import random

_NAME = "recompute"


def run_forgetfully(
    function: Callable[..., Any], args: Any, kwargs: Any, *, replay_random: bool
) -> Any:
    """`function(*args, **kwargs)`, with a graph that holds none of its intermediate results."""
    if not current_mode().recording:
        return function(*args, **kwargs)
    replay = _Replay(function, _copied((args, kwargs)), replay_random)
    previous = set_saver(replay.placeholder_for)
    try:
        with intercepting(replay.surroundings):
            result = function(*args, **kwargs)
    finally:
        set_saver(previous)
    replay.forget()
    return result


def _copied(value: Any) -> Any:
    """The same tensors in new containers, since programs go on to change lists that they pass."""
    return map_nested(lambda tensor: tensor, value)


class _Placeholder(Saved):
    __slots__ = ("replay", "value")

    def __init__(self, replay: _Replay, tensor: Tensor) -> None:
        self.replay = replay
        self.edge = tensor._edge
        # Kept until the function returns, as it may take gradients itself.
        self.value: Saved | None = Saved(tensor)

    def restore(self, saver: str, edge: Node | None = None) -> Tensor:
        if self.value is None:
            self.replay.run()
        assert self.value is not None
        return self.value.restore(saver, edge or self.edge)


class _Replay:
    """What it takes to run one call again."""

    def __init__(self, function: Callable[..., Any], arguments: Any, replay_random: bool) -> None:
        self.function = function
        self.arguments = arguments
        self.interceptor = current_mode().interceptor
        self.policy = current_policy()
        self.random_state = random.get_state() if replay_random else None
        self.surroundings = Surroundings(_NAME)
        self.placeholders: list[ref[_Placeholder]] = []
        self.types: list[str] = []
        self.has_run = False
        self.lock = threading.RLock()

    def placeholder_for(self, tensor: Tensor, mode: Mode) -> Saved:
        placeholder = _Placeholder(self, tensor)
        self.placeholders.append(ref(placeholder))
        self.types.append(_type_of(tensor._data))
        return placeholder

    def forget(self) -> None:
        for reference in self.placeholders:
            if (placeholder := reference()) is not None:
                placeholder.value = None
        self.surroundings.close()

    def run(self) -> None:
        with self.lock:
            if self.has_run:
                return
            values = self._saved_by_second_run()
            types = [_type_of(value.data) for value in values]
            if types != self.types:
                raise RuntimeError(
                    f"{_NAME}: needs a function that runs the same ops each time, got one that "
                    f"saved {_summary(self.types, types)} and then {_summary(types, self.types)}"
                )
            for reference, value in zip(self.placeholders, values, strict=True):
                value.edge = None  # It leads into the second run's graph, which nobody needs.
                if (placeholder := reference()) is not None:
                    placeholder.value = value
            self.has_run = True

    def _saved_by_second_run(self) -> list[Saved]:
        values: list[Saved] = []

        def collect(tensor: Tensor, mode: Mode) -> Saved:
            values.append(Saved(tensor))
            return values[-1]

        args, kwargs = _copied(self.arguments)
        mode, random_state = current_mode(), random.get_state()
        try:
            with self.surroundings.reinstated():
                if self.random_state is not None:
                    random.set_state(self.random_state)
                set_mode(Mode(True, self.interceptor, collect))
                with autocasting(self.policy):
                    self.function(*args, **kwargs)
        finally:
            set_mode(mode)
            if self.random_state is not None:
                random.set_state(random_state)
        return values


def _type_of(data: Any) -> str:
    return f"{data.dtype}{list(data.shape)}"


def _summary(types: list[str], others: list[str]) -> str:
    if len(types) != len(others):
        return f"{len(types)} tensor(s)"
    return next(own for own, other in zip(types, others, strict=True) if own != other)
