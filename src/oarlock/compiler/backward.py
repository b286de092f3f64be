"""The grad node of compiled code, and the backward graphs that it runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from oarlock.compiler.lowering import CompiledGraph, lower_backward, simplify
from oarlock.compiler.recent import Recent
from oarlock.compiler.tape import Tape
from oarlock.compiler.targets import Target, apply_passes
from oarlock.core.graph import Graph, Value
from oarlock.core.junction import Bundle, Stepwise
from oarlock.core.mode import current_mode, recording_as
from oarlock.core.node import Edges
from oarlock.core.saved import Saved
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import trace
from oarlock.core.transfer import array_on
from oarlock.foundation.dims import Dim
from oarlock.foundation.probes import Activity, probed

_MOST_VARIANTS = 16


class _Request(NamedTuple):
    """Each request has its own graph: zeros for a missing gradient would differ from eager."""

    # The positions of the outputs whose gradients have arrived, and a flag for each source.
    arrived: tuple[int, ...]
    wanted: tuple[bool, ...]


class _Variant(NamedTuple):
    # None if the rules have to run eagerly.
    compiled: CompiledGraph | None
    # The positions of the residuals that it reads, and of the sources that it gives gradients.
    reads: tuple[int, ...] = ()
    gives: tuple[int, ...] = ()


class Backward:
    """Compiles the backward graphs of one tape, each when it is first needed."""

    def __init__(self, tape: Tape, target: Target, forward_inputs: Collection[Value]) -> None:
        self.tape, self.target = tape, target
        self._is_computed = [value not in forward_inputs for value in tape.residuals]
        self._variants: Recent[_Variant] = Recent(_MOST_VARIANTS)
        self._latest = _Request(tuple(tape.outputs), (True,) * len(tape.sources))

    def variant(self, request: _Request) -> _Variant:
        self._latest = request
        return self._variants.get_or_make(request, lambda: self._compile(request))

    def latest(self) -> CompiledGraph | None:
        """The graph that ran last or, before any has, the one for all the gradients."""
        return self.variant(self._latest).compiled

    @probed(Activity.COMPILING, "compile a backward graph")
    def _compile(self, request: _Request) -> _Variant:
        try:
            graph, gives = self._trace(request)
        except Exception:
            # A rule refuses, or looks at data. Eagerly it raises its own error, or works.
            return _Variant(None)
        results = (value for step in graph.instructions for value in step.results if value)
        if any(isinstance(size, Dim) for value in results for size in value.shape):
            return _Variant(None)
        graph = apply_passes(self.target.backward_passes, simplify(graph))
        count = len(self.tape.residuals)
        used = {*graph.outputs, *(value for step in graph.instructions for value in step.operands)}
        reads = tuple(position for position in range(count) if graph.inputs[position] in used)
        graph.inputs = [graph.inputs[position] for position in reads] + graph.inputs[count:]
        reads_forward = any(self._is_computed[position] for position in reads)
        return _Variant(lower_backward(graph, self.target, reads_forward), reads, gives)

    def _trace(self, request: _Request) -> tuple[Graph, tuple[int, ...]]:
        tape, count = self.tape, len(self.tape.residuals)
        found: dict[int, Tensor] = {}

        def backward(*tensors: Tensor) -> list[Tensor]:
            grads = dict(zip(request.arrived, tensors[count:], strict=True))
            edges = [None] * len(tape.sources)
            gradients = tape.gradients(tensors[:count], grads, edges, request.wanted)
            found.update((at, grad) for at, grad in enumerate(gradients) if grad is not None)
            return list(found.values())

        inputs = [*tape.residuals, *(tape.outputs[position] for position in request.arrived)]
        with recording_as(False):
            return trace(backward, [wrap(value) for value in inputs]), tuple(found)


class CompiledGrad(Stepwise):
    """`saved` holds the `Backward`, and a saved tensor for each residual of its tape."""

    __slots__ = ()
    name = "to_static"

    def steps(self, grad: Bundle, edges: Edges, frees: bool) -> Iterator[tuple[int, Tensor]]:
        state: tuple[Backward, list[Saved]] = self.saved
        backward, saved = state
        wanted = tuple([edge is not None for edge in edges])
        mode = current_mode()
        if not mode.recording and mode.interceptor is None:
            request = _Request(tuple(sorted(grad)), wanted)
            compiled, reads, gives = backward.variant(request)
            if compiled is not None:
                inputs = [saved[position].restore(self.name)._data for position in reads]
                # A hook may give a 0-d gradient on the host, which a CUDA graph could not read.
                device = backward.target.device
                inputs += [array_on(self.name, grad[at]._data, device) for at in request.arrived]
                if frees:
                    self.saved = None
                return ((gives[index], wrap(array)) for index, array in compiled.run(inputs))
        residuals = [each.restore(self.name) for each in saved]
        gradients = backward.tape.gradients(residuals, grad, self.edges, wanted)
        return ((position, each) for position, each in enumerate(gradients) if each is not None)
