"""A straight-line graph, compiled for certain sizes and for the inputs that need gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.compiler.backward import Backward, CompiledGrad
from oarlock.compiler.epilogues import use_packed_weights
from oarlock.compiler.lowering import CompiledGraph, lower_forward, simplify
from oarlock.compiler.marks import simplify_marks
from oarlock.compiler.packed_weights import PackedWeights
from oarlock.compiler.passes import fold_constants, remove_dead_code
from oarlock.compiler.resnet_units import form_resnet_units
from oarlock.compiler.rewriting import Rewriter, steps_of
from oarlock.compiler.tape import plan_tapes
from oarlock.compiler.targets import Target
from oarlock.core.graph import Graph
from oarlock.core.interpreter import Sizes, concrete
from oarlock.core.mode import current_mode
from oarlock.core.saved import save
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import invalid


def with_static_sizes(
    graph: Graph, types: Sequence[tuple[Shape, NumpyDType]], sizes: Sizes
) -> Graph:
    """The graph on inputs of these types. Its shape rules check here all that kernels rely on."""
    rewriter = Rewriter(graph)
    rewriter.graph.inputs = [rewriter.new_value(*each) for each in types]
    rewriter.replacements.update(zip(graph.inputs, rewriter.graph.inputs, strict=True))
    for value, array in graph.constants.items():
        rewriter.replacements[value] = rewriter.constant(array)
    for step in steps_of(graph):
        arguments = concrete(tuple(step.arguments), sizes)
        static = rewriter.call(step.op, *step.op.map_inputs(rewriter.current, arguments))
        for old, new in zip(step.results, static.results, strict=True):
            if old is not None and new is not None:
                if None in new.shape:
                    raise invalid("graph", "a new symbol for a size that data decides", step)
                rewriter.replacements[old] = new
    return rewriter.finish()


class Inference:
    """For calls in which nothing needs a gradient."""

    def __init__(self, graph: Graph, target: Target, weights: PackedWeights) -> None:
        graph = simplify(graph)
        graph, self._recipes = use_packed_weights(graph) if target.packs_weights else (graph, [])
        self._forward = lower_forward(simplify(form_resnet_units(graph)), target)
        self._weights = weights

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        arrays = [tensor._data for tensor in inputs]
        for recipe in self._recipes:
            arrays += self._weights.prepared(recipe, inputs)
        return list(map(wrap, self._forward.run(*arrays)))

    def graphs(self) -> list[CompiledGraph]:
        return [self._forward]


class _NodePlan(NamedTuple):
    backward: Backward
    # Positions among the inputs, followed by the residuals that the forward graph computes.
    sources: list[int]
    residuals: list[int]


class Training:
    """For calls that record grad nodes. The forward graph also returns what they save."""

    def __init__(self, graph: Graph, target: Target, needs_gradient: Sequence[bool]) -> None:
        graph = remove_dead_code(simplify_marks(graph))
        graph = fold_constants(form_resnet_units(graph))
        tapes = plan_tapes(graph, needs_gradient, target.recomputes)
        held = dict.fromkeys(
            [*graph.inputs, *(value for tape in tapes for value in tape.residuals)]
        )
        positions = {value: position for position, value in enumerate(held)}
        inputs = set(graph.inputs)
        self._nodes = [
            _NodePlan(
                Backward(tape, target, inputs),
                [positions[value] for value in tape.sources],
                [positions[value] for value in tape.residuals],
            )
            for tape in tapes
        ]
        self._output_count = len(graph.outputs)
        computed = list(held)[len(graph.inputs) :]
        graph = Graph(graph.inputs, graph.constants, graph.instructions, graph.outputs + computed)
        self._forward = lower_forward(simplify(graph), target, read_only_outputs=len(computed))

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        results = list(map(wrap, self._forward.run(*[tensor._data for tensor in inputs])))
        outputs, held = results[: self._output_count], [*inputs, *results[self._output_count :]]
        mode = current_mode()
        for backward, sources, residuals in self._nodes:
            node = CompiledGrad([inputs[position]._edge for position in sources])
            node.saved = backward, [save(held[position], mode) for position in residuals]
            for position, value in backward.tape.outputs.items():
                outputs[position]._edge = node.port(position, value.shape, value.dtype)
        return outputs

    def graphs(self) -> list[CompiledGraph]:
        return [self._forward, *filter(None, (plan.backward.latest() for plan in self._nodes))]
