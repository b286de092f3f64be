"""Pinned host memory, which the GPU reads and writes by itself while the host goes on."""

from __future__ import annotations

import math
import threading
from collections import deque
from typing import Any

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import session
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType

# The host waits rather than run further ahead, since pinned memory cannot be swapped out.
MOST_BYTES = 2**28

_lock = threading.Lock()
# The sources of the copies that may not have run yet, each with the event that follows its copy.
_in_flight: deque[tuple[Any, Array]] = deque()


def empty(shape: Shape, dtype: NumpyDType) -> Array:
    """A row-major array in pinned memory, from CuPy's pool."""
    session.enter()
    size = math.prod(shape) * dtype.itemsize
    memory = cupy.cuda.alloc_pinned_memory(max(size, 1))
    return np.frombuffer(memory, np.uint8)[:size].view(dtype).reshape(shape)


def is_pinned(x: object) -> bool:
    while isinstance(x, np.ndarray | memoryview):
        x = x.base if isinstance(x, np.ndarray) else x.obj
    return isinstance(x, cupy.cuda.PinnedMemoryPointer)


def hold(source: Array) -> None:
    """Keep pinned memory out of the pool until the work that has been queued so far has run."""
    event = session.event()
    with _lock:
        _in_flight.append((event, source))


def make_room(size: int) -> None:
    """Let go of what has been copied, and wait until `size` more bytes may be in flight."""
    with _lock:
        while _in_flight:
            event, _ = _in_flight[0]
            if not event.done:
                if size + sum(x.nbytes for _, x in _in_flight) <= MOST_BYTES:
                    return
                event.synchronize()
            _in_flight.popleft()
