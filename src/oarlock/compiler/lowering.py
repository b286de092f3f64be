"""The last stages of compilation, for graphs that will not be differentiated."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.compiler.executor import Executable, build_executable, build_steps
from oarlock.compiler.marks import remove_copies
from oarlock.compiler.passes import fold_constants, merge_repeats, remove_dead_code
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
        return f"# {self.title}\n{self.unfused}\n# {self.title}, fused\n{self.fused}"


def simplify(graph: Graph) -> Graph:
    graph = remove_dead_code(remove_copies(graph))
    return remove_dead_code(merge_repeats(fold_constants(graph)))


def lower(
    title: str, graph: Graph, target: Target, read_only_outputs: int = 0, *, in_steps: bool = False
) -> CompiledGraph:
    """Fuse a simplified graph and generate its code: see `build_executable` and `build_steps`."""
    fused = apply_passes(target.fusing_passes, graph)
    final, device = apply_passes(target.launching_passes, fused), target.device
    if in_steps:
        run = build_steps(final, device)
    else:
        run = build_executable(final, read_only_outputs, device)
    compiled = CompiledGraph(title, graph, fused, run)
    settings.debug("graph", compiled)
    return compiled
