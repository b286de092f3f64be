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
_VECTORS = ("scale", "bias", "used_mean", "used_variance")


def recomputations(graph: Graph, saved: Collection[Value]) -> dict[Value, Instruction]:
    """For each saved value that need not be kept, the step that makes it from other saved ones."""
    op, outputs, steps = OPS[normalize_and_rectify.__name__], set(graph.outputs), {}
    for unit in steps_of(graph):
        if unit.op.name != "resnet_unit":
            continue
        named = dict(zip(unit.op.parameters, unit.arguments, strict=True))
        named.update(zip(unit.op.outputs, unit.results, strict=True))
        out, axis = result_of(unit), 3 if named["channels_last"] else 1
        size = math.prod(out.shape)
        if out.dtype != FLOAT32 or size < _LEAST_RECOMPUTED or size == out.shape[axis]:
            continue
        if named["relu"] and out in saved and named["conv_x"] in saved and out not in outputs:
            x, z = ([named[f"{name}_{side}"] for name in _VECTORS] for side in "xz")
            residual = [named["conv_z"], z] if named["conv_z"] else [named["z"], []]
            arguments = [named["conv_x"], x, *residual, axis, named["epsilon"]]
            if None not in z or not named["conv_z"]:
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
