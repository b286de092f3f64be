"""Reads the tensors in a file from `torch.save`, without PyTorch and without running anything.

Since PyTorch 1.6 the file is a zip of one pickle and the storages that it refers to by key. Before,
it was five pickles, of which the fourth is the object and the fifth lists the storages that follow.
"""

from __future__ import annotations

import functools
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.serialization.pickle_machine import Machine
from oarlock.serialization.source import Source, Unreadable, damaged

_ZIP_OPENING = b"PK\x03\x04"
_OLD_OPENING = b"\x80\x02\x8a\x0a" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_STORAGES = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


def is_next(source: Source) -> bool:
    return source.peek(len(_OLD_OPENING)).startswith((_ZIP_OPENING, _OLD_OPENING))


def read(file: IO[bytes]) -> dict[str, Array]:
    """The file's tensors. The keys of nested dicts are joined with dots; other values are left."""
    try:
        is_zip = file.read(len(_ZIP_OPENING)) == _ZIP_OPENING
        file.seek(0)
        tree, storages = _read_zip(file) if is_zip else _read_stream(Source(file))
        tensors: dict[str, Array] = {}
        _gather(tree, "", storages, tensors, set())
        return tensors
    except Unreadable:
        raise
    except Exception as error:  # Damaged opcodes and archives can raise nearly anything.
        raise damaged(error) from None


class _View(NamedTuple):
    """A tensor, whose storage comes later in the file. Offset and strides count elements."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, elements: Array) -> Array:
        size = elements.itemsize
        numbers = [self.offset, *self.shape, *self.strides]
        if not all(type(number) is int and 0 <= number < 2**40 for number in numbers):
            raise damaged("a tensor has an impossible shape")
        reach = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        if all(self.shape) and self.offset + reach >= len(elements):
            raise damaged("a tensor reaches past its storage")
        strides = [step * size for step in self.strides]
        return np.lib.stride_tricks.as_strided(elements[self.offset :], self.shape, strides)


class _Machine(Machine):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _resolve)
        self.dtypes: dict[str, NumpyDType] = {}

    def _execute(self, name: str, argument: Any) -> None:
        if name != "BINPERSID":
            super()._execute(name, argument)
            return
        _, kind, key, _device, _count, *part = self._stack.pop()
        if type(key) is not str or part not in ([], [None]):
            raise damaged("it refers to a storage in an unknown way")
        self.dtypes[key] = np.dtype(kind())
        self._stack.append(key)


def _resolve(module: str, name: str) -> Callable[..., Any]:
    match module, name:
        case "collections", "OrderedDict":
            return OrderedDict
        case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
            return lambda *arguments: _View(*arguments[:4])
        case "torch._utils", "_rebuild_parameter":
            return lambda tensor, *_: tensor
        case "torch", _ if name in _STORAGES:
            return functools.partial(np.dtype, _STORAGES[name])
    raise Unreadable(
        f"it names {f'{module}.{name}'!r:.200}, and loading never runs code. "
        "In PyTorch, save the model's state_dict() alone"
    )


def _read_zip(file: IO[bytes]) -> tuple[Any, dict[str, Array]]:
    with zipfile.ZipFile(file) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if "data.pkl" not in entries:
            raise Unreadable("it is a zip archive, but not one of PyTorch's")
        if sum(entry.file_size for entry in entries.values()) > file.seek(0, 2):
            raise Unreadable("it declares more data than it holds")
        if "byteorder" in entries and archive.read(entries["byteorder"]) != b"little":
            raise Unreadable("it was written on a big-endian machine")
        with archive.open(entries["data.pkl"]) as pickled:
            machine = _Machine(Source(pickled))
            tree = machine.run()
        return tree, {
            key: np.frombuffer(archive.read(entries[f"data/{key}"]), dtype)
            for key, dtype in machine.dtypes.items()
        }


def _read_stream(source: Source) -> tuple[Any, dict[str, Array]]:
    machine = _Machine(source)
    _magic, _version, _system, tree, keys = (machine.run() for _ in range(5))
    storages = {}
    for key in keys:
        count = int.from_bytes(source.read(8), "little")
        storages[key] = source.read_array(machine.dtypes[key], [count])
    return tree, storages


def _gather(
    tree: Any, prefix: str, storages: dict[str, Array], tensors: dict[str, Array], seen: set[int]
) -> None:
    # A pickle can make a dict hold itself, or the same one many times over.
    if not isinstance(tree, dict) or id(tree) in seen:
        return
    seen.add(id(tree))
    for key, value in tree.items():
        if type(key) is str and isinstance(value, _View):
            tensors[prefix + key] = value.of(storages[value.storage])
        elif type(key) is str:
            _gather(value, f"{prefix}{key}.", storages, tensors, seen)
