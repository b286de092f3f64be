"""Translating our graphs, op by op.

An op is folded if its inputs are constants. Otherwise it goes through its mapping, its composite
body or its scalar expression: the first of these that it has, and that can express the call.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock.backends.devices import on_host
from oarlock.core.graph import Graph, Region, RegionKind, Value, map_sizes
from oarlock.core.mode import intercepting, recording_as
from oarlock.core.op import Fusion, Op, TensorType
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import Tracer
from oarlock.foundation import dtypes
from oarlock.foundation.assumptions import assuming_nothing, assuming_valid
from oarlock.foundation.dims import Symbolic, UnknownSizeError, same
from oarlock.onnx import formulas
from oarlock.onnx.builder import Builder
from oarlock.onnx.nodes import Block, Declared, Port, Unexportable
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.wires import Wire

F = TypeVar("F", bound=Callable[..., Any])

# Elements. A constant that is larger than this, and than its sources, is left to the runtime.
_LARGEST_FOLDED = 2**12

MAPPINGS: dict[str, Callable[..., Any]] = {}


def maps(*names: str) -> Callable[[F], F]:
    """Register a mapping. It takes the translator, then the op's arguments with wires for tensors.

    It returns the op's first result or its first few, or raises `Unexportable`.
    """

    def register(mapping: F) -> F:
        MAPPINGS.update(dict.fromkeys(names, mapping))
        return mapping

    return register


class Translator(Builder):
    def __init__(self, opset: int) -> None:
        super().__init__(opset)
        # So that a weight which each step of an unrolled loop transposes is stored once.
        self._folds: dict[Hashable, list[Wire | None]] = {}

    def graph(self, graph: Graph, inputs: Sequence[Wire]) -> list[Wire]:
        """The outputs of `graph`, whose nodes go into the present block."""
        wires = {value: self.constant(on_host(array)) for value, array in graph.constants.items()}

        def define(values: Sequence[Value | None], results: Sequence[Wire | None]) -> None:
            for value, wire in zip(values, results, strict=True):
                if value is not None and wire is not None:
                    wires[value] = dataclasses.replace(wire, sizes=tuple(value.shape))
                    self.learn_sizes(wires[value])

        define(graph.inputs, inputs)
        for step in graph.instructions:
            if isinstance(step, Region):
                define(step.results, self._region(step, [wires[x] for x in step.operands]))
            else:
                self.source = step.op.name
                arguments = step.op.map_inputs(wires.__getitem__, step.arguments)
                types = [TensorType(x.shape, x.dtype) if x else None for x in step.results]
                define(step.results, self._results(step.op, arguments, types))
        return [wires[value] for value in graph.outputs]

    def op(self, name: str, *arguments: Any) -> Wire:
        """For mappings: the first result of another of our ops, on wires that have shapes."""
        op = OPS[name]
        types = op.as_tuple(assuming_valid(op.infer, *arguments))
        result = self._results(op, arguments, types)[0]
        assert result is not None
        return dataclasses.replace(result, sizes=tuple(types[0].shape))

    def _results(
        self, op: Op, arguments: Sequence[Any], types: Sequence[TensorType | None]
    ) -> list[Wire | None]:
        """A wire for each result. One that cannot be had comes from a gap in the graph."""
        source, reason = self.source, "only its main result can be exported"
        try:
            results = self._folded(op, arguments, types)
            results = results or assuming_nothing(self._expressed, op, arguments, types)
        except UnknownSizeError:
            results, reason = [], "these options need fixed sizes"
        except Unexportable as error:
            results, reason = [], str(error)
        self.source = source
        wires: list[Wire | None] = []
        for position, expected in enumerate(types):
            wire = results[position] if position < len(results) else None
            if expected is not None and wire is None:
                operands = op.tensors_among(arguments)
                (wire,) = self.append(None, operands, [expected.dtype], reason=reason)
            elif expected is not None and wire is not None:
                wire = self.cast(wire, expected.dtype)
            wires.append(wire and dataclasses.replace(wire, origin=(op.name, *arguments)))
        return wires

    def _folded(
        self, op: Op, arguments: Sequence[Any], types: Sequence[TensorType | None]
    ) -> list[Wire | None]:
        operands = op.tensors_among(arguments)
        arrays = [x.array for x in operands]
        shapes = [each.shape for each in types if each is not None]
        if op.effects or any(x is None for x in arrays):
            return []
        attributes = op.map_inputs(lambda x: "tensor", arguments)
        if is_variable([attributes, shapes]):
            return []
        if sum(map(math.prod, shapes)) > max(_LARGEST_FOLDED, sum(x.size for x in arrays)):
            return []
        key = op, tuple(x.port for x in operands), repr(attributes)
        if key not in self._folds:
            # Copies, since a view may lay its base out again, and these are the layer's weights.
            tensors = op.map_inputs(lambda x: wrap(np.array(x.array, order="C")), arguments)
            self._folds[key] = [
                None if result is None else self.constant(np.asarray(result._data))
                for result in op.as_tuple(op.forward(*tensors))
            ]
        return self._folds[key]

    def _expressed(
        self, op: Op, arguments: Sequence[Any], types: Sequence[TensorType | None]
    ) -> list[Wire | None]:
        operands = op.tensors_among(arguments)
        if any(each and each.dtype in dtypes.COMPLEX for each in (*operands, *types)):
            raise Unexportable("ONNX has no complex arithmetic")
        has_formula = op.scalar is not None and op.fusion is Fusion.ELEMENTWISE
        if op.name in MAPPINGS:
            try:
                results = MAPPINGS[op.name](self, *arguments)
                return [results] if isinstance(results, Wire) else list(results)
            except Unexportable:
                if not (op.is_composite or has_formula):
                    raise
        if op.is_composite:
            return self._through_body(op, arguments)
        if op.scalar is None or not has_formula:
            raise Unexportable
        return [
            # A formula that is just one of its inputs has not been broadcast against the others.
            self.op("broadcast", x, expected.shape)
            if x in operands and expected is not None and not same(x.shape, tuple(expected.shape))
            else x
            for x, expected in zip(
                formulas.evaluate(self, op.scalar, arguments), types, strict=True
            )
        ]

    def _through_body(self, op: Op, arguments: Sequence[Any]) -> list[Wire | None]:
        # New symbols have no example values, so the body cannot come to depend on one size.
        tracer, inputs = Tracer(), []
        twins: dict[Any, Any] = {}

        def renamed(size: Symbolic) -> Any:
            for symbol in size.symbols():
                if symbol not in twins:
                    twins[symbol] = twin = tracer.new_size(None)
                    self.symbols[twin.as_symbol()] = self.symbols[symbol]  # type: ignore[index]
            return size.evaluate(twins)

        def stand_in(wire: Wire) -> Tensor:
            value = tracer.new_value(TensorType(map_sizes(renamed, wire.shape), wire.dtype))
            tracer.graph.inputs.append(value)
            inputs.append(wire)
            return wrap(value)

        traced = op.map_inputs(stand_in, map_sizes(renamed, tuple(arguments)))
        with recording_as(False), intercepting(tracer):
            results = op.as_tuple(op.declaration(*traced))
            tracer.graph.outputs = [tracer.value_of(x) for x in results if x is not None]
        outputs = iter(self.graph(tracer.graph, inputs))
        return [None if x is None else next(outputs) for x in results]

    def _region(self, region: Region, operands: list[Wire]) -> list[Wire]:
        count, types = len(region.results), [value.dtype for value in region.results]
        if region.kind is RegionKind.CUSTOM_GRADIENT:
            return operands[:count]
        if region.kind is RegionKind.COND:
            then, otherwise = (self._branch(graph, operands[1:]) for graph in region.graphs)
            return self.append("If", operands[:1], types, then_branch=then, else_branch=otherwise)
        with self.inside() as body:
            state = [Wire(self, Port(x.dtype), x.shape) for x in operands[:count]]
            body.inputs = [Declared(Port(dtype), ()) for dtype in (dtypes.INT64, dtypes.BOOL)]
            body.inputs += map(_with_any_sizes, state)
            state = self.graph(region.graphs[0], [*state, *operands[count:]])
            self._leave([state[0], *state])
        return self.append("Loop", [None, operands[0], *operands[:count]], types, body=body)

    def _branch(self, graph: Graph, inputs: list[Wire]) -> Block:
        with self.inside() as block:
            self._leave(self.graph(graph, inputs))
        return block

    def _leave(self, outputs: list[Wire]) -> None:
        """A block's outputs must be distinct, and its own."""
        for wire in outputs:
            (copy,) = self.append("Identity", [wire], [wire.dtype])
            self.block.outputs.append(_with_any_sizes(dataclasses.replace(wire, port=copy.port)))


def _with_any_sizes(wire: Wire) -> Declared:
    return Declared(wire.port, (None,) * wire.ndim)
