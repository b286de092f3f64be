"""How much GPU memory is in use, and the most that has been."""

from __future__ import annotations

from typing import Any
from weakref import ref

import cupy

from oarlock.backends.cuda.runtime import session


class CountedPool:
    """A pool that the counters cover for as long as this lives. Allocate with its `malloc`."""

    def __init__(self, pool: Any) -> None:
        self.pool = pool
        usage.include(self)

    def malloc(self, size: int) -> Any:
        pointer = self.pool.malloc(size)
        usage.note_peaks()
        return pointer


class Usage:
    """The sums over every `CountedPool`. CuPy keeps no peaks of its own."""

    def __init__(self) -> None:
        self.most_allocated = self.most_reserved = 0
        self._pools: list[ref[CountedPool]] = []

    def start(self) -> None:
        cupy.cuda.set_allocator(CountedPool(cupy.get_default_memory_pool()).malloc)

    def include(self, pool: CountedPool) -> None:
        self._pools = [*(each for each in self._pools if each() is not None), ref(pool)]

    def note_peaks(self) -> None:
        allocated, reserved = self._sums()
        if allocated > self.most_allocated:
            self.most_allocated = allocated
        if reserved > self.most_reserved:
            self.most_reserved = reserved

    def _sums(self) -> tuple[int, int]:
        allocated = reserved = 0
        for reference in self._pools:
            if (counted := reference()) is not None:
                allocated += counted.pool.used_bytes()
                reserved += counted.pool.total_bytes()
        return allocated, reserved

    def allocated(self) -> int:
        session.enter()
        return self._sums()[0]

    def reserved(self) -> int:
        session.enter()
        return self._sums()[1]

    def release_idle(self) -> None:
        """Only of the main pool: a CUDA graph goes on using the idle blocks of its own."""
        session.synchronize()
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()

    def free_and_total(self) -> tuple[int, int]:
        session.enter()
        free, total = cupy.cuda.runtime.memGetInfo()
        return int(free), int(total)


usage = Usage()
