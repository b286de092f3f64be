"""Compiled code as a list of CUDA graphs, with what must happen on the host between them.

Recording is a dry run: no launch takes place and no step on the host is called. So it has no
effect, and can be given up at any point.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple
from weakref import ref

import cupy

from oarlock.backends.cuda import bundles
from oarlock.backends.cuda.graphs.arena import Arena, lent, without_lease
from oarlock.backends.cuda.graphs.rehearsal import (
    Code,
    Outputs,
    Rehearsal,
    Step,
    layout_of,
    on_gpu,
)
from oarlock.backends.cuda.loops.layouts import Layout, dense, row_major
from oarlock.backends.cuda.runtime import replay, session
from oarlock.foundation.dtypes import Array

# A graph ends once it has made this much of the outputs, so that gradients can be reduced across
# ranks while the later ones are computed.
_DELIVERY_BYTES = 2**25


class Refused(Exception):
    """A recording failed, in the kernel of `op` if that is not None."""

    def __init__(self, op: str | None, error: Exception) -> None:
        super().__init__(f"{op or 'the recording'} raised {type(error).__name__}: {error}")
        self.op = op


class _HostStep(NamedTuple):
    kernel: Callable[..., Any]
    arguments: list[Any]
    reads_arrays: bool
    # Where the graphs after it expect its results.
    targets: list[Array | None]


class _Delivery(NamedTuple):
    positions: list[int]
    sources: list[Array]
    allocators: list[Callable[[], Array]]


class _Token:
    """Lives for as long as anything holds an output that a replay has lent."""


class Recording:
    """Its outputs are copies, but for those at `lends`, which a later replay would overwrite."""

    def __init__(self, rehearsal: Rehearsal, arena: Arena) -> None:
        self.rehearsal, self.arena = rehearsal, arena
        self.buffers: dict[int, Array] = {}
        self.actions: list[Any] = []
        self.lends: dict[int, Array] = {}
        self.kept: list[Any] = []
        self._token: Callable[[], _Token | None] = lambda: None

    @property
    def is_lent(self) -> bool:
        return self._token() is not None

    def replay(self, inputs: Sequence[Array]) -> Outputs:
        """The caller has checked the inputs' places, and that nothing is lent."""
        # Copies into the recording's memory wait until something reads them, to share a launch.
        targets, sources = list(self.buffers.values()), [inputs[at] for at in self.buffers]
        for action in self.actions:
            if type(action) is not _HostStep or action.reads_arrays:
                bundles.copy_each(targets, sources)
                targets, sources = [], []
            if type(action) is _HostStep:
                results = action.kernel(*action.arguments)
                results = results if isinstance(results, tuple | list) else [results]
                targets += [x for x in action.targets if x is not None]
                sources += [on_gpu(x) for x in results if x is not None]
            elif type(action) is _Delivery:
                copies = [allocate() for allocate in action.allocators]
                bundles.copy_each(copies, action.sources)
                yield from zip(action.positions, copies, strict=True)
            else:
                action.launch(session.stream())
        bundles.copy_each(targets, sources)
        token = _Token()
        self._token = ref(token)
        yield from [(position, lent(x, token)) for position, x in self.lends.items()]


def record(
    code: Code, rehearsal: Rehearsal, inputs: Sequence[Array], lends: Collection[int], arena: Arena
) -> Recording:
    """Raises `Refused`."""
    recorder = _Recorder(Recording(rehearsal, arena))
    try:
        with recorder.diverting():
            recorder.run(code, inputs, lends)
    except Exception as error:
        is_full = isinstance(error, MemoryError)
        raise Refused(None if is_full else recorder.latest_op, error) from None
    return recorder.recording


class _Recorder:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.latest_op: str | None = None
        self._stream: Any = None
        self._is_capturing = False
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def diverting(self) -> Iterator[None]:
        """Only this thread's work goes to the recorded stream. Other threads carry on."""
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self.recording.kept.append(self._stream)
        # A finalizer that used the GPU would be recorded.
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            replay.thread.stream, replay.thread.kept = self._stream, self.recording.kept
            with self._stream, cupy.cuda.using_allocator(self.recording.arena.malloc):
                yield
        finally:
            replay.thread.stream = replay.thread.kept = None
            if was_collecting:
                gc.enable()
            if self._is_capturing:
                # The stream stops capturing even if this raises for a spoiled capture.
                with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
                    self._stream.end_capture()

    def run(self, code: Code, inputs: Sequence[Array], lends: Collection[int]) -> None:
        recording = self.recording
        recording.buffers = {at: self._unused(x) for at, x in recording.rehearsal.staged.items()}
        due: dict[int, Array] = {}
        arrays = [recording.buffers.get(position, x) for position, x in enumerate(inputs)]
        for position, array in code(arrays, self._call):
            (recording.lends if position in lends else due)[position] = array
            if sum(x.nbytes for x in due.values()) >= _DELIVERY_BYTES:
                self._deliver(due)
        self._deliver(due)

    def _call(self, step: Step, *arguments: Any) -> Any:
        self.latest_op = step.op
        known = self.recording.rehearsal.host_results.get(next(self._numbers))
        if known is None:
            if not self._is_capturing:
                self._stream.begin_capture(cupy.cuda.runtime.streamCaptureModeRelaxed)
                self._is_capturing = True
            return step.kernel(*arguments)
        layouts, is_tuple = known
        # A draw that reads no array moves to before the open graph, which then need not end.
        if reads_arrays := any(map(_has_arrays, arguments)):
            self._end_graph()
        allocate = _allocated if reads_arrays else self._unused
        results = [None if layout is None else allocate(layout) for layout in layouts]
        self.recording.actions.append(
            _HostStep(step.kernel, _unleased(list(arguments)), reads_arrays, _unleased(results))
        )
        return results if is_tuple else results[0]

    def _unused(self, layout: Layout) -> Array:
        with cupy.cuda.using_allocator(self.recording.arena.malloc_unused):
            return _allocated(layout)

    def _end_graph(self) -> None:
        if self._is_capturing:
            self._is_capturing = False
            self.recording.actions.append(self._stream.end_capture())

    def _deliver(self, due: dict[int, Array]) -> None:
        self._end_graph()
        if due:
            layouts = (
                layout_of(x) if bundles.is_packed(x) else _row_major(x) for x in due.values()
            )
            allocators = [layout.allocator() for layout in layouts]
            self.recording.actions.append(_Delivery([*due], _unleased([*due.values()]), allocators))
            due.clear()


def _allocated(layout: Layout) -> Array:
    return layout.allocator()()


def _row_major(x: Array) -> Layout:
    return dense(x.dtype, x.shape, row_major(x.ndim))


def _has_arrays(argument: Any) -> bool:
    if type(argument) is list:
        return any(map(_has_arrays, argument))
    return type(argument) is cupy.ndarray


def _unleased(argument: Any) -> Any:
    if type(argument) is list:
        return list(map(_unleased, argument))
    return without_lease(argument) if type(argument) is cupy.ndarray else argument
