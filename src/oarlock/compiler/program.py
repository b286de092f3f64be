"""A graph, ready to run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock.backends import devices
from oarlock.compiler.lowering import CompiledGraph
from oarlock.compiler.placing import device_of_call, inputs_read
from oarlock.compiler.segment import Segment, Signature
from oarlock.compiler.splitting import split
from oarlock.core.autocast import autocasting, current_policy
from oarlock.core.graph import Graph, Region
from oarlock.core.interpreter import (
    Sizes,
    bind_inputs,
    bind_sizes,
    constant_tensor,
    interpret,
    run_instruction,
    run_region,
)
from oarlock.core.known_values import is_tracing
from oarlock.core.mode import current_mode
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import transferred
from oarlock.foundation.probes import Activity, probed
from oarlock.ops.memory import clone

# The segments that one call ran.
_Log: TypeAlias = dict[Segment, Signature]


class Program:
    """Equals `interpret` in values, gradients of any order, effects and random draws."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._schedules: dict[Graph, _Schedule] = {}
        self._latest: _Log = {}
        read = set(inputs_read(graph))
        self._is_read = [value in read for value in graph.inputs]

    @probed(Activity.PROGRAM, "to_static")
    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Outputs share memory with no input, no constant and no other output."""
        if current_policy() is not None:
            with autocasting(None):  # The graph holds its casts already.
                return self(inputs)
        if not devices.gpu_is_started() or is_tracing():
            return self._outputs(inputs)
        device = device_of_call(list(itertools.compress(inputs, self._is_read)))
        placed = [
            transferred("to_static", x, device) if is_read and not x._data.ndim else x
            for x, is_read in itertools.zip_longest(inputs, self._is_read[: len(inputs)])
        ]
        with devices.using(device):
            return self._outputs(placed)

    def _outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        log: _Log = {}
        outputs = self._run(log, self.graph, inputs, {})
        self._latest = log or self._latest
        taken = set(map(id, inputs))
        for position, output in enumerate(outputs):
            if output._storage is not None or id(output) in taken:
                outputs[position] = clone(output)
            else:
                taken.add(id(output))
        return outputs

    def compiled_graphs(self) -> list[CompiledGraph]:
        """For each segment that the latest call ran, its forward graph and its backward graphs."""
        ran = list(self._latest.items())
        return [graph for segment, call in ran for graph in segment.compiled(call).graphs()]

    def _run(self, log: _Log, graph: Graph, inputs: Sequence[Tensor], outer: Sizes) -> list[Tensor]:
        """Run the program's graph, or the graph of one of its regions."""
        mode = current_mode()
        if mode.interceptor is not None or mode.saver is not None:
            # Something wants to see each op, or each tensor that an op saves.
            return interpret(graph, inputs, outer)
        schedule = self._schedules.get(graph)
        if schedule is None:
            schedule = self._schedules.setdefault(graph, _Schedule(graph, outer))
        sizes = schedule.bind(inputs, outer)
        tensors = dict(zip(graph.inputs, inputs, strict=True))
        for value in schedule.loose_constants:
            tensors[value] = constant_tensor(graph.constants[value])
        results: Sequence[Any]
        for work, dead in schedule.stages:
            operands = [tensors[value] for value in work.operands]
            if isinstance(work, Segment):
                log[work] = signature = work.signature(operands, sizes, mode.recording)
                results = work.run(operands, sizes, signature)
                tensors.update(zip(work.results, results, strict=True))
            else:
                if isinstance(work, Region):
                    results = run_region(work, operands, sizes, functools.partial(self._run, log))
                else:
                    results = run_instruction(work, tensors, sizes)
                for result, tensor in zip(work.results, results, strict=True):
                    if result is not None:
                        tensors[result] = tensor
                        bind_sizes(result, tensor._data.shape, sizes)
            for value in dead:
                del tensors[value]
        return [tensors[value] for value in graph.outputs]


class _Schedule:
    """What `Program` works out once for each graph."""

    def __init__(self, graph: Graph, outer: Sizes) -> None:
        self.graph = graph
        self.stages = split(graph, outer)
        used = {*graph.outputs, *(value for work, _ in self.stages for value in work.operands)}
        # Segments hold the others.
        self.loose_constants = [value for value in graph.constants if value in used]
        self._accepted: tuple[Any, Sizes] = None, {}

    def bind(self, inputs: Sequence[Tensor], outer: Sizes) -> Sizes:
        """`bind_inputs`, which need not check again what it accepted last."""
        call = [(tensor._data.shape, tensor._data.dtype) for tensor in inputs], dict(outer)
        accepted, sizes = self._accepted
        if call != accepted:
            sizes = bind_inputs(self.graph, inputs, outer)
            self._accepted = call, sizes
        return dict(sizes)
