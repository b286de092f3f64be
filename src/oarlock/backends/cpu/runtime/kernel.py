"""`@Kernel` turns a function that emits a loop nest into one that runs it on arrays."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime import machine_code, pool
from oarlock.backends.cpu.runtime.builder import ADDRESS, FLOAT, INDEX, Builder, Pointer, Value
from oarlock.backends.cpu.runtime.rehearsal import stage
from oarlock.backends.cpu.runtime.target import Target, current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.probes import Activity, probed

_ELEMENTS = {"f": "float", "d": "double", "l": "i64", "i": "i32", "B": "i8", "?": "i8"}
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)
# NumPy's ABI puts an array's data pointer right after the object header. Reading it there, in the
# kernel, saves the microsecond per array that `array.ctypes.data` takes.
DATA_POINTER_OFFSET = object.__basicsize__


class Task(NamedTuple):
    """Which part of the work this call does, and which thread's scratch memory it may use."""

    number: Value
    worker: Value


@dataclass(frozen=True)
class _Variant:
    name: str
    address: int
    call: Callable[[bytes, int, int], None]
    pack: Callable[..., bytes]

    @probed(Activity.KERNEL)
    def run(self, tasks: int, words: Sequence[float], *arguments: Sequence[Any]) -> None:
        if stage.rehearsal is not None:
            flat = [each for group in arguments for each in group]
            stage.rehearsal.launch(self.address, tasks, words, self.pack(*words), flat)
        elif tasks == 1:
            self.call(self.pack(*words), 0, 0)
        elif tasks:
            pool.run(self.address, self.pack(*words), tasks)


class Launch(NamedTuple):
    variant: _Variant
    tasks: int
    words: list[float]
    # Keeps alive the arrays that `words` point to.
    fixed: Sequence[Any]

    def __call__(self, arguments: Sequence[Any]) -> None:
        words = [each if type(each) is float else id(each) for each in arguments]
        self.variant.run(self.tasks, self.words + words, self.fixed, arguments)


class Kernel:
    """Wraps `emit(builder, task, *arguments, **constants)`.

    Positional arguments are read at run time: `emit` gets a `Pointer` for an array, a `Value` for
    an int or float, and lists, named tuples of ints and None as they are. Keyword arguments are
    constants. There is one compiled variant for each combination of constants and argument kinds.
    """

    def __init__(self, emit: Callable[..., None]) -> None:
        self.emit = emit
        self.name = emit.__name__.lstrip("_")
        self.variants: dict[Hashable, _Variant] = {}

    def __call__(self, tasks: int, *arguments: Any, **constants: Hashable) -> None:
        words: list[float] = []
        self._variant(arguments, constants, words).run(tasks, words, arguments)

    def prepared(
        self, tasks: int, fixed: Sequence[Any], examples: Sequence[Any], **constants: Hashable
    ) -> Launch:
        """A launch with little left to do, for kernels so short that Python would dominate.

        It takes a flat list of the arrays and floats that follow `fixed`, like those in `examples`.
        """
        words: list[float] = []
        variant = self._variant((*fixed, *examples), constants, [])
        _flatten(fixed, words)
        return Launch(variant, tasks, words, fixed)

    def _variant(
        self, arguments: Sequence[Any], constants: dict[str, Any], words: list[float]
    ) -> _Variant:
        target = current_target()
        key = (target, _flatten(arguments, words), *constants.items())
        variant = self.variants.get(key)
        if variant is None:
            variant = self.variants[key] = self._compile(target, arguments, constants, words)
        return variant

    def source(self, target: Target, arguments: Sequence[Any], constants: dict[str, Any]) -> str:
        """The LLVM IR of one variant."""
        builder = Builder(target, self.name, [ADDRESS, INDEX, INDEX])
        block, *task = builder.parameters
        slots = (Pointer(block, "i64") + position for position in range(2**16))
        self.emit(builder, Task(*task), *(_read(slots, item) for item in arguments), **constants)
        return builder.source()

    @probed(Activity.COMPILING, "compile a kernel")
    def _compile(
        self,
        target: Target,
        arguments: Sequence[Any],
        constants: dict[str, Any],
        words: list[float],
    ) -> _Variant:
        (address,) = machine_code.load(
            self.source(target, arguments, constants), target, [self.name]
        )
        layout = struct.Struct("".join("d" if type(word) is float else "q" for word in words))
        return _Variant(self.name, address, _SIGNATURE(address), layout.pack)


def _flatten(arguments: Sequence[Any], words: list[float]) -> tuple[Hashable, ...]:
    """Append the arguments to `words`, and return their kinds."""
    kinds: list[Any] = []
    for argument in arguments:
        kind = type(argument)
        if kind is np.ndarray:
            words.append(id(argument))
            kinds.append(argument.dtype)
        elif kind is list:
            kinds.append(_flatten(argument, words))
        else:
            if kind is int or kind is float:
                words.append(argument)
            elif argument is not None:
                words += argument
            kinds.append(kind)
    return tuple(kinds)


def _read(slots: Iterator[Pointer], argument: Any) -> Any:
    if argument is None:
        return None
    if isinstance(argument, list):
        return [_read(slots, item) for item in argument]
    if isinstance(argument, tuple):
        record: Any = type(argument)
        return record._make(next(slots)[0] for _ in argument)
    slot = next(slots)
    if isinstance(argument, np.ndarray):
        return elements_of(slot, _ELEMENTS[argument.dtype.char])
    if isinstance(argument, float):
        return Pointer(slot.address, "double")[0].convert("fptrunc", FLOAT)
    return slot[0]


def elements_of(slot: Pointer, element: str) -> Pointer:
    """The memory of the array whose `id` is in `slot`."""
    header = Pointer(Pointer(slot.address, "ptr")[0], "i8")
    return Pointer(Pointer((header + DATA_POINTER_OFFSET).address, "ptr")[0], element)


def ceil_div(total: Any, part: Any) -> Any:
    """For Python integers and run-time values alike."""
    return (total + (part - 1)) // part


def round_up(total: int, multiple: int) -> int:
    return -(-total // multiple) * multiple


def items_per_task(items: int, elements_per_item: int) -> int:
    """How to cut a memory-bound loop: a few tasks a thread, none too short to be worth sharing."""
    shortest = ceil_div(2**14, max(elements_per_item, 1))
    size: int = max(shortest, ceil_div(items, 4 * thread_count()))
    return size
