"""The state that changes what calling an op does. Each thread and async task has its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from oarlock.core.junction import Junction
    from oarlock.core.known_values import KnownValues
    from oarlock.core.op import Op
    from oarlock.core.saved import Saved
    from oarlock.core.tensor import Tensor

# Keeps a tensor for backward in some other way than the plain `Saved`.
Saver: TypeAlias = "Callable[[Tensor, Mode], Saved]"


class Interceptor:
    """Takes over op calls: the one seam for tracing, autocast and anomaly detection."""

    outer: Interceptor | None = None
    # A tracer has these, and no other interceptor does.
    known_values: KnownValues | None = None

    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        """Return the op's result: from `proceed`, or from `op.finish` around data of one's own."""
        raise NotImplementedError

    def before_write(self, target: Tensor, source: Tensor | None) -> None:
        """Told before the memory of `target` changes, which no op call announces."""
        if self.outer is not None:
            self.outer.before_write(target, source)

    def before_change(self, target: Tensor, *, is_write: bool = True) -> None:
        """Told before anything about `target` is looked at in order to change it."""
        if self.outer is not None:
            self.outer.before_change(target, is_write=is_write)

    def record_junction(self, node: Junction, outputs: dict[int, Tensor]) -> None:
        """Told of a grad node that no op made, and of its differentiable outputs by position."""
        if self.outer is not None:
            self.outer.record_junction(node, outputs)

    def note_refusal(self, problem: str, remedy: str) -> None:
        """Told of what a trace cannot express, before an error that the program might catch."""
        if self.outer is not None:
            self.outer.note_refusal(problem, remedy)

    def branch(
        self, condition: Tensor, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        """`then() if condition else otherwise()`, for a 0-d bool."""
        if self.outer is not None:
            return self.outer.branch(condition, then, otherwise)
        return then() if condition._data else otherwise()

    def loop(self, condition: Tensor, step: Callable[[], Any]) -> None:
        """`while condition: condition = step()`"""
        if self.outer is not None:
            self.outer.loop(condition, step)
            return
        while condition._data:
            condition = step()

    def proceed(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        """Run the op as if this interceptor were not there."""
        token = _mode.set(Mode(mode.recording, self.outer, mode.saver))
        try:
            return op.forward(*arguments)
        finally:
            _mode.reset(token)


@dataclass(frozen=True, slots=True)
class Mode:
    recording: bool = True
    interceptor: Interceptor | None = None
    saver: Saver | None = None


_DEFAULT = Mode()
_mode = ContextVar("oarlock_mode", default=_DEFAULT)
current_mode = _mode.get
set_mode = _mode.set


def announce_change(target: Tensor, *, is_write: bool = True) -> None:
    if (interceptor := current_mode().interceptor) is not None:
        interceptor.before_change(target, is_write=is_write)


def announce_refusal(problem: str, remedy: str) -> None:
    if (interceptor := current_mode().interceptor) is not None:
        interceptor.note_refusal(problem, remedy)


def set_recording(recording: bool) -> bool:
    """Switch the recording of grad nodes on or off, and return what it was."""
    mode = current_mode()
    if mode.recording != recording:
        set_mode(Mode(recording, mode.interceptor, mode.saver))
    return mode.recording


@contextmanager
def intercepting(interceptor: Interceptor) -> Iterator[None]:
    """Send the block's op calls to `interceptor`."""
    mode = current_mode()
    interceptor.outer = mode.interceptor
    set_mode(Mode(mode.recording, interceptor, mode.saver))
    try:
        yield
    finally:
        mode = current_mode()
        set_mode(Mode(mode.recording, interceptor.outer, mode.saver))


def set_saver(saver: Saver | None) -> Saver | None:
    """Choose how grad nodes keep tensors, and return the earlier choice."""
    mode = current_mode()
    set_mode(Mode(mode.recording, mode.interceptor, saver))
    return mode.saver


@contextmanager
def recording_as(enabled: bool) -> Iterator[None]:
    """Record grad nodes in the block, or do not."""
    previous = set_recording(enabled)
    try:
        yield
    finally:
        set_recording(previous)
