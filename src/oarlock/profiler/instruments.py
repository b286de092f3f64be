"""The timed stand-ins for kernels and marked methods. They are in place only while needed."""

from __future__ import annotations

import functools
import math
import os
import threading
from collections.abc import Iterable
from time import perf_counter_ns
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.core.linking import plain_kernel, wrap_kernels
from oarlock.core.op import Function, Fusion, Op
from oarlock.foundation.probes import Activity, Probe, wrap_methods
from oarlock.profiler.live_memory import LiveMemory
from oarlock.profiler.recording import Recording, Span, Work, thread_label

PHASES = (
    Activity.DATA,
    Activity.FORWARD,
    Activity.BACKWARD,
    Activity.OPTIMIZER,
    Activity.COMPILING,
)
_NO_WORK = Work()

_lock = fork_safe_lock()
_recordings: tuple[Recording, ...] = ()
_timer_count = 0
_memory = LiveMemory()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.label = thread_label()
        self.phase = Activity.FORWARD
        self.op = ""
        # Nanoseconds, in the spans that have ended inside the open one, and in all data loading.
        self.inner = 0
        self.reading = 0


_thread = _Thread()


def begin_recording(recording: Recording) -> None:
    global _recordings
    with _lock:
        _recordings += (recording,)
        _install()


def end_recording(recording: Recording) -> None:
    global _recordings
    with _lock:
        _recordings = tuple(each for each in _recordings if each is not recording)
        recording.end = perf_counter_ns()
        if not any(each.with_memory for each in _recordings):
            _memory.clear()
        _install()


def count_timers(change: int) -> None:
    """While there is a timer, data loading is timed even if nothing records."""
    global _timer_count
    with _lock:
        _timer_count += change
        _install()


def reading_time() -> int:
    """A clock, in nanoseconds, that runs only while this thread waits for a batch."""
    return _thread.reading


def note_event(name: str, start: int) -> None:
    if _recordings:
        _note(_range(Activity.USER, name, start))


def note_step(recording: Recording, name: str, start: int) -> None:
    recording.add(_range(Activity.STEP, name, start))


def _range(activity: Activity, name: str, start: int) -> Span:
    """A span that ends now. It only labels time, so it need not nest with the others."""
    duration = perf_counter_ns() - start
    return Span(activity, name, _thread.label, _thread.phase, "", start, duration, 0, _NO_WORK)


def _install() -> None:
    wrap_kernels(_timed_kernel if _recordings else None)
    wrap_methods(_timed_method if _recordings else _timed_loading if _timer_count else None)


def _note(span: Span) -> None:
    for recording in _recordings:
        recording.add(span)


def settled_clock() -> int:
    """The time once the GPU has caught up. Otherwise only the launches would be timed."""
    if devices.gpu_is_started():
        devices.gpu().drain()
    return perf_counter_ns()


def _timed_loading(probe: Probe) -> Function:
    return _timed_method(probe) if probe.activity is Activity.DATA else probe.method


def _timed_method(probe: Probe) -> Function:
    method, activity, name = probe

    @functools.wraps(method)
    def timed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        thread = _thread
        outer_phase, outer_op, earlier = thread.phase, thread.op, thread.inner
        if activity is Activity.OP:
            thread.op = name or self.name
        # Compiling traces backward passes, and a dataset may run a model.
        if activity in PHASES and outer_phase not in (Activity.COMPILING, Activity.DATA):
            thread.phase = activity
        phase, thread.inner = thread.phase, 0
        clock = settled_clock if _recordings else perf_counter_ns
        start = clock()
        try:
            return method(self, *args, **kwargs)
        finally:
            duration = clock() - start
            times = start, duration, duration - thread.inner
            thread.phase, thread.op, thread.inner = outer_phase, outer_op, earlier + duration
            if activity is Activity.DATA and outer_phase is not Activity.DATA:
                thread.reading += duration
            _note(
                Span(activity, name or self.name, thread.label, phase, outer_op, *times, _NO_WORK)
            )

    return timed


def _timed_kernel(op: Op) -> Function:
    kernel = plain_kernel(op)

    def timed(*arguments: Any) -> Any:
        thread = _thread
        outer_op, earlier = thread.op, thread.inner
        thread.op, thread.inner = op.name, 0
        start = settled_clock()
        try:
            results = kernel(*arguments)
        finally:
            duration = settled_clock() - start
            times = start, duration, duration - thread.inner
            thread.op, thread.inner = outer_op, earlier + duration
        work = _work(op, arguments, op.as_tuple(results))
        _note(Span(Activity.OP, op.name, thread.label, thread.phase, outer_op, *times, work))
        return results

    return timed


def _work(op: Op, arguments: tuple[Any, ...], results: tuple[Any, ...]) -> Work:
    inputs, recordings = op.tensors_among(arguments), _recordings
    read, written = (0, 0) if op.fusion is Fusion.VIEW else (_bytes(inputs), _bytes(results))
    with_shapes = any(recording.with_shapes for recording in recordings)
    with_memory = any(recording.with_memory for recording in recordings)
    return Work(
        op.count_flops(arguments, results),
        read + written,
        0 if op.overwrites else written,
        " ".join("x".join(map(str, x.shape)) or "()" for x in inputs) if with_shapes else "",
        _memory.after(inputs, results) if with_memory else 0,
    )


def _bytes(arrays: Iterable[Any]) -> int:
    """A broadcast stores each element once."""
    return sum(
        x.itemsize * math.prod(n for n, step in zip(x.shape, x.strides, strict=True) if step)
        for x in arrays
        if (devices.is_array(x) or isinstance(x, np.generic)) and x.size
    )


def _forget_after_fork() -> None:
    """Nobody would read what a data loader's worker recorded."""
    global _recordings
    _recordings = ()
    _thread.label = thread_label()


os.register_at_fork(after_in_child=_forget_after_fork)
