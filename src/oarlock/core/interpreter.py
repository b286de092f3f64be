"""Running a graph with eager ops, which is what defines its values and its gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.backends import devices
from oarlock.core.graph import Graph, Instruction, Region, RegionKind, Value, map_sizes
from oarlock.core.junction import Bundle, Junction
from oarlock.core.known_values import is_tracing
from oarlock.core.mode import Interceptor, current_mode
from oarlock.core.node import Edges, Gradients
from oarlock.core.registry import OPS
from oarlock.core.saved import save
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.views import logical_strides, with_edge
from oarlock.foundation.assumptions import assuming_valid
from oarlock.foundation.dims import Dim, Symbol
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid

Sizes: TypeAlias = dict[Symbol, int]
# Runs a graph on tensors, given the sizes that the graphs around it have bound.
Runner: TypeAlias = Callable[[Graph, Sequence[Tensor], Sizes], list[Tensor]]

_EAGER = Interceptor()


def interpret(
    graph: Graph, inputs: Sequence[Tensor], outer_sizes: Sizes | None = None
) -> list[Tensor]:
    """The graph's outputs. They may share memory with its inputs and with one another."""
    sizes = bind_inputs(graph, inputs, outer_sizes or {})
    tensors = dict(zip(graph.inputs, inputs, strict=True))
    tensors |= {value: constant_tensor(array) for value, array in graph.constants.items()}
    for instruction in graph.instructions:
        if isinstance(instruction, Region):
            operands = [tensors[value] for value in instruction.operands]
            results: Sequence[Any] = run_region(instruction, operands, sizes, interpret)
        else:
            results = run_instruction(instruction, tensors, sizes)
        for value, tensor in zip(instruction.results, results, strict=True):
            if value is not None:
                tensors[value] = tensor
                bind_sizes(value, tensor._data.shape, sizes)
    return [tensors[value] for value in graph.outputs]


def constant_tensor(array: Array) -> Tensor:
    """A copy of a graph's constant, on the current device. A trace would only bring it back."""
    if devices.current() is devices.Device.CPU or is_tracing():
        return wrap(array.copy())
    return wrap(devices.moved(array, devices.current()))


def bind_sizes(value: Value, shape: Sequence[int], sizes: Sizes) -> None:
    """Learn the symbols that stand alone in the value's shape."""
    for size, actual in zip(value.shape, shape, strict=False):
        if isinstance(size, Dim) and (symbol := size.as_symbol()) is not None:
            sizes.setdefault(symbol, actual)


def bind_inputs(graph: Graph, inputs: Sequence[Tensor], outer_sizes: Sizes) -> Sizes:
    """Check the inputs against the graph's types and guards, and return all the sizes known."""
    if len(inputs) != len(graph.inputs):
        raise invalid("graph", f"{len(graph.inputs)} inputs", len(inputs))
    sizes = dict(outer_sizes)
    for value, tensor in zip(graph.inputs, inputs, strict=True):
        data = tensor._data
        bind_sizes(value, data.shape, sizes)
        fits = data.ndim == value.ndim and data.dtype == value.dtype
        if not fits or data.shape != concrete(value.shape, sizes):
            raise invalid("graph", value.declaration(), f"{data.dtype}{list(data.shape)}")
    for guard in graph.guards:
        if not guard.holds(sizes):
            raise invalid("graph", str(guard), {str(s): size for s, size in sizes.items()})
    return sizes


def concrete(attribute: Any, sizes: Sizes) -> Any:
    return map_sizes(lambda size: size.evaluate(sizes), attribute)


def run_instruction(
    instruction: Instruction, tensors: dict[Value, Tensor], sizes: Sizes
) -> tuple[Any, ...]:
    op = instruction.op
    arguments = op.map_inputs(tensors.__getitem__, concrete(tuple(instruction.arguments), sizes))
    if op.view_strides is not None:
        # A value has no strides, so one that the trace could view may now need a copy.
        x, *attributes = arguments
        assuming_valid(op.infer, x._data, *attributes)
        if op.view_strides(x._data.shape, logical_strides(x), *attributes) is None:
            arguments[0] = OPS["contiguous"].forward(x)
    return op.as_tuple(op.forward(*arguments))


def run_region(
    region: Region, operands: Sequence[Tensor], sizes: Sizes, run: Runner
) -> list[Tensor]:
    """Control flow runs in Python, so the engine differentiates whichever path it takes."""
    count, control = len(region.results), current_mode().interceptor or _EAGER
    if region.kind is RegionKind.COND:
        paths = (functools.partial(run, graph, operands[1:], sizes) for graph in region.graphs)
        return list(control.branch(operands[0], *paths))
    if region.kind is RegionKind.WHILE:
        state = list(operands[:count])

        def step() -> Tensor:
            nonlocal state
            state = run(region.graphs[0], [*state, *operands[count:]], sizes)
            return state[0]

        control.loop(state[0], step)
        return state
    rest = count + len(region.graphs[0].outputs)
    mode, edges = current_mode(), [source._edge for source in operands[count:rest]]
    results = [with_edge(data, None) for data in operands[:count]]
    if mode.recording and any(edges):
        node = _CustomGradient(edges)
        saved = [save(tensor, mode) for tensor in (*results, *operands[rest:])]
        node.saved = region, saved, dict(sizes), run
        for position, result in enumerate(results):
            result._edge = node.port(position, result._data.shape, result._data.dtype)
        control.record_junction(node, dict(enumerate(results)))
    return results


class _CustomGradient(Junction):
    __slots__ = ()
    name = "PyLayer"

    def backward(self, grad: Bundle, edges: Edges) -> Gradients:
        region, saved, sizes, run = self.saved
        tensors = [each.restore(self.name) for each in saved]
        grads = []
        for position, result in enumerate(tensors[: len(region.results)]):
            shape, dtype = result._data.shape, result._data.dtype
            result._edge = self.port(position, shape, dtype)
            grads.append(
                grad[position] if position in grad else OPS["full"].forward(shape, 0, dtype)
            )
        gradients: Gradients = run(region.graphs[0], [*grads, *tensors], sizes)
        return gradients
