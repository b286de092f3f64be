"""A dry run of a function, which notes its allocations and launches and performs none of them.

Every array in a rehearsal is read-only and holds nothing. So whatever the function does by other
means than kernels shows: a write raises, and a value that NumPy computed is in unknown memory.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import UINT8, Array, NumpyDType

T = TypeVar("T")


class Unrepeatable(Exception):
    """The launches alone would not give the function's results."""


@dataclass(eq=False)
class Buffer:
    """An argument's memory, or memory that the function asked for."""

    memory: Array
    # The first and the last launch that use it.
    first: int | None = None
    last: int = -1


class Place(NamedTuple):
    buffer: Buffer
    # In bytes.
    offset: int


class Call(NamedTuple):
    kernel: int
    tasks: int
    # The packed arguments, and which of their words stand for arrays that differ between runs.
    words: bytes
    places: dict[int, Place]


class Rehearsal:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.constants: list[Any] = []
        self.buffers: dict[int, Buffer] = {}

    def empty(self, shape: Shape, dtype: NumpyDType, strides: Shape | None = None) -> Array:
        """Memory that is never touched, and so costs only addresses."""
        size = dtype.itemsize * int(np.prod(shape))
        if strides is not None:
            if not size or min(strides, default=0) < 0:
                raise Unrepeatable
            size = dtype.itemsize + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
        memory = np.empty(size, UINT8)
        memory.flags.writeable = False
        self.buffers[id(memory)] = Buffer(memory)
        return np.ndarray(shape, dtype, memory, 0, strides)

    def place_of(self, array: Array) -> Place | None:
        """NumPy makes the owner of the memory the base of each view."""
        buffer = self.buffers.get(id(array.base))
        if buffer is None:
            return None
        return Place(buffer, array.ctypes.data - buffer.memory.ctypes.data)

    def launch(
        self, kernel: int, tasks: int, words: Sequence[float], packed: bytes, arguments: Any
    ) -> None:
        """`words` hold the ids of the arrays among the `arguments`."""
        found = {}
        for array in _arrays_among(arguments):
            if (place := self.place_of(array)) is not None:
                found[id(array)] = place
                if place.buffer.first is None:
                    place.buffer.first = len(self.calls)
                place.buffer.last = len(self.calls)
            elif array.base is None and not array.flags.writeable:
                self.constants.append(array)
            else:
                raise Unrepeatable
        places = {at: found[int(word)] for at, word in enumerate(words) if word in found}
        self.calls.append(Call(kernel, tasks, packed, places))


def _arrays_among(arguments: Sequence[Any]) -> Iterator[Array]:
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            yield argument
        elif isinstance(argument, list):
            yield from _arrays_among(argument)


def constant(table: Array) -> Array:
    """Mark a table that follows from sizes alone, so that a script may keep it."""
    kept = np.array(table, order="C")
    kept.flags.writeable = False
    return kept


def away_from_handlers(rehearse: Callable[..., T], *arguments: Any) -> T:
    """A signal handler that saves a checkpoint must not find its own kernels rehearsed.

    Handlers run in the main thread, so a program that has any rehearses in another.
    """
    if threading.current_thread() is threading.main_thread() and _has_handlers():
        results: list[T] = []
        helper = threading.Thread(target=lambda: results.append(rehearse(*arguments)))
        try:
            helper.start()
        except RuntimeError:  # Python is exiting, or the system has no more threads.
            return rehearse(*arguments)
        helper.join()
        if results:
            return results[0]
    return rehearse(*arguments)


def _has_handlers() -> bool:
    handlers = map(signal.getsignal, range(1, signal.NSIG))
    return any(callable(each) and each is not signal.default_int_handler for each in handlers)


class _Stage(threading.local):
    rehearsal: Rehearsal | None = None


stage = _Stage()
