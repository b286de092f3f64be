"""A `.pdiparams` file: tensors one after another, without names.

Each has a version, its levels of sequence offsets, another version, a protobuf message with its
dtype and shape, and then its elements in row-major order.
"""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.jit.paddle_exports.program import Declared, Variable
from oarlock.jit.saving.fields import FormatError

_HEADER = struct.Struct("<IQIi")
_LONGEST_DESCRIPTION = 1024
_DTYPE_TAG, _SIZE_TAG = 0x08, 0x10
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


def read_weights(file: BinaryIO, wanted: Sequence[Variable]) -> dict[str, Array]:
    """Each array is allocated only once its bytes are known to be in the file."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    arrays = {}
    for name, _, declared, _ in wanted:
        label = f"{name!r:.100}"
        if (stored := _read_type(file, label)) != declared:
            raise FormatError(
                f"the weights belong to another program: {label} is {declared}, "
                f"and the file has {stored} in its place"
            )
        size = math.prod(declared.shape) * declared.dtype.itemsize
        # NumPy refuses huge sizes even in an empty array.
        if size > end - file.tell() or math.prod(filter(None, declared.shape)) > 2**40:
            raise _cut_short(label)
        array = empty(declared.shape, declared.dtype)
        if file.readinto(array.reshape(-1).view(np.uint8)) != size:  # type: ignore[attr-defined]
            raise _cut_short(label)
        # Kernels take a bool to be 0 or 1.
        arrays[name] = array.view(np.uint8).astype(bool) if array.dtype == dtypes.BOOL else array
    if left := end - file.tell():
        raise FormatError(f"the weights belong to another program: {left} bytes are left over")
    return arrays


def _read_type(file: BinaryIO, label: str) -> Declared:
    foreign = FormatError(f"the weights are damaged at {label}, or are not a .pdiparams file")
    *zeros, length = _HEADER.unpack(_read_exactly(file, _HEADER.size, label))
    if any(zeros) or not 0 < length <= _LONGEST_DESCRIPTION:
        raise foreign
    numbers = list(_varints(_read_exactly(file, length, label)))
    tags, values = numbers[::2], numbers[1::2]
    if not values or tags != [_DTYPE_TAG] + [_SIZE_TAG] * (len(values) - 1):
        raise foreign
    if values[0] not in _DTYPES:
        raise foreign
    return Declared(_DTYPES[values[0]], tuple(values[1:]))


def _varints(data: bytes) -> Iterator[int]:
    """Protobuf's integers: seven bits to a byte, low ones first. The top bit says to go on."""
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _read_exactly(file: BinaryIO, count: int, label: str) -> bytes:
    if len(data := file.read(count)) != count:
        raise _cut_short(label)
    return data


def _cut_short(label: str) -> FormatError:
    return FormatError(f"the weights are cut short at {label}, or belong to another program")
