"""Building one straight-line graph from another, which is what every pass does."""

from __future__ import annotations

import itertools
from typing import Any, cast

from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op
from oarlock.core.registry import OPS
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType


def steps_of(graph: Graph) -> list[Instruction]:
    """The instructions of a graph that has no regions."""
    return cast(list[Instruction], graph.instructions)


def viewed_roots(graph: Graph) -> dict[Value, Value]:
    """For each view, the value whose memory it looks at."""
    roots: dict[Value, Value] = {}
    for step in steps_of(graph):
        if step.op.view_strides is not None:
            (base,) = step.operands
            roots[result_of(step)] = roots.get(base, base)
    return roots


def result_of(step: Instruction) -> Value:
    """The first result, which every op has."""
    result = step.results[0]
    assert result is not None
    return result


class Rewriter:
    """Collects the new graph. It shares with the old one the values that it keeps."""

    def __init__(self, source: Graph) -> None:
        self.source = source
        self.graph = Graph(list(source.inputs), dict(source.constants))
        self.replacements: dict[Value, Value] = {}
        results = (value for step in source.instructions for value in step.results if value)
        values = itertools.chain(source.inputs, source.constants, results)
        self._numbers = itertools.count(max((value.number for value in values), default=-1) + 1)

    def current(self, value: Value) -> Value:
        return self.replacements.get(value, value)

    def updated(self, step: Instruction) -> Instruction:
        """An instruction of the old graph, on the values that replace its operands."""
        return Instruction(step.op, step.op.map_inputs(self.current, step.arguments), step.results)

    def append(self, step: Instruction) -> None:
        self.graph.instructions.append(step)

    def new_value(self, shape: Shape, dtype: NumpyDType) -> Value:
        return Value(next(self._numbers), shape, dtype)

    def constant(self, array: Array) -> Value:
        value = self.new_value(array.shape, array.dtype)
        self.graph.constants[value] = array
        return value

    def call(self, op: Op, *arguments: Any) -> Instruction:
        """Append a call of `op`, with new results of the types that it infers."""
        types = op.as_tuple(op.infer(*arguments))
        results = tuple(None if each is None else self.new_value(*each) for each in types)
        self.append(step := Instruction(op, list(arguments), results))
        return step

    def emit(self, name: str, *arguments: Any) -> Value:
        """`call` for a registered op with one result."""
        return result_of(self.call(OPS[name], *arguments))

    def finish(self) -> Graph:
        self.graph.outputs = [self.current(value) for value in self.source.outputs]
        return self.graph
