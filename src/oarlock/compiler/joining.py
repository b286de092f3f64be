"""Joining consecutive scripted kernels, so that a stretch of a network is one native call."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu.runtime.scripts import is_scripted, scripted
from oarlock.compiler.executor import build_executable
from oarlock.compiler.rewriting import steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op, TensorType
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array

# It bounds the time to lay out a script's memory, and for which an interrupt has to wait.
_LONGEST_STRETCH = 64


def scripted_layers(inputs: Sequence[Tensor]) -> None:
    """Several ops, whose intermediate results share one buffer."""


def join_scripts(graph: Graph) -> Graph:
    """For inference only: a stretch frees none of its inputs until it ends."""
    uses = Counter(value for step in graph.instructions for value in step.operands)
    uses.update(graph.outputs)
    joined = Graph(graph.inputs, graph.constants, [], graph.outputs)
    for joins, group in itertools.groupby(steps_of(graph), lambda x: is_scripted(x.op.kernel)):
        while stretch := list(itertools.islice(group, _LONGEST_STRETCH)):
            joined.instructions += [_as_one(stretch, uses)] if joins and stretch[1:] else stretch
    return joined


def _as_one(steps: list[Instruction], uses: Counter[Value]) -> Instruction:
    inner_uses = Counter(value for step in steps for value in step.operands)
    made = [value for step in steps for value in step.results if value is not None]
    inputs = [value for value in inner_uses if value not in set(made)]
    outputs = [value for value in made if uses[value] > inner_uses[value]]
    run = build_executable(Graph(inputs, {}, [*steps], outputs))
    script = scripted(lambda *arrays: tuple(run(*arrays)))

    def kernel(arrays: list[Array]) -> Any:
        results = script(*arrays)
        return results if len(outputs) > 1 else results[0]

    types = tuple(TensorType(value.shape, value.dtype) for value in outputs)
    names = tuple(f"out_{position}" for position in range(len(outputs)))
    op = Op(scripted_layers, lambda inputs: types, kernel, is_composite=False, outputs=names)
    return Instruction(op, [inputs], tuple(outputs))
