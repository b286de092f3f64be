"""The grad nodes that eager ops would have recorded for a graph, made on demand.

An op's `finish` builds its node around any data, and a node touches only what it saved. So the
nodes can be rebuilt after a compiled forward pass from the saved values alone, with graph values
standing in for the rest. Run on arrays, that gives gradients of any order without repeating a
kernel, an effect or a random draw. Traced, it gives the backward graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock.compiler.recomputing import recomputations
from oarlock.compiler.rewriting import result_of, steps_of
from oarlock.core.engine import differentiate
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.interpreter import interpret
from oarlock.core.junction import Port
from oarlock.core.mode import Mode, current_mode
from oarlock.core.node import Edges, Identity, Leaf, Node
from oarlock.core.saved import Saved
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import INEXACT


@dataclass(frozen=True)
class Tape:
    """The instructions through which the gradients of some outputs flow."""

    # The inputs that get a gradient, and by position the outputs that bring one.
    sources: list[Value]
    outputs: dict[int, Value]
    steps: list[Instruction]
    # From the residuals, which the forward pass must keep, to all that the nodes save.
    recovery: Graph

    @property
    def residuals(self) -> list[Value]:
        return self.recovery.inputs

    def gradients(
        self,
        residuals: Sequence[Tensor],
        grads: Mapping[int, Tensor],
        edges: Edges,
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        """The gradients of the wanted sources. Under `create_graph` they lead on to `edges`."""
        recovered = interpret(self.recovery, [_moved(tensor, None) for tensor in residuals])
        tensors = _Tensors(zip(self.recovery.outputs, recovered, strict=True))
        entries = []
        for value, edge in zip(self.sources, edges, strict=True):
            entries.append(Identity((edge,), value.shape, value.dtype))
            tensors[value] = _moved(tensors[value], entries[-1])
        for step in self.steps:
            tensors.record(step, Mode(recording=True))
        roots: list[Any] = [tensors[self.outputs[position]]._edge for position in grads]
        create_graph = current_mode().recording
        found = differentiate(
            roots,
            list(grads.values()),
            [entry for entry, is_wanted in zip(entries, wanted, strict=True) if is_wanted],
            retain_graph=create_graph,
            create_graph=create_graph,
            barriers=entries,
        )
        return [found.get(entry) for entry in entries]


def _moved(tensor: Tensor, edge: Node | None) -> Tensor:
    """The same memory, under the same version counter, at another place in the autograd graph."""
    twin = wrap(tensor._data, edge)
    twin._storage = tensor._storage
    return twin


class _Tensors(dict[Value, Tensor]):
    """A tensor for each value. One whose data is not known holds the value itself."""

    def __missing__(self, value: Value) -> Tensor:
        tensor = self[value] = wrap(value)
        return tensor

    def record(self, step: Instruction, mode: Mode) -> Node | None:
        """Give the step's results their grad node, without running the kernel."""
        op = step.op
        data = tuple(None if value is None else self[value]._data for value in step.results)
        arguments = op.map_inputs(self.__getitem__, step.arguments)
        results = op.finish(mode, data[0] if len(data) == 1 else data, *arguments)
        carriers = zip(
            step.results[: op.differentiable_outputs], op.as_tuple(results), strict=False
        )
        self.update((value, result) for value, result in carriers if value is not None)
        return _node_behind(self[result_of(step)]._edge)


def _node_behind(edge: Node | None) -> Node | None:
    return edge.edges[0] if isinstance(edge, Port) else edge


class _Recorded(NamedTuple):
    step: Instruction
    # The values that its node passes gradients to, and those that it saves.
    parents: list[Value]
    saved: list[Value]


def plan_tapes(graph: Graph, needs_gradient: Sequence[bool], recomputes: bool) -> list[Tape]:
    """A tape for each group of outputs that share grad nodes.

    As in eager code, a backward pass through one group then leaves the others usable.
    """
    sources = [value for value, needs in zip(graph.inputs, needs_gradient, strict=True) if needs]
    recorded = _record(graph, sources)
    # The first result of a step stands for all that share its node.
    firsts = {
        value: first
        for first, record in recorded.items()
        for value in record.step.results[: record.step.op.differentiable_outputs]
        if value is not None and value.dtype in INEXACT
    }
    groups = _group_values(recorded, [firsts[value] for value in graph.outputs if value in firsts])
    outputs: defaultdict[Value, dict[int, Value]] = defaultdict(dict)
    for position, value in enumerate(graph.outputs):
        if value in firsts:
            outputs[groups[firsts[value]]][position] = value
    members: defaultdict[Value, list[_Recorded]] = defaultdict(list)
    for value, record in recorded.items():
        if value in groups:
            members[groups[value]].append(record)

    views = {result_of(step): step for step in steps_of(graph) if step.op.view_strides is not None}
    tapes = []
    for group, records in members.items():
        parents = dict.fromkeys(parent for record in records for parent in record.parents)
        saved = dict.fromkeys(value for record in records for value in record.saved)
        tapes.append(
            Tape(
                sources=[value for value in parents if value not in recorded],
                outputs=outputs[group],
                steps=[record.step for record in records],
                recovery=_recovery(graph, views, list(saved), recomputes),
            )
        )
    return tapes


def _record(graph: Graph, sources: Sequence[Value]) -> dict[Value, _Recorded]:
    """What eager ops would record, for each step that needs a gradient, by its first result."""
    saved: list[Value] = []

    def note(tensor: Tensor, mode: Mode) -> Saved:
        saved.append(tensor._data)
        return Saved(tensor)

    mode = Mode(recording=True, saver=note)
    owners: dict[Node | None, Value] = {Leaf(value.shape, value.dtype): value for value in sources}
    tensors = _Tensors((value, wrap(value, leaf)) for leaf, value in owners.items())
    recorded = {}
    for step in steps_of(graph):
        saved.clear()
        if (node := tensors.record(step, mode)) is not None:
            owners[node] = result = result_of(step)
            parents = [owners[_node_behind(edge)] for edge in node.edges if edge is not None]
            recorded[result] = _Recorded(step, parents, saved.copy())
    return recorded


def _group_values(recorded: dict[Value, _Recorded], outputs: Sequence[Value]) -> dict[Value, Value]:
    """For each result that a gradient can reach, one value that stands for its connected part."""
    links = {value: value for value in outputs}

    def leader(value: Value) -> Value:
        while (link := links[value]) is not value:
            links[value] = links[link]
            value = link
        return value

    for value, record in reversed(recorded.items()):
        for parent in record.parents if value in links else ():
            if parent in recorded:
                links.setdefault(parent, parent)
                links[leader(parent)] = leader(value)
    return {value: leader(value) for value in links}


def _recovery(
    graph: Graph, views: dict[Value, Instruction], saved: list[Value], recomputes: bool
) -> Graph:
    """Views are taken again from their base, so that a view of an input is guarded like it."""
    recovery = Graph(outputs=saved)
    recomputed = recomputations(graph, set(saved)) if recomputes else {}
    seen: set[Value] = set()
    pending: list[Value | Instruction] = [*reversed(saved)]
    while pending:
        item = pending.pop()
        if isinstance(item, Instruction):
            recovery.instructions.append(item)
        elif item not in seen:
            seen.add(item)
            if (step := views.get(item) or recomputed.get(item)) is not None:
                pending += [step, *step.operands]
            elif item in graph.constants:
                recovery.constants[item] = graph.constants[item]
            else:
                recovery.inputs.append(item)
    return recovery
