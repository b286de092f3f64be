"""Joining consecutive scripted kernels, so that a stretch of a network is one native call."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.backends.cpu.runtime.scripts import is_scripted, scripted
from oarlock.compiler.executor import build_executable
from oarlock.compiler.rewriting import steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op, TensorType
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array

# It bounds the time to lay out a script's memory.
_MOST_STEPS = 64
# A stretch holds all its inputs and outputs while it runs, so it ends on reaching this many bytes
# of results. Kernels of that size hide the Python between them.
_MOST_BYTES = 2**24
_MOST_POSTPONED = 2**14


def scripted_layers(inputs: Sequence[Tensor]) -> None:
    """Several ops, whose intermediate results share one buffer."""


def join_scripts(graph: Graph) -> Graph:
    uses = Counter(value for step in graph.instructions for value in step.operands)
    uses.update(graph.outputs)
    steps = [_as_one(each, uses) if each[1:] else each[0] for each in _stretches(steps_of(graph))]
    return Graph(graph.inputs, graph.constants, [*steps], graph.outputs)


def _stretches(steps: list[Instruction]) -> Iterator[list[Instruction]]:
    stretch: list[Instruction] = []
    # Small steps, such as the cast of a norm's gradient, go after the stretch rather than end it.
    waiting: list[Instruction] = []
    size, postponed = 0, set[Value | None]()
    for step in steps:
        joins = is_scripted(step.op.kernel)
        if stretch and not joins and not step.has_effects and _bytes_of(step) <= _MOST_POSTPONED:
            waiting.append(step)
            postponed.update(step.results)
            continue
        is_full = len(stretch) == _MOST_STEPS or size >= _MOST_BYTES
        if stretch and (is_full or not joins or not postponed.isdisjoint(step.operands)):
            yield from (stretch, *([each] for each in waiting))
            stretch, waiting, size, postponed = [], [], 0, set()
        if joins:
            stretch.append(step)
            size += _bytes_of(step)
        else:
            yield [step]
    if stretch:
        yield from (stretch, *([each] for each in waiting))


def _bytes_of(step: Instruction) -> int:
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in step.results if x)


def _as_one(steps: list[Instruction], uses: Counter[Value]) -> Instruction:
    inner_uses = Counter(value for step in steps for value in step.operands)
    made = dict.fromkeys(value for step in steps for value in step.results if value is not None)
    inputs = [value for value in inner_uses if value not in made]
    outputs = [value for value in made if uses[value] > inner_uses[value]]
    run = build_executable(Graph(inputs, {}, [*steps], outputs))

    @scripted
    def script(*arrays: Array) -> tuple[Array, ...]:
        return tuple(run(*arrays))

    def kernel(arrays: list[Array]) -> Any:
        results = script(*arrays)
        return results if len(outputs) > 1 else results[0]

    types = tuple(TensorType(value.shape, value.dtype) for value in outputs)
    names = tuple(f"out_{position}" for position in range(len(outputs)))
    op = Op(
        scripted_layers,
        lambda inputs: types,
        kernel,
        is_composite=False,
        outputs=names,
        runs_others=True,
    )
    return Instruction(op, [inputs], tuple(outputs))
