"""Reading a stream whose declared lengths are not to be trusted."""

from __future__ import annotations

import io
import math
import os
import stat
from collections.abc import Sequence
from typing import IO

import numpy as np

from oarlock.foundation.dtypes import Array, NumpyDType

CHUNK_BYTES = 2**20
_MOST_AXES = 64


class Unreadable(ValueError):
    """A file is damaged, foreign or forbidden. The message is a clause about "it"."""


def damaged(reason: object) -> Unreadable:
    return Unreadable(f"it is truncated or damaged ({reason!s:.200})")


class Source:
    """Allocates only for bytes that exist, and leaves what it was not asked for in the stream."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = _bytes_left(file)
        self._peeked = b""
        self.position = 0

    def peek(self, count: int) -> bytes:
        """The next `count` bytes, or all that are left. They will be read again."""
        while len(self._peeked) < count and (more := self._file.read(count - len(self._peeked))):
            self._peeked += more
        return self._peeked[:count]

    def require(self, count: int) -> None:
        """Raise now if `count` more bytes are known not to be there."""
        if count < 0:
            raise damaged(f"it declares a length of {count}")
        if self._size is not None and count > self._size - self.position:
            raise _too_short(count, self._size - self.position)

    def read(self, count: int) -> bytes:
        if not 0 <= count <= CHUNK_BYTES:
            return self.read_memory(count).tobytes()
        data = self.peek(count)
        if len(data) < count:
            raise _too_short(count, len(data))
        self._peeked = self._peeked[count:]
        self.position += count
        return data

    def readline(self) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n"):
            line += self.read(1)
        return bytes(line)

    def read_memory(self, count: int) -> Array:
        """`count` bytes, in an array that owns them."""
        self.require(count)
        memory = np.empty(0 if self._size is None else count, np.uint8)
        for start in range(0, count, CHUNK_BYTES):
            stop = min(start + CHUNK_BYTES, count)
            if len(self.peek(stop - start)) < stop - start:
                raise _too_short(count, start + len(self._peeked))
            if len(memory) < stop:
                # A stream of unknown length earns its memory as it delivers.
                memory.resize(min(count, stop + stop // 8), refcheck=False)
            memory[start:stop] = np.frombuffer(self.read(stop - start), np.uint8)
        return memory

    def read_array(self, dtype: NumpyDType, shape: Sequence[int]) -> Array:
        """A row-major array."""
        memory = self.read_memory(byte_count(dtype, shape))
        return with_clean_bools(memory.view(dtype).reshape(shape))


def byte_count(dtype: NumpyDType, shape: Sequence[object]) -> int:
    """The size of an array whose shape comes from a file."""
    sizes = [size for size in shape if type(size) is int and 0 <= size < 2**63]
    if not len(sizes) == len(shape) <= _MOST_AXES or (
        math.prod(filter(None, sizes)) * dtype.itemsize >= 2**63
    ):
        raise damaged("an array has an impossible shape")
    return math.prod(sizes) * dtype.itemsize


def with_clean_bools(array: Array) -> Array:
    """Kernels take a bool to be 0 or 1, and a file may hold any byte."""
    if array.dtype == np.bool_:
        np.minimum(array.view(np.uint8), 1, out=array.view(np.uint8))
    return array


def _too_short(wanted: int, found: int) -> Unreadable:
    return damaged(f"it needs {wanted:,} more byte(s) and holds {found:,}")


def _bytes_left(file: IO[bytes]) -> int | None:
    """None for a pipe, and for a wrapper such as gzip's, whose descriptor is another stream's."""
    if type(file) is io.BytesIO:
        start = file.tell()
        size = file.seek(0, os.SEEK_END) - start
        file.seek(start)
        return size
    if type(getattr(file, "raw", file)) is io.FileIO:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_size - file.tell()
    return None
