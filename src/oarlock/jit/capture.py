"""A tracer whose graph also says where gradients flow, and which can hold regions.

Eager tensors keep data and gradient apart: `detach` shares the data only, and `set_value` changes
the data only. Here each use of a tensor becomes one value, with marks wherever the two differ.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from oarlock.core.graph import Graph, Instruction, Region, RegionKind, Value
from oarlock.core.junction import Bundle, Junction
from oarlock.core.mode import Mode, current_mode, recording_as
from oarlock.core.node import Edges, Identity, Node
from oarlock.core.op import Op, TensorType
from oarlock.core.registry import OPS
from oarlock.core.saved import Constant
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import Tracer
from oarlock.foundation.dtypes import INEXACT
from oarlock.jit.disguises import Disguises
from oarlock.jit.errors import ConversionError, cannot_convert
from oarlock.jit.outsiders import Outsider
from oarlock.ops.memory import zeros


class Capture(Tracer):
    def __init__(self, always_differentiable: bool = False) -> None:
        super().__init__()
        self.root = self.graph
        self.depth = 0
        self.outsiders: list[Outsider] = []
        # Kept even if the function catches it, since it then takes a path that eager would not.
        self.refusal: ConversionError | None = None
        # For a value that exists on some paths only: whether it does, and what to say if not.
        self.conditions: dict[Value, tuple[Tensor, str]] = {}
        self.disguises = Disguises()
        self.depth_of: dict[Value, int] = {}
        # The graph of each value that is made inside a region, and the regions that are open.
        self._homes: dict[Value, Graph] = {}
        self._open_graphs: set[Graph] = set()
        self._always_differentiable = always_differentiable
        # The node that each value's gradient goes to if nothing is marked, and the reverse.
        self._node_of: dict[Value, Node] = {}
        self._carriers: dict[Node, Value] = {}
        self._edges_used: dict[Graph, set[Node | None]] = defaultdict(set)

    def refuse(self, problem: str, remedy: str) -> NoReturn:
        self.note_refusal(problem, remedy)
        raise cannot_convert(problem, remedy)

    def note_refusal(self, problem: str, remedy: str) -> None:
        self.refusal = self.refusal or cannot_convert(problem, remedy)

    def new_value(self, inferred: TensorType) -> Value:
        value = super().new_value(inferred)
        self.depth_of[value] = self.depth
        if self.depth:
            self._homes[value] = self.graph
        return value

    def adopt(self, tensor: Tensor, dynamic_axes: Sequence[int] = ()) -> None:
        """Make a tensor from outside an input of the graph, unless it is traced already."""
        data = tensor._data
        if isinstance(data, Value) or type(tensor) is Constant:
            return
        sizes = (
            self.new_size(n) if axis in dynamic_axes else n for axis, n in enumerate(data.shape)
        )
        value = self.new_value(TensorType(tuple(sizes), data.dtype))
        self.depth_of[value] = 0
        self._homes.pop(value, None)
        outsider = Outsider(tensor, value, self._always_differentiable, self._refuse_grad)
        self.outsiders.append(outsider)
        self._note(value, outsider.node)

    def _refuse_grad(self) -> NoReturn:
        self.refuse("it calls backward() or uses a .grad", "Do that outside it, or use paddle.grad")

    def close(self) -> list[Outsider]:
        """Let go of every traced tensor."""
        self.conditions.clear()
        self._node_of.clear()
        self._carriers.clear()
        self._edges_used.clear()
        return self.outsiders

    def _note(self, value: Value, node: Node | None) -> None:
        if node is not None:
            self._node_of[value], self._carriers[node] = node, value

    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        results = super().__call__(op, mode, arguments)
        first, *others = op.as_tuple(results)
        for result in (first, *others):
            if result is not None:
                self._note(result._data, result._edge)
        operands = [x._data for x in op.tensors_among(arguments) if type(x) is not Constant]
        if (problem := self.disguises.follow(op, operands, first._data)) is not None:
            self.refuse(
                f"a value is a number on one path and a tensor on another, and {problem}",
                "Make it a tensor on every path",
            )
        return results

    def value_of(self, tensor: Tensor) -> Value:
        """The value for a use of `tensor` in the present grad mode."""
        self.adopt(tensor)
        if type(tensor) is Constant:
            return super().value_of(tensor)
        if (condition := self.conditions.get(tensor._data)) is not None:
            self._emit("check", condition[0]._data, condition[1])
        return self.marked(tensor._data, tensor._edge if current_mode().recording else None)

    def is_out_of_reach(self, value: Value) -> bool:
        """Whether it was made in a region that has ended."""
        return value in self._homes and self._homes[value] not in self._open_graphs

    def marked(self, data: Value, edge: Node | None) -> Value:
        """A value with the contents of `data`, whose gradient goes to `edge`."""
        if self.is_out_of_reach(data):
            self.refuse(
                "it uses a tensor that left a branch or a loop inside an object or a function",
                "Pass the tensor out in a variable, a list or a dict",
            )
        self._edges_used[self.graph].add(edge)
        while isinstance(edge, Identity) and edge not in self._carriers:
            edge = edge.edges[0]
        if edge is self._node_of.get(data):
            return data
        if edge is not None and edge in self._carriers:
            return self._emit("with_gradient_of", data, self._carriers[edge])
        if edge is None or not edge.edges:  # A leaf made in the trace serves `paddle.grad` there.
            return self._emit("stop_gradient", data) if data in self._node_of else data
        if (reason := getattr(edge, "reason", None)) is None:
            self.refuse(
                f"it reaches the grad node of {edge.name} from outside", "Detach that tensor"
            )
        sources = [self._carriers[source] for source in edge.edges if source in self._carriers]
        return self._emit("without_derivative", data, sources, reason)

    def _emit(self, name: str, *arguments: Any) -> Value:
        result = self.new_value(OPS[name].infer(*arguments))
        self.graph.instructions.append(Instruction(OPS[name], list(arguments), (result,)))
        return result

    @contextmanager
    def inside(self, graph: Graph) -> Iterator[Graph]:
        """Add instructions to the graph of a region."""
        outer, self.graph = self.graph, graph
        self.depth += 1
        self._open_graphs.add(graph)
        try:
            yield graph
        finally:
            self.graph = outer
            self.depth -= 1
            self._open_graphs.remove(graph)

    def new_input(self, type_: TensorType, differentiable: bool) -> Tensor:
        """An input of the region that is being traced."""
        value = self.new_value(type_)
        self.graph.inputs.append(value)
        return self._through_region(value, () if differentiable else None)

    def add_region(
        self,
        kind: RegionKind,
        operands: list[Value],
        graphs: Sequence[Graph],
        types: Sequence[tuple[TensorType, bool]],
        first_edges: Edges = (),
    ) -> list[Tensor]:
        """The results of a cond or a loop, from their types and whether they need gradients."""
        results = [self.new_value(type_) for type_, _ in types]
        self._close(kind, operands, graphs, results)
        edges = [*first_edges, *(edge for graph in graphs for edge in self._edges_used[graph])]
        return [
            self._through_region(value, edges if differentiable else None)
            for value, (_, differentiable) in zip(results, types, strict=True)
        ]

    def _close(
        self, kind: RegionKind, operands: list[Value], graphs: Sequence[Graph], results: list[Value]
    ) -> None:
        outer = list(dict.fromkeys(value for graph in graphs for value in _free_values(graph)))
        for graph in graphs:
            graph.inputs += outer
        self.graph.instructions.append(Region(kind, operands + outer, (*graphs,), (*results,)))

    def _through_region(self, value: Value, edges: Edges | None) -> Tensor:
        node = (
            None
            if edges is None or value.dtype not in INEXACT
            else _RegionNode(edges, value, self.refuse)
        )
        self._note(value, node)
        return wrap(value, node)

    def record_junction(self, node: Junction, outputs: dict[int, Tensor]) -> None:
        """Trace a PyLayer's backward now, while what it saved is intact."""
        sources = [(position, edge) for position, edge in enumerate(node.edges) if edge is not None]
        if not outputs:
            return
        for tensor in outputs.values():
            self.adopt(tensor)
        data = [self.marked(tensor._data, None) for tensor in outputs.values()]
        types = [TensorType(value.shape, value.dtype) for value in data]
        ports = [
            node.port(position, *type_) for position, type_ in zip(outputs, types, strict=True)
        ]
        with self.inside(Graph()) as backward, recording_as(True):
            grads = Bundle(
                {
                    position: self.new_input(type_, True)
                    for position, type_ in zip(outputs, types, strict=True)
                }
            )
            for port, type_ in zip(ports, types, strict=True):
                self._note(self.new_input(type_, False)._data, port)
            gradients = node.backward(grads, node.edges)
            for position, edge in sources:
                gradient = gradients[position]
                gradient = (
                    zeros(edge.shape, edge.dtype)
                    if gradient is None
                    else gradient.astype(edge.dtype)
                )
                backward.outputs.append(self.value_of(gradient))
        carriers = [self.marked(self._carrier_data(edge), edge) for _, edge in sources]
        results = [self.new_value(type_) for type_ in types]
        self._close(RegionKind.CUSTOM_GRADIENT, data + carriers, [backward], results)
        for result, port in zip(results, ports, strict=True):
            self._note(result, port)

    def _carrier_data(self, edge: Node) -> Value:
        value: Value = self._carriers.get(edge) or zeros(edge.shape, edge.dtype)._data
        return value


class _RegionNode(Node):
    __slots__ = ("refuse",)
    name = "control flow"

    def __init__(self, edges: Edges, value: Value, refuse: Callable[[str, str], NoReturn]) -> None:
        super().__init__(edges, value.shape, value.dtype)
        self.refuse = refuse

    def backward(self, grad: Tensor, edges: Edges) -> NoReturn:
        self.refuse(
            "it takes a gradient through its own control flow on tensors",
            "Call paddle.grad outside it",
        )


def _free_values(graph: Graph) -> Iterator[Value]:
    defined: set[Value | None] = {*graph.inputs, *graph.constants}
    for instruction in graph.instructions:
        yield from (value for value in instruction.operands if value not in defined)
        defined.update(instruction.results)
    yield from (value for value in graph.outputs if value not in defined)
