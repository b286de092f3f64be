"""Reuses large buffers. Fresh memory from the system costs a page fault for every page touched."""

from __future__ import annotations

import collections
import math
import threading
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.backends.cpu.runtime.rehearsal import stage
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType

# Below this, malloc reuses memory by itself.
_SMALLEST_CACHED = 2**17
_ALIGNMENT = 64
# Buffers in use and idle together stay within this multiple of the most ever in use at once.
_HEADROOM = 1.5


class _Block(NamedTuple):
    size: int
    address: int
    memory: Array


class _Lease:
    """The end of the `.base` chain of every array over a block, so it dies after all of them."""

    __slots__ = ("__array_interface__", "block", "returned")

    def __init__(
        self, block: _Block, returned: collections.deque[_Block], shape: Shape, typestr: str
    ) -> None:
        self.block = block
        self.returned = returned
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": typestr,
            "data": (block.address, False),
        }

    def __del__(self) -> None:
        # This can run at any moment, even inside the allocator, so it takes no lock.
        self.returned.append(self.block)


class Allocator:
    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self.used_bytes = self.idle_bytes = self.peak_bytes = 0
        self._returned: collections.deque[_Block] = collections.deque()
        # By size, from the size least recently returned.
        self._idle: dict[int, list[_Block]] = {}

    def empty(self, shape: Shape, dtype: NumpyDType = FLOAT32) -> Array:
        """Like `np.empty`. Large arrays start on a cache line."""
        if stage.rehearsal is not None:
            return stage.rehearsal.empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST_CACHED or dtype.kind == "V":
            return np.empty(shape, dtype)
        # Eight size classes to each doubling, so that similar sizes share blocks.
        step = 1 << (size.bit_length() - 4)
        with self._lock:
            block = self._take(-(-size // step) * step)
        lease: Any = _Lease(block, self._returned, shape, dtype.str)
        return np.asarray(lease)

    def release(self) -> None:
        """Give all idle memory back to the system."""
        with self._lock:
            self._collect_returned()
            self._shrink_to(0)
            self.peak_bytes = self.used_bytes

    def _take(self, size: int) -> _Block:
        self._collect_returned()
        if blocks := self._idle.get(size):
            self.idle_bytes -= size
            block = blocks.pop()
        else:
            needed = self.used_bytes + size
            self._shrink_to(_HEADROOM * max(self.peak_bytes, needed) - needed)
            block = self._new_block(size)
        self.used_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        return block

    def _new_block(self, size: int) -> _Block:
        try:
            memory = np.empty(size + _ALIGNMENT, np.uint8)
        except MemoryError:
            self._shrink_to(0)
            memory = np.empty(size + _ALIGNMENT, np.uint8)
        return _Block(size, memory.ctypes.data + -memory.ctypes.data % _ALIGNMENT, memory)

    def _collect_returned(self) -> None:
        while self._returned:
            block = self._returned.popleft()
            self._idle[block.size] = blocks = self._idle.pop(block.size, [])
            blocks.append(block)
            self.used_bytes -= block.size
            self.idle_bytes += block.size

    def _shrink_to(self, limit: float) -> None:
        while self.idle_bytes > limit:
            size, blocks = next(iter(self._idle.items()))
            if blocks:
                self.idle_bytes -= blocks.pop(0).size
            else:
                del self._idle[size]


ALLOCATOR = Allocator()
empty = ALLOCATOR.empty


_scratch = threading.local()
_LARGEST_KEPT_SCRATCH = 2**24


def scratch(elements: int) -> Array:
    """At least that many float32 elements, until this thread next asks. They stay warm in cache."""
    if stage.rehearsal is not None:
        return empty((elements,))
    memory: Array | None = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < elements:
        memory = empty((max(elements, _SMALLEST_CACHED),))
        if elements <= _LARGEST_KEPT_SCRATCH:
            _scratch.memory = memory
    return memory
