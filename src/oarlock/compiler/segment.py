"""A straight-line part of a program, and the choice of when to compile it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.compiler.packed_weights import PackedWeights
from oarlock.compiler.recent import Recent
from oarlock.compiler.rewriting import steps_of
from oarlock.compiler.specialization import Inference, Training, with_static_sizes
from oarlock.compiler.targets import TARGETS
from oarlock.core.graph import Graph, map_sizes
from oarlock.core.interpreter import Sizes, interpret
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape, Symbol
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.probes import Activity, probed

_MOST_SPECIALIZATIONS = 32
_MOST_COUNTED_SHAPES = 1024


class Signature(NamedTuple):
    """All that compiled code may assume about a call."""

    types: tuple[tuple[Shape, NumpyDType], ...]
    # The values of the symbols in attributes.
    sizes: tuple[int, ...]
    # Empty if no input does.
    needs_gradient: tuple[bool, ...]
    device: Device


class Segment:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.operands, self.results = graph.inputs, graph.outputs
        symbols: list[Symbol] = []
        for step in steps_of(graph):
            map_sizes(lambda size: symbols.extend(size.symbols()), tuple(step.arguments))
        self._symbols = list(dict.fromkeys(symbols))
        self._compiled: Recent[Inference | Training] = Recent(_MOST_SPECIALIZATIONS)
        self._sightings: Recent[Iterator[int]] = Recent(_MOST_COUNTED_SHAPES)
        self._weights = PackedWeights()

    def signature(self, inputs: Sequence[Tensor], sizes: Sizes, recording: bool) -> Signature:
        needs = tuple([tensor._edge is not None for tensor in inputs]) if recording else ()
        return Signature(
            tuple([(tensor._data.shape, tensor._data.dtype) for tensor in inputs]),
            tuple([sizes[symbol] for symbol in self._symbols]),
            needs if any(needs) else (),
            devices.current(),
        )

    def run(self, inputs: Sequence[Tensor], sizes: Sizes, signature: Signature) -> list[Tensor]:
        compiled = self._compiled.get(signature)
        if compiled is None:
            if not self._is_worth_compiling(signature):
                return interpret(self.graph, inputs, sizes)
            compiled = self.compiled(signature)
        return compiled(inputs)

    def compiled(self, signature: Signature) -> Inference | Training:
        return self._compiled.get_or_make(signature, lambda: self._compile(signature))

    def _is_worth_compiling(self, signature: Signature) -> bool:
        """Sizes after the first must recur, and more often the more code has been thrown away."""
        # A hash is far smaller than every input's shape, and a collision only compiles sooner.
        shapes = hash((signature.types, signature.sizes))
        is_first = not self._sightings
        earlier = next(self._sightings.get_or_make(shapes, itertools.count))
        return is_first or earlier > self._compiled.evictions

    @probed(Activity.COMPILING, "compile a graph")
    def _compile(self, signature: Signature) -> Inference | Training:
        sizes = dict(zip(self._symbols, signature.sizes, strict=True))
        graph = with_static_sizes(self.graph, signature.types, sizes)
        target = TARGETS[signature.device]
        if signature.needs_gradient:
            return Training(graph, target, signature.needs_gradient)
        return Inference(graph, target, self._weights)
