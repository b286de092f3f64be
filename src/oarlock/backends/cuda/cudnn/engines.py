"""Chooses among the engines that cuDNN's heuristics offer for a graph."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cupy

from oarlock.backends.cuda.cudnn import library
from oarlock.backends.cuda.cudnn.operands import Operand
from oarlock.backends.cuda.dense import address
from oarlock.backends.cuda.runtime import memory, session
from oarlock.foundation import dtypes
from oarlock.foundation.settings import GPU_FLAGS

TIMED_ENGINES = 10
# A graph on fewer bytes takes about as long as its launch, whichever engine runs it.
LEAST_TIMED_BYTES = 2**18
# A program whose shapes keep changing would spend its time on timing.
MOST_TIMED_GRAPHS = 1024

_REPEATS = 3
# Timings are noisy, so the heuristics' order stands unless an engine beats it by this factor.
_MARGIN = 0.98

_timed_graphs = itertools.count()


class NoEngine(Exception):
    pass


class Policy(NamedTuple):
    is_deterministic: bool
    is_exhaustive: bool
    allows_tf32: bool
    workspace_limit: int


class _Candidate(NamedTuple):
    position: int
    workspace_bytes: int


def policy() -> Policy:
    return Policy(
        bool(GPU_FLAGS["FLAGS_cudnn_deterministic"]),
        bool(GPU_FLAGS["FLAGS_cudnn_exhaustive_search"]),
        bool(GPU_FLAGS["FLAGS_cudnn_allow_tf32"]),
        GPU_FLAGS["FLAGS_conv_workspace_size_limit"] * 2**20,
    )


def choose(graph: Any, operands: Sequence[Operand], pack: dict[int, int]) -> int:
    """Build and select one of the graph's plans, and return its index. May run it on `pack`."""
    cudnn = library.front_end()
    try:
        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        graph.deselect_numeric_notes(_barred_notes(operands))
    except _refusals() as error:
        raise NoEngine(error) from None
    candidates = _candidates(graph, _how_many_to_time(operands))
    best = _fastest(graph, candidates, pack) if len(candidates) > 1 else candidates[0]
    graph.build_plan_at_index(best.position)
    return best.position


def _refusals() -> tuple[type[Exception], ...]:
    """Some refusals come as a plain RuntimeError, or as the lack of an optional package."""
    return library.front_end().cudnnGraphNotSupportedError, RuntimeError, ImportError


def _barred_notes(operands: Sequence[Operand]) -> list[Any]:
    note = library.front_end().numerical_note
    barred = [note.DOWN_CONVERT_INPUTS, note.REDUCED_PRECISION_REDUCTION]
    if policy().is_deterministic:
        barred.append(note.NONDETERMINISTIC)
    if operands[0].array.dtype == dtypes.FLOAT32 and not policy().allows_tf32:
        barred.append(note.TENSOR_CORE)
    return barred


def _how_many_to_time(operands: Sequence[Operand]) -> float:
    if policy().is_deterministic:
        return 1
    if policy().is_exhaustive:
        return math.inf
    is_large = sum(each.array.nbytes for each in operands) >= LEAST_TIMED_BYTES
    return TIMED_ENGINES if is_large and next(_timed_graphs) < MOST_TIMED_GRAPHS else 1


def _candidates(graph: Any, most: float) -> list[_Candidate]:
    """The first plans that build within the workspace limit, or else the one nearest to it."""
    within: list[_Candidate] = []
    beyond: list[_Candidate] = []
    reason = "it offers no plan"
    for position in _library_plans(graph):
        try:
            # Compiling takes seconds, so only the first choice is compiled.
            if (within or beyond) and _is_too_costly(graph, position):
                continue
            graph.build_plan_at_index(position)
        except _refusals() as error:
            reason = str(error)
            continue
        size = graph.get_workspace_size_plan_at_index(position)
        (within if size <= policy().workspace_limit else beyond).append(_Candidate(position, size))
        if len(within) >= most:
            break
    if not within and not beyond:
        raise NoEngine(reason)
    return within or [min(beyond, key=lambda each: each.workspace_bytes)]


def _library_plans(graph: Any) -> Iterator[int]:
    """Each plan once. The front end's own engines are left out: they need a compiler stack."""
    seen = set()
    for position in range(graph.get_execution_plan_count()):
        name = graph.get_plan_name_at_index(position)
        if name.startswith("eng") and name not in seen:
            seen.add(name)
            yield position


def _is_too_costly(graph: Any, position: int) -> bool:
    if policy().is_exhaustive:
        return False
    notes = graph.get_behavior_notes_for_plan_at_index(position)
    return library.front_end().behavior_note.RUNTIME_COMPILATION in notes


def _fastest(graph: Any, candidates: list[_Candidate], pack: dict[int, int]) -> _Candidate:
    best, least = None, math.inf
    for candidate in candidates:
        try:
            milliseconds = _milliseconds(graph, candidate, pack)
        except (*_refusals(), cupy.cuda.memory.OutOfMemoryError):
            continue
        if milliseconds < least * _MARGIN:
            best, least = candidate, milliseconds
    # If none ran, the caller's own launch will say why.
    return best or candidates[0]


def _milliseconds(graph: Any, candidate: _Candidate, pack: dict[int, int]) -> float:
    graph.build_plan_at_index(candidate.position)
    workspace = memory.empty((max(candidate.workspace_bytes, 1),), dtypes.UINT8)
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    # The first run loads the kernel, and keeps the GPU busy while the next is queued.
    graph.execute(pack, address(workspace), handle=library.handle())
    start.record(session.stream())
    for _ in range(_REPEATS):
        graph.execute(pack, address(workspace), handle=library.handle())
    stop.record(session.stream())
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop))
