"""What a profiler keeps: totals over all spans, and the first spans themselves for a trace."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.foundation.probes import Activity

# About 150 MB. Totals go on after it, so a program of any length can be profiled.
MOST_SPANS = 500_000


class Work(NamedTuple):
    """What one op call did."""

    flops: int = 0
    # Read and written, if each array is passed over once.
    bytes_moved: int = 0
    bytes_made: int = 0
    # Empty, or zero, unless some recording asks for them.
    shapes: str = ""
    bytes_in_use: int = 0


class Span(NamedTuple):
    activity: Activity
    name: str
    thread: str
    # The innermost phase, and the op, that it ran in.
    phase: Activity
    op: str
    # In nanoseconds. `own` leaves out the spans inside it.
    start: int
    duration: int
    own: int
    work: Work


class Key(NamedTuple):
    """Spans that agree in all of this are added up."""

    activity: Activity
    name: str
    thread: str
    phase: Activity
    op: str
    shapes: str


@dataclass(slots=True)
class Total:
    calls: int = 0
    duration: int = 0
    own: int = 0
    shortest: float = math.inf
    longest: int = 0
    flops: int = 0
    bytes_moved: int = 0
    bytes_made: int = 0

    @staticmethod
    def of(span: Span) -> Total:
        return Total(1, span.duration, span.own, span.duration, span.duration, *span.work[:3])

    def add(self, other: Total) -> None:
        self.calls += other.calls
        self.duration += other.duration
        self.own += other.own
        self.shortest = min(self.shortest, other.shortest)
        self.longest = max(self.longest, other.longest)
        self.flops += other.flops
        self.bytes_moved += other.bytes_moved
        self.bytes_made += other.bytes_made


class Recording:
    def __init__(self, *, with_shapes: bool, with_memory: bool) -> None:
        self.with_shapes, self.with_memory = with_shapes, with_memory
        self.start = self.end = time.perf_counter_ns()
        self.thread = thread_label()
        self.totals: dict[Key, Total] = {}
        self.spans: list[Span] = []
        self.dropped_spans = 0
        self.peak_bytes = 0

    @property
    def duration(self) -> int:
        return self.end - self.start

    def add(self, span: Span) -> None:
        """Needs no lock: each thread adds to totals of its own."""
        if span.start < self.start:
            return
        shapes = span.work.shapes if self.with_shapes else ""
        # Steps are numbered, and a total for each would grow without end.
        name = "" if span.activity is Activity.STEP else span.name
        key = Key(span.activity, name, span.thread, span.phase, span.op, shapes)
        if (total := self.totals.get(key)) is None:
            self.totals[key] = Total.of(span)
        else:
            total.add(Total.of(span))
        self.peak_bytes = max(self.peak_bytes, span.work.bytes_in_use)
        if len(self.spans) < MOST_SPANS:
            self.spans.append(span)
        else:
            self.dropped_spans += 1


def thread_label() -> str:
    return f"{threading.current_thread().name} ({threading.get_native_id()})"
