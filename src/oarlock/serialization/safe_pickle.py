"""Reads pickles of plain data and NumPy arrays without running anything that they name.

Even NumPy's own constructors are unsafe on a stranger's arguments: they will treat bytes as
object pointers. So each allowed name resolves to a stand-in here, which checks its arguments.
"""

from __future__ import annotations

import functools
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.serialization.pickle_machine import Machine, Payload, Unfinished
from oarlock.serialization.source import Source, Unreadable, byte_count, damaged, with_clean_bools
from oarlock.serialization.tree import Route, map_leaves

_PLAIN_DTYPE = re.compile(r"[biufcSU]\d+")
_OPENINGS = frozenset(
    {pickle.PROTO + bytes([version]) for version in range(2, 6)}
    # Protocols 0 and 1 have no header. These start a dict, a list, an array and an OrderedDict.
    | {b"(d", b"}q", b"(l", b"]q", b"cn", b"cc"}
)


def is_plain(dtype: NumpyDType) -> bool:
    """Whether `read` accepts arrays of this dtype: numbers and fixed-width text."""
    return _PLAIN_DTYPE.fullmatch(dtype.str[1:]) is not None


def is_next(source: Source) -> bool:
    return source.peek(2) in _OPENINGS


def read(file: IO[bytes] | Source) -> Any:
    """The next pickle in `file`. Raises `Unreadable` for a damaged or forbidden one."""
    source = file if isinstance(file, Source) else Source(file)
    if not is_next(source):
        raise Unreadable("it is not a pickle")
    try:
        return map_leaves(Machine(source, _resolve).run(), functools.partial(_finish, set()))
    except (Unreadable, OSError, MemoryError):
        raise
    except Exception as error:  # Damaged opcodes can raise nearly anything.
        raise damaged(f"before byte {source.position:,}: {error}") from None


class _PendingDType(Unfinished):
    __slots__ = ("dtype",)

    def __init__(self, code: str, align: object = False, copy: object = True) -> None:
        if not _PLAIN_DTYPE.fullmatch(code):
            raise Unreadable(f"it holds an array of dtype {code!r:.100}, which is not plain data")
        self.dtype = np.dtype(code)

    def set_state(self, state: Any) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _PendingArray(Unfinished):
    __slots__ = ("data", "dtype", "shape", "order")

    def __init__(self, *placeholders: object) -> None:
        """NumPy pickles an empty array first, and its contents as state."""

    def set_state(self, state: Any) -> None:
        _version, shape, dtype, is_fortran, data = state
        self.fill(data, dtype, shape, "F" if is_fortran else "C")

    def fill(self, data: Any, dtype: _PendingDType, shape: Any, order: Any) -> _PendingArray:
        self.data, self.dtype, self.shape, self.order = data, dtype.dtype, tuple(shape), order
        return self

    def finish(self, taken: set[int]) -> Array:
        memory = _take(self.data, taken)
        # An array that has to be copied frees its bytes at once, so that only one is held twice.
        del self.data
        if (declared := byte_count(self.dtype, self.shape)) != len(memory):
            raise damaged(f"an array declares {declared:,} bytes and holds {len(memory):,}")
        array = memory.view(self.dtype).reshape(self.shape, order=self.order)
        return with_clean_bools(array.astype(self.dtype.newbyteorder("="), "C", copy=False))


class _PendingScalar(_PendingArray):
    __slots__ = ()

    def finish(self, taken: set[int]) -> Any:
        return super().finish(taken)[()] if self.dtype.itemsize else self.dtype.type()


def _take(data: Any, taken: set[int]) -> Array:
    """Bytes that the caller may keep and write to."""
    if not isinstance(data, Payload):
        return np.frombuffer(data.encode("latin1") if type(data) is str else data, np.uint8).copy()
    if id(data.memory) in taken:
        raise damaged("two of its arrays claim the same bytes")
    taken.add(id(data.memory))
    return data.memory


def _finish(taken: set[int], item: Any, route: Route) -> Any:
    if isinstance(item, _PendingArray):
        return item.finish(taken)
    if isinstance(item, Payload):
        data = _take(item, taken).tobytes()
        return data.decode("latin1") if item.is_text else data
    raise Unreadable("it holds an object that is neither plain data nor an array")


def _array_from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    if axes is not None:
        raise Unreadable("it holds an array that is in neither row nor column order")
    return _PendingArray().fill(data, dtype, shape, order)


def _scalar(dtype: _PendingDType, data: Any) -> _PendingArray:
    return _PendingScalar().fill(data, dtype, (), "C")


def _bytes(text: str | Payload = "", encoding: str = "latin1") -> bytes | Payload:
    if encoding != "latin1":
        raise Unreadable("it names a codec, and loading never runs code")
    return (
        Payload(text.memory, is_text=False) if isinstance(text, Payload) else text.encode(encoding)
    )


def _container(kind: type, items: object = ()) -> Any:
    if type(items) not in (list, tuple):
        raise damaged(f"it makes a {kind.__name__} of a {type(items).__name__}")
    return kind(items)


def _static_graph_tensor(expression: object, variables: object = None) -> Any:
    """Paddle pickles a static graph's tensor as `eval("data", {"data": array})`."""
    array = variables.get("data") if type(variables) is dict else None
    if expression != "data" or not isinstance(array, _PendingArray):
        raise _forbidden("builtins", "eval")
    return array


_ALLOWED: dict[tuple[str, str], Callable[..., Any]] = {
    ("collections", "OrderedDict"): functools.partial(_container, OrderedDict),
    ("_codecs", "encode"): _bytes,
    ("numpy", "dtype"): _PendingDType,
    ("numpy", "ndarray"): _PendingArray,
}
for _builtins in ("builtins", "__builtin__"):
    _ALLOWED[_builtins, "bytes"] = _bytes
    _ALLOWED[_builtins, "complex"] = complex
    _ALLOWED[_builtins, "eval"] = _static_graph_tensor
    for _kind in (tuple, set, frozenset):
        _ALLOWED[_builtins, _kind.__name__] = functools.partial(_container, _kind)
for _core in ("numpy.core", "numpy._core"):
    _ALLOWED[f"{_core}.multiarray", "_reconstruct"] = _PendingArray
    _ALLOWED[f"{_core}.multiarray", "scalar"] = _scalar
    _ALLOWED[f"{_core}.numeric", "_frombuffer"] = _array_from_buffer


def _resolve(module: str, name: str) -> Callable[..., Any]:
    if (module, name) not in _ALLOWED:
        raise _forbidden(module, name)
    return _ALLOWED[module, name]


def _forbidden(module: str, name: str) -> Unreadable:
    return Unreadable(f"it names {f'{module}.{name}'!r:.200}, and loading never runs code")
