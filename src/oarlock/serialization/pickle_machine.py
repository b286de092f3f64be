"""Runs the opcodes of a pickle, in time and memory that are proportional to its length.

Python's unpickler is not made for strangers' files: it allocates whatever a length or a memo index
says, and overflows the C stack on hashing a deep tuple. It also gives an array's bytes as an
immutable object, so that each array would be in memory twice.
"""

from __future__ import annotations

import codecs
import pickletools
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.serialization.source import CHUNK_BYTES, Source, Unreadable, damaged
from oarlock.serialization.tree import MAX_DEPTH

_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
    | {"UNICODE", "SHORT_BINUNICODE", "SHORT_BINBYTES", "SHORT_BINSTRING"}
)
# The width of the length, and the encoding. Latin-1 passes Python 2's strings through.
_STRINGS = {
    "BINBYTES": (4, None),
    "BINBYTES8": (8, None),
    "BYTEARRAY8": (8, None),
    "BINSTRING": (4, "latin1"),
    "BINUNICODE": (4, "utf-8"),
    "BINUNICODE8": (8, "utf-8"),
}
_SMALLEST_PAYLOAD = 1024
# The highest byte in the UTF-8 of a Latin-1 character.
_LATIN1_LEAD = 0xC3

# Items that may be hashed or copied for each byte of the pickle, and before its first.
_WORK_PER_BYTE = 16
_FREE_WORK = 2**18


class Payload:
    """A long string of bytes or Latin-1 text, in memory that an array can take over."""

    __slots__ = ("memory", "is_text")

    def __init__(self, memory: Array, *, is_text: bool) -> None:
        self.memory = memory
        self.is_text = is_text


class Unfinished:
    """An object that takes its contents from a later opcode."""

    __slots__ = ()

    def set_state(self, state: Any) -> None:
        raise NotImplementedError


class Machine:
    """Makes scalars and containers. All else comes from the functions that `resolve` returns."""

    def __init__(self, source: Source, resolve: Callable[[str, str], Callable[..., Any]]) -> None:
        self._source = source
        self._resolve = resolve
        self._stack: list[Any] = []
        self._stacks_under_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._work = 0

    def run(self) -> Any:
        """The pickled object. Damaged opcodes can raise nearly any exception."""
        stream: Any = self._source
        while (code := stream.read(1)) != b".":
            if (opcode := _OPCODES.get(code)) is None:
                raise damaged(f"byte {stream.position - 1:,} is no pickle opcode")
            if opcode.name in _STRINGS:
                self._stack.append(self._read_string(*_STRINGS[opcode.name]))
            elif opcode.name == "STRING":
                self._stack.append(stream.readline()[1:-2].decode("unicode_escape"))
            else:
                self._execute(opcode.name, opcode.arg.reader(stream) if opcode.arg else None)
        if len(self._stack) != 1 or self._stacks_under_marks:
            raise damaged("its pickle ends too soon")
        return self._stack.pop()

    def _execute(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case _ if name in _LITERALS:
                stack.append(argument)
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if name in _EMPTY:
                stack.append(_EMPTY[name]())
            case "MARK":
                self._stacks_under_marks.append(stack)
                self._stack = []
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._pop(int(name[-1]))))
            case "TUPLE" | "LIST" | "DICT" | "FROZENSET":
                collection = self._collection(name, self._pop_to_mark())
                self._stack.append(collection)
            case "APPEND" | "APPENDS":
                items = self._pop(1) if name == "APPEND" else self._pop_to_mark()
                list.extend(self._stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if name == "SETITEM" else self._pop_to_mark()
                self._set_items(self._stack[-1], items)
            case "ADDITEMS":
                items = self._weighed(self._pop_to_mark())
                set.update(self._stack[-1], items)
            case "GLOBAL":
                stack.append(self._resolve(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(self._resolve(*map(str.__str__, self._pop(2))))
            case "REDUCE":
                function, arguments = self._weighed(self._pop(2))
                stack.append(function(*arguments))
            case "BUILD":
                self._build(self._weighed([stack.pop()])[0], stack[-1])
            case "FRAME":
                self._source.require(argument)
            case "PROTO":
                pass
            case _:
                raise Unreadable(
                    f"it uses the pickle opcode {name}, which plain data has no need of"
                )

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _pop_to_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._stacks_under_marks.pop()
        return items

    def _collection(self, name: str, items: list[Any]) -> Any:
        if name == "DICT":
            return self._set_items({}, items)
        if name == "FROZENSET":
            return frozenset(self._weighed(items))
        return tuple(items) if name == "TUPLE" else items

    def _set_items(self, target: Any, items: list[Any]) -> Any:
        if not isinstance(target, dict):
            raise damaged("it gives keys to something other than a dict")
        self._weighed([key for key in items[::2] if type(key) is not str])
        target.update(zip(items[::2], items[1::2], strict=True))
        return target

    def _build(self, state: Any, target: Any) -> None:
        if isinstance(target, Unfinished):
            target.set_state(state)
        elif type(target) is not OrderedDict:  # Its state is attributes, which are not data.
            raise damaged(f"it gives a state to a {type(target).__name__}")

    def _weighed(self, items: list[Any]) -> list[Any]:
        """`items`, which are about to be hashed or copied. The memo can make them vast for free."""
        level: Iterable[Any] = items
        for _ in range(MAX_DEPTH):
            nested = []
            for item in level:
                if type(item) in (tuple, list, frozenset):
                    nested.append(item)
                    self._work += len(item)
                elif type(item) in (str, bytes):
                    self._work += len(item) // 8
            if self._work > _FREE_WORK + _WORK_PER_BYTE * self._source.position:
                raise Unreadable("it declares far more data than it holds")
            if not nested:
                return items
            level = (item for container in nested for item in container)
        raise Unreadable(f"its containers nest over {MAX_DEPTH} deep")

    def _read_string(self, width: int, encoding: str | None) -> bytes | str | Payload:
        length = int.from_bytes(self._source.read(width), "little")
        if length < _SMALLEST_PAYLOAD:
            data = self._source.read(length)
            return data.decode(encoding, "surrogatepass") if encoding else data
        memory = self._source.read_memory(length)
        if encoding == "utf-8":
            if memory.max() > _LATIN1_LEAD:
                return str(memory.data, encoding, "surrogatepass")
            memory.resize(_narrow_to_latin1(memory), refcheck=False)
        return Payload(memory, is_text=encoding is not None)


def _narrow_to_latin1(memory: Array) -> int:
    """Protocol 2 stores bytes as UTF-8 text. Undoes that in place, and returns the new length."""
    decoder, length = codecs.getincrementaldecoder("utf-8")(), 0
    for start in range(0, len(memory), CHUNK_BYTES):
        stop = start + CHUNK_BYTES
        data = decoder.decode(memory[start:stop].tobytes(), stop >= len(memory)).encode("latin1")
        memory[length : length + len(data)] = np.frombuffer(data, np.uint8)
        length += len(data)
    return length
