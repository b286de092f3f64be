"""Streams and events. An op on the CPU has ended when its call returns, so nothing ever waits."""

from __future__ import annotations

import time
from typing import Any

from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.tensor.devices import CPUPlace, Device, require_cpu

__all__ = [
    "Event",
    "Stream",
    "StreamContext",
    "current_stream",
    "set_stream",
    "stream_guard",
    "synchronize",
]


class Event:
    """A moment in a stream's work. With `enable_timing`, two of them measure the time between."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise unsupported("Event", "interprocess=True")
        self.enable_timing = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the present moment."""
        self._seconds = time.perf_counter() if self.enable_timing else None

    def query(self) -> bool:
        """Whether the work before the event has ended: always."""
        return True

    def synchronize(self) -> None:
        """Wait for the work before the event."""

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to `end_event`."""
        if self._seconds is None or end_event._seconds is None:
            raise invalid("elapsed_time", "two recorded events with enable_timing", "another")
        return (end_event._seconds - self._seconds) * 1000


class Stream:
    """A queue of work on a device. On the CPU it is always empty, whatever its `priority`."""

    def __init__(self, device: Device = None, priority: int = 2, stream_base: Any = None) -> None:
        require_cpu("Stream", device)
        if stream_base is not None:
            raise unsupported("Stream", "stream_base")
        self.device = CPUPlace()

    def record_event(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether the stream's work has ended: always."""
        return True

    def synchronize(self) -> None:
        """Wait for the stream's work."""

    def wait_event(self, event: Event) -> None:
        """Make later work wait for `event`."""

    def wait_stream(self, stream: Stream) -> None:
        """Make later work wait for the work in `stream`."""


_current = Stream()


def current_stream(device: Device = None) -> Stream:
    """The stream that work goes to."""
    require_cpu("current_stream", device)
    return _current


def set_stream(stream: Stream) -> Stream:
    """Send work to `stream`, and return the one before."""
    global _current
    if not isinstance(stream, Stream):
        raise wrong_type("set_stream", "a Stream", type(stream).__name__)
    previous, _current = _current, stream
    return previous


class stream_guard:
    """In this block, work goes to `stream`."""

    def __init__(self, stream: Stream | None = None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._previous = set_stream(self.stream or _current)

    def __exit__(self, *exception: object) -> None:
        set_stream(self._previous)


StreamContext = stream_guard


def synchronize(device: Device = None) -> None:
    """Wait for all work on the device."""
    require_cpu("synchronize", device)
