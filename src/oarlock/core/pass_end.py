"""Work that waits for the outermost backward pass to end.

Nobody can know sooner that a gradient is final: a later `PyLayer` may run a backward of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol


class Finisher(Protocol):
    # Finishers run in this order, whichever the pass met first.
    order: int

    def finish(self) -> None: ...


_finishers: ContextVar[list[Finisher] | None] = ContextVar("oarlock_finishers", default=None)


def as_a_pass(work: Callable[[], None]) -> None:
    """Run `work` and then, unless it raises or is inside another pass, what it has enlisted."""
    if _finishers.get() is not None:
        work()
        return
    finishers: list[Finisher] = []
    token = _finishers.set(finishers)
    try:
        work()
    finally:
        _finishers.reset(token)
    if finishers:
        for finisher in sorted(finishers, key=lambda finisher: finisher.order):
            finisher.finish()


def enlist(finisher: Finisher) -> None:
    """From inside a pass: have `finisher` run when the outermost one ends."""
    finishers = _finishers.get()
    assert finishers is not None
    finishers.append(finisher)


def is_enlisted(finisher: Finisher) -> bool:
    return finisher in (_finishers.get() or ())
