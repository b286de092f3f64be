"""A recording in the Trace Event Format, which Perfetto and chrome://tracing open."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from oarlock.foundation.probes import Activity
from oarlock.foundation.release import VERSION
from oarlock.profiler.recording import Recording, Span
from oarlock.serialization.atomic import atomic_write

_FORMAT = {"format": "oarlock-trace", "version": 1, "written_by": f"oarlock {VERSION}"}


def write_trace(recording: Recording, path: str | os.PathLike[str]) -> None:
    facts = json.dumps(_FORMAT | {"dropped_spans": recording.dropped_spans})
    with atomic_write(path) as file:
        file.write(f'{{"displayTimeUnit": "ms", "otherData": {facts}, "traceEvents": ['.encode())
        for position, event in enumerate(_events(recording)):
            file.write(f"{',' if position else ''}\n{json.dumps(event)}".encode())
        file.write(b"\n]}\n")


def _events(recording: Recording) -> Iterator[dict[str, Any]]:
    process = {"pid": os.getpid()}
    yield {"ph": "M", "name": "process_name", **process, "args": {"name": "Oarlock"}}
    tracks = _Tracks()
    for span in sorted(recording.spans, key=lambda span: (span.start, -span.duration)):
        track, title = tracks.place(span)
        where = process | {"tid": track}
        if title is not None:
            yield {"ph": "M", "name": "thread_name", **where, "args": {"name": title}}
        start, duration = (span.start - recording.start) / 1e3, span.duration / 1e3
        what = {"name": span.name, "cat": span.activity.value, "args": _facts(span, recording)}
        yield {"ph": "X", **where, "ts": start, "dur": duration, **what}
        if recording.with_memory and span.activity is Activity.OP:
            level = {"name": "Memory of op results", "args": {"bytes": span.work.bytes_in_use}}
            yield {"ph": "C", **process, "ts": round(start + duration, 3), **level}


class _Tracks:
    """Spans on one track must nest. One that straddles another's end gets a further track."""

    def __init__(self) -> None:
        # For each of a thread's tracks, its number and the ends of its open spans.
        self._of_thread: dict[str, list[tuple[int, list[int]]]] = {}
        self._count = 0

    def place(self, span: Span) -> tuple[int, str | None]:
        """The span's track, and its title if it is new. Spans must come in order of starting."""
        end, tracks = span.start + span.duration, self._of_thread.setdefault(span.thread, [])
        for number, ends in tracks:
            while ends and ends[-1] <= span.start:
                ends.pop()
            if not ends or end <= ends[-1]:
                ends.append(end)
                return number, None
        self._count += 1
        tracks.append((self._count, [end]))
        return self._count, span.thread


def _facts(span: Span, recording: Recording) -> dict[str, Any]:
    if span.activity is not Activity.OP:
        return {}
    work = span.work
    facts: dict[str, Any] = {"phase": span.phase.value, "bytes made": work.bytes_made}
    if work.flops:
        facts |= {"FLOP": work.flops, "GFLOP/s": round(work.flops / max(span.duration, 1), 2)}
    if recording.with_shapes:
        facts["shapes"] = work.shapes
    return facts
