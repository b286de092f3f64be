"""The last stages of compilation, for graphs that will not be differentiated."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.compiler.executor import Executable, build_executable, build_steps
from oarlock.compiler.marks import remove_copies
from oarlock.compiler.passes import fold_constants, merge_repeats, remove_dead_code
from oarlock.compiler.replaying import replaying_function, replaying_steps
from oarlock.compiler.targets import Target, apply_passes
from oarlock.core.graph import Graph
from oarlock.foundation import settings


class CompiledGraph(NamedTuple):
    """One forward or backward graph, before and after fusion, and the function that runs it."""

    title: str
    unfused: Graph
    fused: Graph
    run: Executable

    def __str__(self) -> str:
        return _text(self.title, self.unfused, self.fused)


def simplify(graph: Graph) -> Graph:
    graph = remove_dead_code(remove_copies(graph))
    return remove_dead_code(merge_repeats(fold_constants(graph)))


def lower_forward(graph: Graph, target: Target, read_only_outputs: int = 0) -> CompiledGraph:
    """Fuse a simplified graph and generate its code: see `build_executable`."""
    fused, final = _fused("forward", graph, target)
    run = build_executable(final, read_only_outputs, target.device)
    if target.replays:
        count = len(graph.outputs)
        run = replaying_function("forward", run, range(count - read_only_outputs, count))
    return CompiledGraph("forward", graph, fused, run)


def lower_backward(graph: Graph, target: Target, reads_forward: bool) -> CompiledGraph:
    """The same with `build_steps`. `reads_forward`: some inputs are read-only outputs."""
    fused, final = _fused("backward", graph, target)
    run = build_steps(final, target.device)
    if target.replays:
        run = replaying_steps("backward", run, borrows=reads_forward)
    return CompiledGraph("backward", graph, fused, run)


def _fused(title: str, graph: Graph, target: Target) -> tuple[Graph, Graph]:
    """The graph to show, and the one to run."""
    fused = apply_passes(target.fusing_passes, graph)
    if settings.is_debugging("graph"):
        settings.debug("graph", _text(title, graph, fused))
    return fused, apply_passes(target.launching_passes, fused)


def _text(title: str, unfused: Graph, fused: Graph) -> str:
    return f"# {title}\n{unfused}\n# {title}, fused\n{fused}"
