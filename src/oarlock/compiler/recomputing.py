"""Making a unit's result again in the backward pass, from what the unit itself has saved.

The next convolution needs that result for its weights' gradient. One more sweep costs little
beside the convolutions, and a residual network then holds a third less between its two passes.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from oarlock.compiler.rewriting import result_of, steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import FLOAT32
from oarlock.ops.normalization import normalize_and_rectify

# Elements below which the memory is not worth a launch.
_LEAST_RECOMPUTED = 2**18


def recomputations(graph: Graph, saved: Collection[Value]) -> dict[Value, Instruction]:
    """For each saved value that need not be kept, the step that makes it from other saved ones."""
    op, outputs, steps = OPS[normalize_and_rectify.__name__], set(graph.outputs), {}
    for unit in steps_of(graph):
        if unit.op.name != "resnet_unit":
            continue
        named = dict(zip(unit.op.parameters, unit.arguments, strict=True))
        out, (conv, mean, variance) = result_of(unit), unit.results[2:5]
        is_large = out.dtype == FLOAT32 and math.prod(out.shape) >= _LEAST_RECOMPUTED
        # A unit with a shortcut ends a chain of results that are made from one another.
        if not is_large or not named["relu"] or named["filter_z"] is not None or out in outputs:
            continue
        axis = 3 if named["channels_last"] else 1
        if out in saved and conv in saved and math.prod(out.shape) > out.shape[axis]:
            vectors = named["scale_x"], named["bias_x"], mean, variance
            arguments = [conv, *vectors, named["z"], axis, named["epsilon"]]
            steps[out] = Instruction(op, arguments, (out,))
    return steps


def delay_recomputation(graph: Graph) -> Graph:
    """Move those steps from the start of a backward graph to where their results are needed."""
    waiting: dict[Value, tuple[int, Instruction]] = {}
    order: list[Instruction] = []

    def release(values: Collection[Value]) -> None:
        due, needed = [], list(values)
        while needed:
            if (entry := waiting.pop(needed.pop(), None)) is not None:
                due.append(entry)
                needed += entry[1].operands
        order.extend(step for _, step in sorted(due, key=lambda entry: entry[0]))

    for position, step in enumerate(steps_of(graph)):
        if step.op.name == normalize_and_rectify.__name__:
            waiting[result_of(step)] = position, step
        else:
            release(step.operands)
            order.append(step)
    release(graph.outputs)
    return Graph(graph.inputs, graph.constants, [*order], graph.outputs)
