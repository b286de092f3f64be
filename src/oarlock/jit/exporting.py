"""Tracing a function into a graph that needs nothing of the process that made it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.graph import Graph, Value
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import numpy_dtype
from oarlock.jit.errors import ConversionError, cannot_convert
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.patterns import Found
from oarlock.jit.places import End
from oarlock.jit.placing import record_on_its_device
from oarlock.jit.recording import Recording, place_of
from oarlock.jit.templates import Slot, fill, map_leaves

# What a size that is left open is taken for, should the function decide anything by it.
_EXAMPLE_SIZE = 224


class Exported(NamedTuple):
    # Its inputs are the tensor arguments, then `captured`.
    graph: Graph
    captured: list[Tensor]
    # Templates, whose slots count in the graph's inputs and in its outputs.
    arguments: Any
    results: Any
    # After each call, this input takes the value of that output.
    updates: list[tuple[int, int]]


def export(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Exported:
    """The arguments may hold InputSpecs. Every floating tensor is traced as needing a gradient."""
    examples: list[Tensor] = []
    dynamic_axes: dict[int, list[int]] = {}

    def take_out(value: Any) -> Any:
        spec = InputSpec.from_tensor(value) if isinstance(value, Tensor) else value
        if not isinstance(spec, InputSpec):
            return value
        shape = [_EXAMPLE_SIZE if size == -1 else size for size in spec.shape]
        examples.append(wrap(np.broadcast_to(np.zeros((), numpy_dtype(spec.dtype)), shape)))
        dynamic_axes[id(examples[-1])] = [
            axis for axis, size in enumerate(spec.shape) if size == -1
        ]
        return Slot(len(examples) - 1)

    arguments = map_leaves(take_out, (tuple(args), dict(kwargs)))
    args, kwargs = fill(arguments, examples)
    recording = record_on_its_device(function, args, kwargs, dynamic_axes, for_saving=True)
    if recording.graph.guards:
        # A saved program cannot be traced again for other sizes, so it keeps both paths if it can.
        with contextlib.suppress(ConversionError):
            recording = record_on_its_device(
                function, args, kwargs, dynamic_axes, for_saving=True, branches_on_sizes=True
            )
    graph = recording.graph
    updates = [(write.target, write.output) for write in recording.writes]
    updates += _reassignments(recording, place_of(function))
    used = {
        *graph.outputs,
        *dict(updates),
        *(value for step in graph.instructions for value in step.operands),
    }
    captured = [value for value in graph.inputs[len(examples) :] if value in used]
    graph.inputs[len(examples) :] = captured
    return Exported(
        graph,
        [recording.examples[value] for value in captured],
        arguments,
        fill(recording.result, [Slot(leaving.source) for leaving in recording.leaving]),  # type: ignore[arg-type]
        [(graph.inputs.index(value), output) for value, output in updates],
    )


def _reassignments(recording: Recording, where: str) -> list[tuple[Value, int]]:
    """A buffer that is given a new tensor becomes one that is written."""
    inputs = {id(tensor): value for value, tensor in recording.examples.items()}
    updates = {}
    for place, template in recording.stores:
        if isinstance(place, End) or place not in recording.reads:
            continue  # No later call depends on it.
        value = inputs.get(id(place.get()))
        if value is not None and isinstance(template, Slot):
            output: Any = recording.leaving[template.index].source
            new = recording.graph.outputs[output]
            if (str(new.shape), new.dtype) == (str(value.shape), value.dtype):
                updates[value] = output
                continue
        if not recording.reads[place].matches(template, Found()):
            problem = f"it changes {place}, which its next call would read"
            raise cannot_convert(problem, "Keep such state in a buffer of a fixed shape", where)
    return list(updates.items())
