"""When compiled code is recorded, and whether a call may replay the recording.

Whatever is in doubt runs as plain launches, which give the same numbers.
"""

from __future__ import annotations

import functools
import math
import threading
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any
from weakref import ref

import cupy

from oarlock.backends.cuda.graphs.arena import Arena, is_lent
from oarlock.backends.cuda.graphs.recording import Recording, Refused, record
from oarlock.backends.cuda.graphs.rehearsal import Code, Outputs, Rehearsal, place_of
from oarlock.backends.cuda.runtime import memory, replay, session
from oarlock.foundation import settings
from oarlock.foundation.dtypes import Array

_MOST_REHEARSALS = 8
# A call whose inputs have moved adds two, and a replay takes one off. At this the recording goes.
_MOST_DOUBT = 4
# A replay has its own launches and copies. It must save more than those, and a GPU copies about
# this many bytes in the time that Python takes over one step.
_LEAST_STEPS, _BYTES_FOR_A_STEP = 4, 2**22

_recorded: dict[int, ref[Replayer]] = {}


class Replayer:
    """Runs `code`, and from the third call on replays it.

    The outputs at `lends` are only ever read, so they need no copy. Code that `borrows` reads such
    outputs of other code, and is recorded only for the calls in which they were lent.
    """

    def __init__(self, title: str, code: Code, lends: Collection[int], borrows: bool) -> None:
        self._title, self._code, self._lends, self._borrows = title, code, lends, borrows
        self._lock = threading.Lock()
        self._flags = dict(settings.GPU_FLAGS)
        self._previous: list[tuple[Callable[[], Any], tuple[Any, ...]]] | None = None
        self._rehearsal: Rehearsal | None = None
        self._recording: Recording | None = None
        self._rehearsals = self._doubt = 0
        # How many recordings each input has spoiled by moving, and the ops that spoiled one.
        self._moves: Counter[int] = Counter()
        self._on_host: set[str] = set()

    def __call__(self, inputs: list[Array]) -> Outputs:
        """It empties `inputs`, or else holds them until it ends."""
        may_replay = settings.allows_cuda_graphs() and replay.thread.kept is None
        # The lock is taken when another thread is in here, or a listener to the outputs is calling.
        if not may_replay or not self._lock.acquire(blocking=False):
            yield from self._code(inputs)
            return
        try:
            session.enter()
            yield from self._outputs(inputs)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise memory.out_of_memory("to_static", error) from None
        finally:
            self._lock.release()

    def _outputs(self, inputs: list[Array]) -> Outputs:
        if self._borrows and not any(map(is_lent, inputs)):
            return self._code(inputs)
        if self._flags != settings.GPU_FLAGS:  # They choose the kernels.
            self._flags, self._rehearsal = dict(settings.GPU_FLAGS), None
            if self._recording is not None:
                self._drop("a flag has changed")
        recording = self._recording or self._record(inputs)
        if recording is None:
            return self._warm_up(inputs)
        if recording.is_lent:
            return self._code(inputs)
        if not (misplaced := recording.rehearsal.misplaced(inputs)):
            self._doubt = max(self._doubt - 1, 0)
            return recording.replay(inputs)
        self._doubt += 2
        if self._doubt >= _MOST_DOUBT:
            self._moves.update(at for at in misplaced if not is_lent(inputs[at]))
            self._drop("its inputs have moved")
        return self._code(inputs)

    def _warm_up(self, inputs: list[Array]) -> Outputs:
        if self._rehearsals >= _MOST_REHEARSALS:
            return self._code(inputs)
        previous, self._previous = self._previous, [(ref(x), place_of(x)) for x in inputs]
        if previous is None:
            return self._code(inputs)
        # A new batch may get the address of the last by chance, so an address alone is no promise.
        moving = {
            position
            for position, (x, (earlier, place)) in enumerate(zip(inputs, previous, strict=True))
            if not (earlier() is x or (is_lent(x) and place_of(x) == place))
            or self._moves[position] > 1
        }
        self._rehearsals += 1
        self._rehearsal = Rehearsal(inputs, moving, self._on_host)
        return self._rehearsal.run(self._code, inputs)

    def _record(self, inputs: list[Array]) -> Recording | None:
        rehearsal, self._rehearsal = self._rehearsal, None
        if rehearsal is None or not rehearsal.is_complete or rehearsal.misplaced(inputs):
            return None
        if not self._would_gain(rehearsal):
            self._say("is not recorded, since its copies would cost more than its launches")
            return None
        try:
            arena = Arena(_main_allocator())
            recording = record(self._code, rehearsal, inputs, self._lends, arena)
        except Refused as refusal:
            self._say(f"is not recorded, since {refusal}")
            if refusal.op is None:
                self._rehearsals = _MOST_REHEARSALS
            else:
                self._on_host.add(refusal.op)
            return None
        self._recording, self._previous, self._doubt, key = recording, None, 0, id(self)
        _recorded[key] = ref(self, lambda _: _recorded.pop(key, None))
        steps = rehearsal.recorded_steps, len(rehearsal.host_results)
        self._say("is recorded, with {} steps in graphs and {} between them".format(*steps))
        return recording

    def _would_gain(self, rehearsal: Rehearsal) -> bool:
        results = (x for layouts, _ in rehearsal.host_results.values() for x in layouts if x)
        layouts = [*rehearsal.staged.values(), *results]
        copied = sum(math.prod(x.shape) * x.dtype.itemsize for x in layouts)
        copied += sum(size for at, size in rehearsal.output_bytes.items() if at not in self._lends)
        saved = rehearsal.recorded_steps - len(rehearsal.host_results)
        return saved >= _LEAST_STEPS and copied <= saved * _BYTES_FOR_A_STEP

    def _drop(self, reason: str) -> None:
        self._recording = None
        _recorded.pop(id(self), None)
        self._say(f"loses its recording, since {reason}")

    def _say(self, text: str) -> None:
        settings.debug("graph", f"# A {self._title} graph {text}")


@functools.cache
def _main_allocator() -> Callable[[int], Any]:
    """CuPy's allocator. From now on, recordings give way to any array that would not fit."""
    allocate: Callable[[int], Any] = cupy.cuda.get_allocator()

    def allocate_or_make_room(size: int) -> Any:
        try:
            return allocate(size)
        except cupy.cuda.memory.OutOfMemoryError:
            if not _recorded:
                raise
        drop_recordings("memory ran out")
        return allocate(size)

    cupy.cuda.set_allocator(allocate_or_make_room)
    return allocate


def drop_recordings(reason: str) -> None:
    """A replay that is under way keeps its own until it ends."""
    for reference in list(_recorded.values()):
        if (replayer := reference()) is not None:
            replayer._drop(reason)
