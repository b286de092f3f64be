"""Recording op calls as a graph.

Traced tensors record grad nodes like any others, and gradient rules are ops, so running the
engine inside a trace yields the backward graph.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.core.graph import Graph, Instruction, SymbolicShape, Value
from oarlock.core.known_values import KnownValues
from oarlock.core.mode import Interceptor, Mode, intercepting
from oarlock.core.op import Op, TensorType
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation import settings
from oarlock.foundation.assumptions import assuming_valid
from oarlock.foundation.dims import Dim, Symbol


def trace(
    function: Callable[..., Sequence[Tensor]],
    examples: Sequence[Tensor],
    dynamic_axes: Collection[tuple[int, int]] = (),
) -> Graph:
    """The graph of `function` on tensors like `examples`.

    Each (input, axis) in `dynamic_axes` gets a symbolic size. Other tensors become constants.
    """
    tracer = Tracer()
    inputs = []
    for position, example in enumerate(examples):
        shape = tuple(
            tracer.new_size(size) if (position, axis) in dynamic_axes else size
            for axis, size in enumerate(example._data.shape)
        )
        value = tracer.new_value(TensorType(shape, example._data.dtype))
        tracer.graph.inputs.append(value)
        inputs.append(wrap(value))
        inputs[-1].stop_gradient = example.stop_gradient
    with intercepting(tracer):
        tracer.graph.outputs = [tracer.value_of(output) for output in function(*inputs)]
    settings.debug("graph", tracer.graph)
    return tracer.graph


class Tracer(Interceptor):
    def __init__(self) -> None:
        self.graph = Graph()
        self.known_values: KnownValues = KnownValues()
        self._value_numbers = itertools.count()
        self._symbol_numbers = itertools.count()

    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        values = op.map_inputs(self.value_of, arguments)
        types = op.as_tuple(assuming_valid(op.infer, *values))
        results = tuple(
            None if inferred is None else self.new_value(inferred) for inferred in types
        )
        self.graph.instructions.append(Instruction(op, values, results))
        self.known_values.note(op, arguments, results)
        return op.finish(mode, results[0] if len(results) == 1 else results, *arguments)

    def new_size(self, example: int | None) -> Dim:
        return Dim.of(Symbol(f"s{next(self._symbol_numbers)}", example, self.graph.guards))

    def new_value(self, inferred: TensorType) -> Value:
        sizes = (self.new_size(None) if size is None else size for size in inferred.shape)
        return Value(next(self._value_numbers), SymbolicShape(sizes), inferred.dtype)

    def value_of(self, tensor: Tensor) -> Value:
        data = tensor._data
        if isinstance(data, Value):
            return data
        value = self.new_value(TensorType(data.shape, data.dtype))
        self.graph.constants[value] = devices.on_host(data).copy()
        return value
