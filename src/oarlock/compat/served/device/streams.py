"""Streams and events. Work runs in the order of the calls, so no stream has to wait for another."""

from __future__ import annotations

import time
from typing import Any

from oarlock.backends import devices
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.tensor.devices import Device, Place, place_of, resolved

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
        self._blocking = blocking
        self._seconds: float | None = None
        self._on_gpu: Any = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the end of the work that has been queued so far."""
        if devices.gpu_is_started():
            self._on_gpu = devices.gpu().event(timed=self.enable_timing, sleeps=self._blocking)
        self._seconds = time.perf_counter() if self.enable_timing else None

    def query(self) -> bool:
        """Whether the work before the event has ended."""
        return self._on_gpu is None or bool(self._on_gpu.done)

    def synchronize(self) -> None:
        """Wait for the work before the event."""
        if self._on_gpu is not None:
            self._on_gpu.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to `end_event`. It waits for both."""
        if self._seconds is None or end_event._seconds is None:
            raise invalid("elapsed_time", "two recorded events with enable_timing", "another")
        if self._on_gpu is None and end_event._on_gpu is None:
            return (end_event._seconds - self._seconds) * 1000
        if self._on_gpu is None or end_event._on_gpu is None:
            raise invalid("elapsed_time", "events of one device", "one from before the GPU's start")
        return devices.gpu().milliseconds_between(self._on_gpu, end_event._on_gpu)


class Stream:
    """A queue of work on a device. All of them are one, whatever their `priority`."""

    def __init__(self, device: Device = None, priority: int = 2, stream_base: Any = None) -> None:
        self._device = None if device is None else resolved("Stream", device)
        if stream_base is not None:
            raise unsupported("Stream", "stream_base")

    @property
    def device(self) -> Place:
        """The device that it was made for, or else the current one."""
        return place_of(self._device or devices.current())

    @property
    def cuda_stream(self) -> int:
        """The handle of the GPU's stream, for another library to order its work by."""
        return int(devices.gpu("cuda_stream").stream().ptr)

    def record_event(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether the stream's work has ended."""
        return self.record_event().query()

    def synchronize(self) -> None:
        """Wait for the stream's work."""
        synchronize()

    def wait_event(self, event: Event) -> None:
        """Make later work wait for `event`, as it does anyway."""

    def wait_stream(self, stream: Stream) -> None:
        """Make later work wait for the work in `stream`, as it does anyway."""


_current = Stream()


def current_stream(device: Device = None) -> Stream:
    """The stream that work goes to."""
    resolved("current_stream", device)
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
    """Wait for all the work that has been queued."""
    resolved("synchronize", device)
    if devices.gpu_is_started():
        devices.gpu().synchronize()
