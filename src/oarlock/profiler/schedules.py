"""Which steps a profiler records."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TypeAlias

from oarlock.foundation.errors import failed_assertion, wrong_type


class ProfilerState(enum.Enum):
    """What a profiler does in a step. After `RECORD_AND_RETURN` it hands over what it has."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler: TypeAlias = Callable[[int], ProfilerState]


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After `skip_first` steps, `repeat` cycles of idle and recorded steps (0: for ever)."""
    counts = {"closed": closed, "ready": ready, "repeat": repeat, "skip_first": skip_first}
    for name, count in (counts | {"record": record}).items():
        least = int(name == "record")
        if not isinstance(count, Integral) or count < least:
            needs = f"an integer of at least {least} for {name!r}"
            raise failed_assertion("make_scheduler", needs, repr(count))
    period = closed + ready + record

    def state_of(step: int) -> ProfilerState:
        if step < 0:
            raise failed_assertion("profiler scheduler", "a step of at least 0", step)
        cycle, position = divmod(step - skip_first, period)
        if cycle < 0 or 0 < repeat <= cycle or position < closed:
            return ProfilerState.CLOSED
        if position < closed + ready:
            return ProfilerState.READY
        return ProfilerState.RECORD if position < period - 1 else ProfilerState.RECORD_AND_RETURN

    return state_of


def as_scheduler(scheduler: Scheduler | Sequence[int] | None) -> Scheduler:
    if scheduler is None:
        return lambda step: ProfilerState.RECORD
    if callable(scheduler):
        return scheduler
    if not isinstance(scheduler, tuple | list):
        raise wrong_type("Profiler", "a function or a pair for 'scheduler'", repr(scheduler))
    if len(scheduler) != 2 or scheduler[1] <= max(scheduler[0], 0):
        raise failed_assertion("Profiler", "steps (start, end) with start < end", scheduler)
    start, end = max(scheduler[0], 0), scheduler[1]
    ready = min(start, 1)
    return make_scheduler(closed=start - ready, ready=ready, record=end - start, repeat=1)
