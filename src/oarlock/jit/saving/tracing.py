"""Tracing one method for a saved program, with the flat inputs and results of Paddle's."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.interpreter import bind_inputs
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dims import Dim, Symbolic
from oarlock.foundation.dtypes import FLOAT64, INT64, numpy_dtype
from oarlock.jit.errors import ConversionError
from oarlock.jit.exporting import Exported, export
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.templates import Slot, children, map_leaves


class Call(NamedTuple):
    """A method, and arguments with InputSpecs for tensors."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The specs describe example tensors, so nobody has said that the batch size is fixed.
    is_example: bool


class LiveTrace(NamedTuple):
    """A `Trace` that still has its weights as tensors."""

    graph: Graph
    weights: list[Tensor]
    updated: tuple[int, ...]


def trace_call(call: Call) -> LiveTrace:
    exported = _export_for_any_batch(call) if call.is_example else None
    return _flattened(exported or export(call.function, call.args, call.kwargs))


def input_names(call: Call) -> list[str]:
    """Each tensor's name in its InputSpec, or else that of the parameter that it is passed as."""
    parameters: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(call.function, "forward", call.function))
        by_position = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [x.name for x in signature.parameters.values() if x.kind <= by_position]
    parameters += [f"x{at}" for at in range(len(parameters), len(call.args))]
    names = []
    for parameter, argument in [
        *zip(parameters, call.args, strict=False),
        *sorted(call.kwargs.items()),
    ]:
        specs = [leaf for leaf in leaves_in_order(argument) if isinstance(leaf, InputSpec)]
        for at, spec in enumerate(specs):
            default = parameter if spec is argument else f"{parameter}_{at}"
            names.append(default if call.is_example else spec.name or default)
    return names


def _export_for_any_batch(call: Call) -> Exported | None:
    """None if the function depends on the examples' first sizes."""

    def opened(leaf: Any) -> Any:
        has_batch = isinstance(leaf, InputSpec) and leaf.shape
        return InputSpec([None, *leaf.shape[1:]], leaf.dtype) if has_batch else leaf

    specs: list[Any] = []
    map_leaves(specs.append, (call.args, call.kwargs))
    examples = [
        wrap(Value(0, spec.shape, numpy_dtype(spec.dtype)))
        for spec in specs
        if isinstance(spec, InputSpec)
    ]
    with contextlib.suppress(ConversionError, ValueError):
        exported = export(call.function, *map_leaves(opened, (call.args, call.kwargs)))
        bind_inputs(exported.graph, [*examples, *exported.captured], {})
        if not any(isinstance(leaf, Symbolic) for leaf in leaves_in_order(exported.results)):
            return exported
    return None


def _flattened(exported: Exported) -> LiveTrace:
    graph = exported.graph
    arguments = [
        leaf.index for leaf in leaves_in_order(exported.arguments) if isinstance(leaf, Slot)
    ]
    order = [*arguments, *range(len(arguments), len(graph.inputs))]
    instructions, outputs = list(graph.instructions), []
    for leaf in leaves_in_order(exported.results):
        if isinstance(leaf, Slot):
            outputs.append(graph.outputs[leaf.index])
        elif isinstance(leaf, Symbolic):
            size = Value(-1, (), INT64 if isinstance(leaf, Dim) else FLOAT64)
            instructions.append(Instruction(OPS["full"], [(), leaf, size.dtype], (size,)))
            outputs.append(size)
    outputs += [graph.outputs[output] for _, output in exported.updates]
    inputs = [graph.inputs[position] for position in order]
    flat = dataclasses.replace(graph, inputs=inputs, instructions=instructions, outputs=outputs)
    updated = tuple(order.index(position) for position, _ in exported.updates)
    return LiveTrace(flat, exported.captured, updated)


def leaves_in_order(value: Any) -> Iterator[Any]:
    """In Paddle's order, which takes a dict's entries by sorted key."""
    items = children(value)
    if items is None:
        yield value
        return
    keys = list(items)
    if isinstance(value, dict):
        with contextlib.suppress(TypeError):
            keys = sorted(keys)
    for key in keys:
        yield from leaves_in_order(items[key])
