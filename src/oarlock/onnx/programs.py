"""From a layer to an ONNX model in memory: its trace, its names, and the opset that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.core.graph import Graph
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, unsupported
from oarlock.jit.saving.gathering import gather_forward
from oarlock.jit.saving.tracing import input_names
from oarlock.onnx import mappings as mappings  # Importing registers them.
from oarlock.onnx.nodes import Block, Declared, Model, Port
from oarlock.onnx.translator import Translator
from oarlock.onnx.wires import Wire

_OP = "onnx.export"


class Program(NamedTuple):
    """A graph that takes the named inputs and then the weights."""

    graph: Graph
    input_names: list[str]
    weights: list[tuple[str, Array]]
    result_count: int


def capture(target: Any, input_spec: Sequence[Any] | None) -> Program:
    """The trace of a layer in eval mode, or of a function, if a file can stand for it."""
    trace, arrays, call = gather_forward(_OP, target, input_spec)
    names = input_names(call) if call else [f"x{at}" for at in range(trace.argument_count)]
    if len(set(names)) < len(names):
        raise invalid(_OP, "inputs with different names", names)
    keys = [trace.weights[at - len(names)] for at in trace.updated if at >= len(names)]
    if keys:
        raise unsupported(_OP, f"a model whose calls change its own state ({', '.join(keys)})")
    if not trace.result_count:
        raise invalid(_OP, "a function that returns a tensor", "none among its results")
    weights = list(zip(trace.weights, arrays, strict=True))
    program = Program(trace.graph, names, weights, trace.result_count)
    _refuse_guards(program)
    return program


def translate(program: Program, opset: int) -> Model:
    """The model in the first opset, from `opset` on, that can express it."""
    too_new: dict[str, None] = {}
    while True:
        nodes = list((block := _block(program, opset)).walk())
        gaps = {(node.source, node.attributes["reason"]) for node in nodes if node.kind is None}
        if gaps:
            listed = (f"{name} ({reason})" if reason else name for name, reason in sorted(gaps))
            raise NotImplementedError(f"{_OP}: cannot export these ops: {', '.join(listed)}")
        newer = [node for node in nodes if node.opset > opset]
        if not newer:
            return Model(block, opset, sorted(too_new))
        too_new |= dict.fromkeys(node.source for node in newer)
        opset = max(node.opset for node in newer)


def _size_names(program: Program) -> dict[str, str]:
    """What the file calls each open size of the inputs, by the name of its symbol."""
    names: dict[str, str] = {}
    for name, value in zip(program.input_names, program.graph.inputs, strict=False):
        for axis, size in enumerate(value.shape):
            if isinstance(size, Symbolic):
                names.setdefault(repr(size), f"{name}_dim{axis}")
    return names


def _refuse_guards(program: Program) -> None:
    """A runtime would take any size, and give the results of the path that was traced."""
    if guards := program.graph.guards:
        inputs = zip(program.input_names, program.graph.inputs, strict=False)
        shapes = ", ".join(f"{name}{list(value.shape)}" for name, value in inputs)
        raise invalid(
            _OP,
            "a model that runs alike at all the sizes that are left open",
            f"a trace of {shapes} that holds only if {' and '.join(map(str, guards))}. "
            "Give those sizes in the InputSpec, or keep them symbolic in the model",
        )


def _block(program: Program, opset: int) -> Block:
    g, size_names = Translator(opset), _size_names(program)

    def declared(port: Port, shape: Sequence[Any]) -> Declared:
        sizes = (size_names.get(repr(x)) if isinstance(x, Symbolic) else int(x) for x in shape)
        return Declared(port, tuple(sizes))

    for name, value in zip(program.input_names, program.graph.inputs, strict=False):
        g.block.inputs.append(declared(Port(value.dtype, name=name), value.shape))
    inputs = [Wire(g, each.port) for each in g.block.inputs]
    inputs += [g.constant(array, key) for key, array in program.weights]
    for at, wire in enumerate(g.graph(program.graph, inputs)[: program.result_count]):
        port = wire.port
        if port.name is not None or port.array is not None:
            port = g.append("Identity", [wire], [wire.dtype])[0].port
        port.name = f"output_{at}"
        g.block.outputs.append(declared(port, wire.shape))
    g.block.prune()
    return g.block
