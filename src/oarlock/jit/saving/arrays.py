"""Weights and constants as safetensors. The JSON adds what that format cannot say."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from oarlock.backends.cpu import copies
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.shared.strides import outermost_first
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.jit.saving import fields
from oarlock.jit.saving.fields import FormatError, expect, malformed, members

_CODES = {
    dtypes.BOOL: "BOOL",
    dtypes.UINT8: "U8",
    dtypes.INT8: "I8",
    dtypes.INT16: "I16",
    dtypes.INT32: "I32",
    dtypes.INT64: "I64",
    dtypes.FLOAT16: "F16",
    dtypes.BFLOAT16: "BF16",
    dtypes.FLOAT32: "F32",
    dtypes.FLOAT64: "F64",
}
# A complex array is stored with its two parts along one more axis.
_PARTS = {dtypes.COMPLEX64: dtypes.FLOAT32, dtypes.COMPLEX128: dtypes.FLOAT64}


class ArrayWriter:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def add_constant(self, array: Array) -> str:
        """The key of a constant, which equal constants share."""
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        key = f"constant:{digest.hexdigest()[:32]}"
        self.arrays.setdefault(key, array)
        return key

    def table(self) -> dict[str, Any]:
        return {
            key: {"dtype": x.dtype.name, "shape": list(x.shape), "order": _memory_order(x)}
            for key, x in self.arrays.items()
        }

    def to_bytes(self) -> bytes:
        import safetensors.numpy

        return safetensors.numpy.save({key: _stored(x) for key, x in self.arrays.items()})


def _memory_order(x: Array) -> list[int]:
    """Convolutions read their filters in a layout of their own, so a weight gets its back."""
    axes = list(range(x.ndim))
    if x.flags.c_contiguous or copies.repeats(x):
        return axes
    return list(outermost_first(x.strides)[0])


def _stored(x: Array) -> Array:
    return copies.row_major(np.stack([x.real, x.imag], -1) if x.dtype in _PARTS else x)


def read_arrays(table: Any, blob: bytes) -> dict[str, Array]:
    """Each array is allocated only once its bytes are known to be in `blob`."""
    import safetensors

    try:
        stored = dict(safetensors.deserialize(blob))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise FormatError(f"its weights are not valid safetensors ({error})") from None
    if unmatched := expect(dict, "the arrays", table).keys() ^ stored.keys():
        raise malformed("the same arrays in both files", sorted(unmatched))
    return {key: _read_array(entry, stored.pop(key)) for key, entry in table.items()}


def _read_array(entry: Any, stored: dict[str, Any]) -> Array:
    name, sizes, axes = members("an array", entry, "dtype", "shape", "order")
    dtype = fields.dtype_named(name)
    shape = [fields.integer("a size", size, 0) for size in expect(list, "a shape", sizes)]
    order = [fields.integer("an axis", axis) for axis in expect(list, "an order", axes)]
    fields.at_most(fields.MOST_AXES, "axes", len(shape))
    if sorted(order) != list(range(len(shape))):
        raise malformed(f"an order of {len(shape)} axes", order)
    wanted = (_CODES[_PARTS[dtype]], [*shape, 2]) if dtype in _PARTS else (_CODES[dtype], shape)
    if (found := (stored["dtype"], stored["shape"])) != wanted:
        raise malformed(f"a stored array of {wanted}", found)
    # Kernels take a bool to be 0 or 1, so one is converted from its byte.
    elements = np.frombuffer(stored["data"], np.uint8 if dtype == dtypes.BOOL else dtype)
    source = elements.astype(dtype, copy=False).reshape(shape)
    array = empty(tuple(shape[axis] for axis in order), dtype).transpose(np.argsort(order))
    np.copyto(array, source)
    return array
