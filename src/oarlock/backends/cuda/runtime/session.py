"""The process's one GPU, and the one stream that all its work goes to, from any thread.

With one stream, work runs in the order of the calls, and memory can be reused as soon as its array
dies.
"""

from __future__ import annotations

import threading
from typing import Any

import cupy

from oarlock.backends.cuda.runtime import faults, replay


class _Thread(threading.local):
    has_entered = False


_thread = _Thread()
_device: Any = None
_stream: Any = None


def start(index: int) -> None:
    global _device, _stream
    _device = cupy.cuda.Device(index)
    _device.use()
    _stream = cupy.cuda.Stream(non_blocking=True)
    enter()
    faults.start()


def enter() -> None:
    """Call before any other use of CuPy, whose current device and stream are per thread."""
    if not _thread.has_entered:
        _device.use()
        _stream.use()
        _thread.has_entered = True


def stream() -> Any:
    """Ask at each launch: a thread that records a CUDA graph has a stream of its own meanwhile."""
    return _stream if replay.thread.stream is None else replay.thread.stream


def synchronize() -> None:
    replay.needs_host()
    _stream.synchronize()
    enter()
    faults.raise_reported()


def capability_of(index: int) -> tuple[int, int]:
    digits = cupy.cuda.Device(index).compute_capability
    return int(digits[:-1]), int(digits[-1])


def capability() -> tuple[int, int]:
    return capability_of(_device.id)


def multiprocessors() -> int:
    return int(_device.attributes["MultiProcessorCount"])
