"""Running a function's kernels again without running the function.

A large kernel pushes the interpreter out of the caches, so the Python that plans the next launch
is several times slower than usual, and all other cores wait for it. `@scripted` does that planning
once for each layout of the arguments. Later calls allocate the results and make one native call.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from oarlock.backends.cpu.runtime import machine_code, pool
from oarlock.backends.cpu.runtime.allocator import ALLOCATOR, empty, scratch
from oarlock.backends.cpu.runtime.builder import ADDRESS, INDEX, Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import (
    DATA_POINTER_OFFSET,
    Kernel,
    Task,
    ceil_div,
    items_per_task,
    round_up,
)
from oarlock.backends.cpu.runtime.rehearsal import (
    Buffer,
    Rehearsal,
    Unrepeatable,
    away_from_handlers,
    stage,
)
from oarlock.backends.cpu.runtime.target import current_target, host_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation import probes, settings
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, UINT8, Array, NumpyDType

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_oarlock_scripted"
_MOST_SCRIPTS = 512
_MOST_WORDS = 128
_LINE_BYTES = 64
# Up to this many bytes of temporaries use the thread's scratch memory, which is never given back.
_MOST_SCRATCH_BYTES = 2**22


def scripted(function: F) -> F:
    """For a function of float32 arrays and hashable values, which returns arrays or None.

    Nothing but kernels may look at the arrays' elements. Layouts for which the function turns to
    NumPy are noticed, and go on calling it.
    """
    # A layout that was seen once has None.
    scripts: dict[Hashable, Callable[..., Any] | None] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if stage.rehearsal is not None or is_watched():
            return function(*arguments)
        kinds = [(x.shape, x.strides, x.dtype) if type(x) is np.ndarray else x for x in arguments]
        key = (current_target(), thread_count(), settings.allows_winograd(), *kinds)
        run = scripts.get(key)
        if run is None:
            if key in scripts:
                run = scripts[key] = away_from_handlers(_script_for, function, arguments)
            else:
                if len(scripts) >= _MOST_SCRIPTS:
                    scripts.clear()
                run, scripts[key] = function, None
        return run(*arguments)

    setattr(call, _MARK, True)
    return cast(F, call)


def is_scripted(function: Callable[..., Any]) -> bool:
    return hasattr(function, _MARK)


def is_watched() -> bool:
    """Whether each launch must pass through Python."""
    return probes.are_active()


def zeros(shape: Shape, dtype: NumpyDType = FLOAT32) -> Array:
    """Like `np.zeros`, for scripted functions. The dtype has four or eight bytes."""
    if stage.rehearsal is None:
        return np.zeros(shape, dtype)
    array = empty(shape, dtype)
    words = array.reshape(-1).view(FLOAT32)
    per_task = round_up(items_per_task(len(words), 1), _LINE_BYTES)
    _clear(ceil_div(len(words), per_task), words, len(words), per_task)
    return array


@Kernel
def _clear(b: Builder, task: Task, words: Pointer, size: Value, per_task: Value) -> None:
    first = task.number * per_task
    for offset, count in b.pieces(b.minimum(per_task, size - first), b.target.lanes):
        (words + first + offset).store(b.zeros(b.target.lanes), count)


def _script_for(function: Callable[..., Any], arguments: Sequence[Any]) -> Callable[..., Any]:
    if arguments[0].dtype != FLOAT32:
        return function
    try:
        rehearsal = stage.rehearsal = Rehearsal()
        stand_ins = [
            rehearsal.empty(x.shape, x.dtype, x.strides) if type(x) is np.ndarray else x
            for x in arguments
        ]
        inputs = list(rehearsal.buffers.values())
        with np.errstate(all="ignore"):
            return _Script(rehearsal, inputs, function(*stand_ins))
    except (Unrepeatable, ValueError, MemoryError):  # NumPy refuses a write with a ValueError.
        return function
    finally:
        stage.rehearsal = None


class _View(NamedTuple):
    """A result, within one of the buffers that a run allocates."""

    buffer: int
    shape: Shape
    dtype: NumpyDType
    offset: int
    strides: Shape


class _Script:
    """Arrays are found from *bases*: the arguments, the results' buffers, and the temporaries."""

    def __init__(self, rehearsal: Rehearsal, inputs: list[Buffer], returned: Any) -> None:
        self._is_tuple = isinstance(returned, tuple)
        outputs: list[Buffer] = []
        self._views: list[_View | None] = []
        for result in returned if self._is_tuple else (returned,):
            view = None
            if result is not None:
                place = rehearsal.place_of(result) if type(result) is np.ndarray else None
                if place is None or place.buffer in inputs or place.buffer.first is None:
                    raise Unrepeatable
                if place.buffer not in outputs:
                    outputs.append(place.buffer)
                position = outputs.index(place.buffer)
                view = _View(position, result.shape, result.dtype, place.offset, result.strides)
            self._views.append(view)
        self._sizes = [buffer.memory.shape for buffer in outputs]

        starts = {buffer: (base, 0) for base, buffer in enumerate(inputs + outputs)}
        last_base = len(starts)
        offsets, self._temporary_bytes = _laid_out(
            [x for x in rehearsal.buffers.values() if x not in starts and x.first is not None]
        )
        starts.update((buffer, (last_base, offset)) for buffer, offset in offsets.items())
        parts = [struct.pack("q", len(rehearsal.calls))]
        for kernel, tasks, words, places in rehearsal.calls:
            if len(words) > 8 * _MOST_WORDS:
                raise Unrepeatable
            parts += [struct.pack("4q", kernel, tasks, len(words) // 8, len(places)), words]
            for word, (buffer, offset) in places.items():
                base, start = starts[buffer]
                parts.append(struct.pack("3q", word, base, start + offset))
        self._text, self._constants = b"".join(parts), rehearsal.constants
        self._pack = struct.Struct(f"{last_base + 1}q").pack
        self._is_threaded = any(call.tasks > 1 for call in rehearsal.calls)

    def __call__(self, *arguments: Any) -> Any:
        buffers = [ALLOCATOR.empty(size, UINT8) for size in self._sizes]
        size = self._temporary_bytes // 4
        memory = scratch(size) if 4 * size <= _MOST_SCRATCH_BYTES else ALLOCATOR.empty((size,))
        ids = [id(x) for x in arguments if type(x) is np.ndarray]
        bases = self._pack(*ids, *map(id, buffers), id(memory))
        _player()(self._text, bases, *(pool.entry() if self._is_threaded else (0, 0)))
        results = [
            view and np.ndarray(view[1], view[2], buffers[view[0]], view[3], view[4])
            for view in self._views
        ]
        return tuple(results) if self._is_tuple else results[0]


def _laid_out(buffers: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    """The lowest offsets at which no two buffers overlap while both are in use, and the size."""
    spans: dict[Buffer, tuple[int, int]] = {}
    for buffer in sorted(buffers, key=lambda buffer: -buffer.memory.size):
        start, size = 0, round_up(buffer.memory.size, _LINE_BYTES)
        for low, high in sorted(span for other, span in spans.items() if _meet(buffer, other)):
            if low < start + size:
                start = max(start, high)
        spans[buffer] = start, start + size
    size = max((high for _, high in spans.values()), default=0)
    return {buffer: low for buffer, (low, _) in spans.items()}, size


def _meet(one: Buffer, other: Buffer) -> bool:
    return (one.first or 0) <= other.last and (other.first or 0) <= one.last


def _emit_player(b: Builder) -> None:
    text, bases, run, state = b.parameters
    script = Pointer(text, "i64")
    block, headers = (b.local_array("i64", _MOST_WORDS) for _ in range(2))
    position = b.variable(1)
    with b.loop(0, script[0]):
        call = script + position.value
        kernel, tasks, words, places = (call[i] for i in range(4))
        with b.loop(0, words) as word:
            block[word] = call[4 + word]
        with b.loop(0, places) as number:
            word, base, offset = (call[4 + words + 3 * number + i] for i in range(3))
            array = Pointer(Pointer(bases, "ptr")[base], "i8")
            headers[number] = Pointer((array + DATA_POINTER_OFFSET).address, "i64")[0] + offset
            # A kernel reads nothing of an array but its data pointer, so this passes for one.
            block[word] = (headers + number).address.convert(
                "ptrtoint", INDEX
            ) - DATA_POINTER_OFFSET
        function, zero = kernel.convert("inttoptr", ADDRESS), b.constant(0, INDEX)
        with b.when(tasks.equals(1)):
            b.call(function, None, block.address, zero, zero)
        with b.when(tasks > 1):
            b.call(run, None, state, function, block.address, tasks)
        position.value += 4 + words + 3 * places


@functools.cache
def _player() -> Callable[[bytes, bytes, int, int], None]:
    builder = Builder(host_target(), "play_script", [ADDRESS] * 4)
    _emit_player(builder)
    (address,) = machine_code.load(builder.source(), builder.target, ["play_script"])
    text, word = ctypes.c_char_p, ctypes.c_void_p
    return ctypes.CFUNCTYPE(None, text, text, word, word)(address)
