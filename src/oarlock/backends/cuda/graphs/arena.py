"""The memory of one recording, which nothing else may use for as long as that can be replayed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from weakref import ref

import cupy

from oarlock.backends.cuda.runtime import session

_UNIT = 512
# Blocks are never split, so a small array must not take a much larger one.
_MOST_SLACK = 1.5


class Arena:
    """Takes blocks from the main pool and keeps them. One serves many arrays, one after another.

    A `cupy.cuda.MemoryPool` would not do: it frees its idle blocks when memory runs short.
    """

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self._allocate, self._stream = allocate, session.stream()
        self._blocks: list[Any] = []
        self._idle: defaultdict[int, list[Any]] = defaultdict(list)

    def malloc(self, size: int) -> Any:
        """An allocator for CuPy."""
        fitting = [n for n, idle in self._idle.items() if idle and size <= n <= _largest_for(size)]
        if not fitting:
            return self.malloc_unused(size)
        return self._leased(self._idle[min(fitting)].pop(), min(fitting))

    def malloc_unused(self, size: int) -> Any:
        """Memory that no earlier launch touches, so that it can be filled before them."""
        size = -(-size // _UNIT) * _UNIT
        with self._stream:  # The main pool keeps its blocks by stream.
            block = self._allocate(size)
        if not size:
            return block
        self._blocks.append(block)
        return self._leased(block, size)

    def _leased(self, block: Any, size: int) -> Any:
        lease = _Lease(self, block, size)
        memory = cupy.cuda.UnownedMemory(block.ptr, size, lease, block.device_id)
        return cupy.cuda.MemoryPointer(memory, 0)


def _largest_for(size: int) -> float:
    return size and size * _MOST_SLACK + _UNIT


class _Lease:
    """It holds its own block alone, so that an array that outlives the arena keeps no more."""

    def __init__(self, arena: Arena, block: Any, size: int) -> None:
        self._arena, self._block, self._size = ref(arena), block, size

    def __del__(self) -> None:
        if (arena := self._arena()) is not None:
            arena._idle[self._size].append(self._block)


class _Loan(cupy.cuda.UnownedMemory):  # type: ignore[misc]
    pass


def lent(x: Any, token: object) -> Any:
    """An array over the memory of `x`. It and all its views keep `token` alive."""
    return _over(x, _Loan, (x, token))


def is_lent(x: Any) -> bool:
    return type(x.data.mem) is _Loan


def without_lease(x: Any) -> Any:
    """An array over the memory of `x`, which does not stop later launches from reusing that."""
    return _over(x, cupy.cuda.UnownedMemory, None)


def _over(x: Any, kind: type, owner: object) -> Any:
    data = x.data
    memory = kind(data.mem.ptr, data.mem.size, owner, data.device_id)
    pointer = cupy.cuda.MemoryPointer(memory, data.ptr - data.mem.ptr)
    return cupy.ndarray(x.shape, x.dtype, pointer, x.strides)
