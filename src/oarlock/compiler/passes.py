"""The passes that know no op by name. Each takes linear time and leaves its argument alone."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.compiler.rewriting import Rewriter, steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.foundation.dtypes import Array

# Elements. A larger constant would hold memory for as long as the program lives.
_LARGEST_FOLDED = 2**12


def remove_dead_code(graph: Graph, also_needed: Iterable[Value] = ()) -> Graph:
    """Drop what no output or effect needs. An unused random draw stays: it moves the stream."""
    live = {*graph.outputs, *also_needed}
    kept = []
    for step in reversed(graph.instructions):
        if step.has_effects or not live.isdisjoint(step.results):
            kept.append(step)
            live.update(step.operands)
    constants = {value: array for value, array in graph.constants.items() if value in live}
    return Graph(graph.inputs, constants, kept[::-1], graph.outputs, graph.guards)


def merge_repeats(graph: Graph) -> Graph:
    """Compute each common subexpression once."""
    rewriter = Rewriter(graph)
    constants: dict[Hashable, Value] = {}
    for value, array in graph.constants.items():
        if array.size <= _LARGEST_FOLDED:
            content = array.dtype, array.shape, array.tobytes()
            rewriter.replacements[value] = constants.setdefault(content, value)
    known: dict[Hashable, Instruction] = {}
    for step in map(rewriter.updated, steps_of(graph)):
        call = step.op, _identity(step.arguments)
        first = step if step.has_effects else known.setdefault(call, step)
        if first is step:
            rewriter.append(step)
            continue
        for repeat, value in zip(
            filter(None, step.results), filter(None, first.results), strict=True
        ):
            rewriter.replacements[repeat] = value
    return rewriter.finish()


def _identity(argument: Any) -> Hashable:
    """Equal only for interchangeable arguments, which 0.0 and -0.0, or 1 and True, are not."""
    if isinstance(argument, tuple | list):
        return tuple(map(_identity, argument))
    if isinstance(argument, int | float | complex | str):
        return type(argument).__name__, repr(argument)
    return id(argument)


def fold_constants(graph: Graph) -> Graph:
    """Run now what depends on no input, if the result is small."""
    constants = dict(graph.constants)
    folded = Graph(graph.inputs, constants, [], graph.outputs)
    for step in steps_of(graph):
        results = [value for value in step.results if value is not None]
        if (
            not step.has_effects
            and all(operand in constants for operand in step.operands)
            and all(math.prod(value.shape) <= _LARGEST_FOLDED for value in results)
            and (arrays := _evaluate(step, constants)) is not None
        ):
            constants.update(zip(results, arrays, strict=True))
        else:
            folded.instructions.append(step)
    return folded


def _evaluate(step: Instruction, constants: dict[Value, Array]) -> list[Array] | None:
    op = step.op
    # Row-major copies can be overwritten, and can express any view.
    arguments = op.map_inputs(lambda value: constants[value].copy(), step.arguments)
    try:
        with devices.using(devices.Device.CPU):
            results = op.as_tuple(op.kernel(*arguments))
    except Exception:  # It will raise again when the program runs, after the effects before it.
        return None
    return [np.array(result, order="C") for result in results if result is not None]
