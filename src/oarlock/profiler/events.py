"""Ranges of time that a program names itself."""

from __future__ import annotations

import contextlib
import enum
import time
from typing import Self

from oarlock.foundation.errors import wrong_type
from oarlock.profiler import instruments


class TracerEventType(enum.Enum):
    """Kinds of event. Any but the default is shown after a `RecordEvent`'s name."""

    Operator = 0
    Dataloader = 1
    ProfileStep = 2
    CudaRuntime = 3
    Kernel = 4
    Memcpy = 5
    Memset = 6
    UserDefined = 7
    OperatorInner = 8
    Forward = 9
    Backward = 10
    Optimization = 11
    Communication = 12
    PythonOp = 13
    PythonUserDefined = 14
    DygraphKernelLaunch = 15
    StaticKernelLaunch = 16


class RecordEvent(contextlib.ContextDecorator):
    """Names a range of time: as a `with` block, as a decorator, or from `begin` to `end`."""

    def __init__(
        self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined
    ) -> None:
        if not isinstance(name, str):
            raise wrong_type("RecordEvent", "a str for 'name'", type(name).__name__)
        if not isinstance(event_type, TracerEventType):
            raise wrong_type("RecordEvent", "a TracerEventType", repr(event_type))
        self.name, self.event_type = name, event_type
        self._start: int | None = None

    def begin(self) -> None:
        """Start the range."""
        self._start = time.perf_counter_ns()

    def end(self) -> None:
        """End the range. It is kept if a profiler has been recording since it began."""
        start, self._start = self._start, None
        if start is not None:
            is_plain = self.event_type is TracerEventType.PythonUserDefined
            name = self.name if is_plain else f"{self.name} [{self.event_type.name}]"
            instruments.note_event(name, start)

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *error: object) -> None:
        self.end()

    def _recreate_cm(self) -> Self:
        # A decorated function may recurse, or run in several threads.
        return type(self)(self.name, self.event_type)
