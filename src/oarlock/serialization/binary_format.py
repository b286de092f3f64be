"""Paddle's binary form of one tensor, which `use_binary_format=True` asks for.

A version, the levels of sequence offsets, another version, a protobuf message of the dtype and
the shape, and the elements. A `.pdiparams` file is several of these end to end.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import IO

import numpy as np

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.serialization.source import Source, Unreadable, damaged

_DTYPES = {
    0: dtypes.BOOL,
    1: dtypes.INT16,
    2: dtypes.INT32,
    3: dtypes.INT64,
    4: dtypes.FLOAT16,
    5: dtypes.FLOAT32,
    6: dtypes.FLOAT64,
    20: dtypes.UINT8,
    21: dtypes.INT8,
    22: dtypes.BFLOAT16,
    23: dtypes.COMPLEX64,
    24: dtypes.COMPLEX128,
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}

_VERSION = bytes(4)
_DTYPE_TAG, _SIZE_TAG = 0x08, 0x10
_MOST_LEVELS = 64
_MOST_MESSAGE_BYTES = 1024


def is_next(source: Source) -> bool:
    return source.peek(4) == _VERSION


def write(array: Array, file: IO[bytes]) -> None:
    numbers = [_DTYPE_TAG, _CODES[array.dtype]]
    for size in array.shape:
        numbers += _SIZE_TAG, size
    message = bytes(byte for number in numbers for byte in _varint(number))
    file.write(struct.pack("<4sQ4sI", _VERSION, 0, _VERSION, len(message)) + message)
    file.write(array.ravel().view(np.uint8).data)


def read(source: Source) -> Array:
    """The next tensor."""
    return source.read_array(*read_header(source))


def read_header(source: Source) -> tuple[NumpyDType, list[int]]:
    """The next tensor's dtype and shape. Sequence offsets, for static graphs only, are dropped."""
    version, levels = struct.unpack("<4sQ", source.read(12))
    if version != _VERSION or levels > _MOST_LEVELS:
        raise damaged("a tensor's header is wrong")
    for _ in range(levels):
        source.read_memory(int.from_bytes(source.read(8), "little"))
    version, length = struct.unpack("<4sI", source.read(8))
    if version != _VERSION or not 0 < length <= _MOST_MESSAGE_BYTES:
        raise damaged("a tensor's header is wrong")
    return _described(source.read(length))


def _described(message: bytes) -> tuple[NumpyDType, list[int]]:
    numbers = list(_varints(message))
    tags, values = numbers[::2], numbers[1::2]
    if message[-1] >= 0x80 or tags != [_DTYPE_TAG] + [_SIZE_TAG] * (len(values) - 1) or not values:
        raise damaged("a tensor's dtype and shape are wrong")
    if values[0] not in _DTYPES:
        raise Unreadable(f"it holds a tensor of the unknown dtype {values[0]}")
    return _DTYPES[values[0]], values[1:]


def _varint(number: int) -> Iterator[int]:
    while number >= 0x80:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number


def _varints(message: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in message:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0
