"""The process's one GPU, and the one stream that all its work goes to, from any thread.

With one stream, work runs in the order of the calls, and memory can be reused as soon as its array
dies.
"""

from __future__ import annotations

import os
import threading
from typing import Any

import cupy

from oarlock.backends.cuda.runtime import faults, replay
from oarlock.foundation.errors import unmet_precondition


class _Thread(threading.local):
    has_entered = False


_thread = _Thread()
_device: Any = None
_stream: Any = None
_is_forked = False


def start(index: int) -> None:
    global _device, _stream
    _device = cupy.cuda.Device(index)
    _device.use()
    # A blocking stream keeps its order with the default stream, on which another library may
    # reuse memory that it has shared as soon as our array dies.
    _stream = cupy.cuda.Stream(non_blocking=False)
    enter()
    faults.start()
    os.register_at_fork(after_in_child=_note_fork)


def enter() -> None:
    """Call before any other use of CuPy, whose current device and stream are per thread."""
    if not _thread.has_entered:
        if _is_forked:
            needs = "the process that started it (keep a dataset's tensors on the CPU)"
            raise unmet_precondition("the GPU", needs, "a forked one, such as a loader's worker")
        _device.use()
        # Not `use()`, which is forgotten at the end of any `with stream:`, as in `ndarray.get`.
        _stream.__enter__()
        _thread.has_entered = True


def _note_fork() -> None:
    global _is_forked
    _is_forked, _thread.has_entered = True, False


def stream() -> Any:
    """Ask at each launch: a thread that records a CUDA graph has a stream of its own meanwhile."""
    return _stream if replay.thread.stream is None else replay.thread.stream


def synchronize() -> None:
    replay.needs_host()
    enter()
    may_fail = faults.fetch()
    _stream.synchronize()
    if may_fail:
        faults.raise_fetched()


def drain() -> None:
    """Wait only so that a clock can be read: it raises no kernel's report, and stops no graph."""
    if replay.thread.stream is None and not _is_forked:
        _stream.synchronize()


def event(*, timed: bool = False, sleeps: bool = False) -> Any:
    """An event after all that has been queued. A thread that waits for it spins, or `sleeps`."""
    enter()
    recorded = cupy.cuda.Event(block=sleeps, disable_timing=not timed)
    recorded.record(_stream)
    return recorded


def milliseconds_between(first: Any, second: Any) -> float:
    enter()
    first.synchronize()
    second.synchronize()
    return float(cupy.cuda.get_elapsed_time(first, second))


def capability_of(index: int) -> tuple[int, int]:
    digits = cupy.cuda.Device(index).compute_capability
    return int(digits[:-1]), int(digits[-1])


def capability() -> tuple[int, int]:
    return capability_of(_device.id)


def multiprocessors() -> int:
    return int(_device.attributes["MultiProcessorCount"])
