"""Reuses large buffers. Fresh memory from the system costs a page fault for every page touched.

Buffers are cut from a few large regions, each from the smallest gap that fits, and freed neighbours
join. So memory that held a network's early layers can serve later ones of any other size.
"""

from __future__ import annotations

import bisect
import collections
import contextlib
import math
import mmap
import threading
import weakref

import numpy as np

from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.backends.cpu.runtime.rehearsal import stage
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType

# Below this, malloc reuses memory by itself.
_SMALLEST_CACHED = 2**17
_ALIGNMENT = 64
# Pages cost nothing until they are touched.
_SMALLEST_REGION = 2**26
# A *position* is a region's number times this, plus an offset. Older regions come first.
_REGION_SPACING = 2**60


class _Lease(weakref.ref[Array]):
    """Refers to the end of the `.base` chain of every array over a buffer, which dies last."""

    __slots__ = ("start", "stop")
    start: int
    stop: int


class Allocator:
    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self.used_bytes = self.peak_bytes = 0
        self._regions: dict[int, mmap.mmap] = {}
        self._leases: dict[int, _Lease] = {}
        # An array can die at any moment, even inside the allocator, so that takes no lock.
        self._returned: collections.deque[_Lease] = collections.deque()
        # The positions at which free memory starts and stops, in order.
        self._gaps: list[tuple[int, int]] = []

    @property
    def reserved_bytes(self) -> int:
        """Addresses, of which only those that have been used are memory."""
        return sum(map(len, self._regions.values()))

    def empty(self, shape: Shape, dtype: NumpyDType = FLOAT32) -> Array:
        """Like `np.empty`. Large arrays start on a cache line."""
        if stage.rehearsal is not None:
            return stage.rehearsal.empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST_CACHED or dtype.hasobject:
            return np.empty(shape, dtype)
        if self._lock._is_owned():  # A signal handler or a finalizer has interrupted this code.
            return np.empty(shape, dtype)
        size += -size % _ALIGNMENT
        with self._lock:
            start = self._take(size)
            number, offset = divmod(start, _REGION_SPACING)
            array: Array = np.ndarray(shape, dtype, self._regions[number], offset)
            lease = self._leases[start] = _Lease(array, self._returned.append)
            lease.start, lease.stop = start, start + size
        return array

    def in_use(self) -> int:
        """The bytes of the large buffers that some array still holds."""
        with self._lock:
            self._collect_returned()
            return self.used_bytes

    def release(self) -> None:
        """Give the regions that hold nothing back to the system."""
        with self._lock:
            self._collect_returned()
            self._drop_empty_regions()
            self.peak_bytes = self.used_bytes

    def _take(self, size: int) -> int:
        self._collect_returned()
        gaps = self._gaps
        # The last gap is the last resort, since it runs on into pages that were never touched.
        fits = [(b - a, index) for index, (a, b) in enumerate(gaps[:-1]) if b - a >= size]
        index = min(fits)[1] if fits else -1
        if not gaps or gaps[index][1] - gaps[index][0] < size:
            self._add_region(size)
        start, stop = gaps[index]
        if stop - start > size:
            gaps[index] = start + size, stop
        else:
            del gaps[index]
        self.used_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        return start

    def _collect_returned(self) -> None:
        gaps = self._gaps
        while self._returned:
            lease = self._returned.popleft()
            start, stop = lease.start, lease.stop
            del self._leases[start]
            self.used_bytes -= stop - start
            low = high = bisect.bisect(gaps, (start, stop))
            if high < len(gaps) and gaps[high][0] == stop:
                stop, high = gaps[high][1], high + 1
            if low and gaps[low - 1][1] == start:
                start, low = gaps[low - 1][0], low - 1
            gaps[low:high] = [(start, stop)]

    def _add_region(self, size: int) -> None:
        """It replaces the empty ones, which have proved too small."""
        roomy = max(2 * size, self.reserved_bytes, _SMALLEST_REGION)
        self._drop_empty_regions()
        region = _mapped(roomy) or _mapped(size)
        if region is None:
            raise MemoryError(f"cannot allocate {size:,} bytes for a tensor")
        number = max(self._regions, default=-1) + 1
        self._regions[number] = region
        self._gaps.append((number * _REGION_SPACING, number * _REGION_SPACING + len(region)))

    def _drop_empty_regions(self) -> None:
        for number, region in list(self._regions.items()):
            whole = number * _REGION_SPACING, number * _REGION_SPACING + len(region)
            if whole in self._gaps:
                self._gaps.remove(whole)
                del self._regions[number]


def _mapped(size: int) -> mmap.mmap | None:
    try:
        region = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except (OSError, OverflowError):
        return None
    with contextlib.suppress(AttributeError, OSError):  # Only Linux has huge pages on request.
        region.madvise(mmap.MADV_HUGEPAGE)
    return region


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
