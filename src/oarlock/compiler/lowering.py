"""The last stages of compilation, for graphs that will not be differentiated."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.compiler.executor import Executable, build_executable, build_steps
from oarlock.compiler.fusion import fuse
from oarlock.compiler.joining import join_scripts
from oarlock.compiler.marks import remove_copies
from oarlock.compiler.passes import fold_constants, merge_repeats, remove_dead_code
from oarlock.compiler.products import finish_products, gather_bias_grads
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
    title: str, graph: Graph, read_only_outputs: int = 0, *, in_steps: bool = False
) -> CompiledGraph:
    """Fuse a simplified graph and generate its code: see `build_executable` and `build_steps`."""
    fused = fuse(gather_bias_grads(finish_products(graph)))
    joined = join_scripts(fused)
    run = build_steps(joined) if in_steps else build_executable(joined, read_only_outputs)
    compiled = CompiledGraph(title, graph, fused, run)
    settings.debug("graph", compiled)
    return compiled
