"""How a batch crosses from one process to another."""

from __future__ import annotations

import io
import os
import pickle
import tempfile
from typing import IO, Any

import numpy as np

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.devices import on_host
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, numpy_dtype

_BYTE = np.dtype(np.uint8)


class Mailbox:
    """A nameless file that holds one object, shared with the processes forked after it is made.

    Having no name, it cannot be left behind, and it takes no room in /dev/shm. Arrays go in and
    out with one copy each, and its pages serve again for the next object. The processes must agree
    on whose turn it is.
    """

    def __init__(self, in_memory: bool) -> None:
        self._file: IO[bytes]
        if in_memory and hasattr(os, "memfd_create"):
            self._file = io.FileIO(os.memfd_create("oarlock-batch"), "r+")
        else:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def put(self, message: object) -> None:
        """Replace the contents."""
        outline, arrays = io.BytesIO(), list[pickle.PickleBuffer]()
        _Pickler(outline, 5, buffer_callback=arrays.append).dump(message)
        parts = [outline.getbuffer(), *(array.raw() for array in arrays)]
        pickle.dump([len(part) for part in parts], self._rewound())
        for part in parts:
            while part:
                part = part[self._file.write(part) :]

    def get(self) -> Any:
        """The contents, in memory of their own."""
        sizes = pickle.load(self._rewound())
        outline, *arrays = map(self._read, sizes)
        return pickle.loads(outline.data, buffers=arrays)

    def _rewound(self) -> IO[bytes]:
        self._file.seek(0)
        return self._file

    def _read(self, size: int) -> Array:
        array = empty((size,), _BYTE)
        unfilled = array.data
        while unfilled:
            if not (count := os.readv(self._file.fileno(), [unfilled])):
                raise EOFError("DataLoader: a batch ended early")
            unfilled = unfilled[count:]
        return array

    def close(self) -> None:
        """Give the memory back, though some other forked process may still hold the file."""
        self._file.truncate(0)
        self._file.close()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Tensor:
            return NotImplemented
        data: Any = on_host(value._data)
        raw = pickle.PickleBuffer(data.ravel().view(_BYTE))
        return _tensor_over, (raw, data.dtype.name, data.shape)


def _tensor_over(raw: Array, dtype: str, shape: Shape) -> Tensor:
    # Pickle hands over a view that cannot be written if the array that was sent could not.
    data = raw if isinstance(raw, np.ndarray) else np.array(raw)
    return wrap(data.view(numpy_dtype(dtype, "DataLoader")).reshape(shape))
