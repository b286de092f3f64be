"""The layer that `jit.load` returns."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from oarlock.backends import devices
from oarlock.compiler.program import Program
from oarlock.core.graph import Graph
from oarlock.core.interpreter import bind_inputs
from oarlock.core.mutation import overwrite, write
from oarlock.core.node import Leaf
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.transfer import beside_inputs, transferred
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.saving.contents import Method, Trace, Weight
from oarlock.jit.saving.fields import malformed
from oarlock.nn.layer import Layer
from oarlock.nn.naming import unique_name
from oarlock.nn.parameter import Parameter
from oarlock.tensor.creation import to_tensor


class TranslatedLayer(Layer):
    """A saved program as a layer, with its methods and weights. `jit.load` makes one.

    A method takes tensors by position, and returns one tensor or a flat list of them.
    """

    def __init__(self, programs: Mapping[str, Method], persistable_vars: Iterable[Weight]) -> None:
        super().__init__()
        self._methods = {name: _Runner(name, method) for name, method in programs.items()}
        for name in programs:
            require_method_name(name)
        for weight in persistable_vars:
            self._add_weight(weight)
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        """Run the saved `forward`."""
        return self._run("forward", *inputs)

    def program(self, method_name: str = "forward") -> Graph:
        """The method's graph in the present mode, to print."""
        return self._runner(method_name).trace(self.training).graph

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_methods", ()):
            return functools.partial(self._run, name)
        return super().__getattr__(name)

    def _interface(self) -> tuple[list[InputSpec], list[str]]:
        """The inputs of `forward`, and the names of its outputs."""
        method = self._runner("forward").method
        trace = method.evaluating
        names = method.input_names or [f"x{position}" for position in range(trace.argument_count)]
        inputs = [
            InputSpec([size if type(size) is int else None for size in x.shape], x.dtype, name)
            for name, x in zip(names, trace.graph.inputs, strict=False)
        ]
        return inputs, [f"fetch_name_{position}" for position in range(trace.result_count)]

    def _sources_to_save(self) -> dict[str, Any]:
        """What `jit.save` takes for each method."""
        return {name: runner.method for name, runner in self._methods.items()}

    def _runner(self, name: str) -> _Runner:
        if name not in self._methods:
            raise invalid("TranslatedLayer", f"a saved method, one of {list(self._methods)}", name)
        return self._methods[name]

    def _run(self, name: str, *inputs: Any) -> Any:
        runner = self._runner(name)
        trace = runner.trace(self.training)
        results = runner.run(trace, inputs, [self._weight(key) for key in trace.weights])
        return results[0] if len(results) == 1 else results or None

    def _add_weight(self, weight: Weight) -> None:
        tensor = transferred("jit.load", wrap(weight.array), devices.current())
        if weight.role == "parameter":
            tensor = Parameter(tensor, weight.trainable)
        else:
            tensor.stop_gradient = not weight.trainable
        # Optimizers key their state by name, and a program may be loaded twice.
        tensor.name = unique_name(weight.name)
        for key in weight.keys:
            *path, name = key.split(".")
            owner: Layer = self
            for part in path:
                owner = owner._sub_layers.get(part) or owner.add_sublayer(part, Layer())
            (owner._parameters if weight.role == "parameter" else owner._buffers)[name] = tensor
            if weight.role == "transient_buffer":
                owner._non_persistable_buffer_names_set.add(name)

    def _weight(self, key: str) -> Tensor:
        """Looked up at each call, since a program may assign another tensor."""
        *path, name = key.split(".")
        owner: Layer = self
        for part in path:
            owner = owner._sub_layers[part]
        tensor: Tensor = (owner._parameters if name in owner._parameters else owner._buffers)[name]
        return tensor


def require_method_name(name: str) -> None:
    """A saved method must not hide, or be hidden by, an attribute that every layer has."""
    is_taken = name.startswith("__") or name in _blank_attributes()
    if not name.isidentifier() or (is_taken and name != "forward"):
        raise malformed("a method's name that a layer does not use", name)


@functools.cache
def _blank_attributes() -> frozenset[str]:
    return frozenset(dir(TranslatedLayer({}, [])))


class _Runner:
    """A saved method and its compiled code. Copies of a layer share it."""

    def __init__(self, name: str, method: Method) -> None:
        self.name = f"TranslatedLayer.{name}"
        self.method = method
        traces = {method.evaluating, method.training}
        self._programs = {each: Program(each.graph) for each in traces if isinstance(each, Trace)}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self.name}: cannot be pickled. Use jit.save and jit.load")

    def trace(self, training: bool) -> Trace:
        trace = self.method.training if training else self.method.evaluating
        if isinstance(trace, str):
            raise RuntimeError(
                f"{self.name}: could be saved for eval mode only, because of {trace}"
            )
        return trace

    @beside_inputs
    def run(self, trace: Trace, inputs: Sequence[Any], weights: list[Tensor]) -> list[Tensor]:
        if len(inputs) != trace.argument_count:
            raise invalid(self.name, f"{trace.argument_count} input(s)", len(inputs))
        tensors = [*map(self._as_tensor, inputs), *weights]
        self._refuse_written_aliases(trace, tensors)
        targets = [tensors[position] for position in trace.updated]
        for target in targets:
            storage_of(target).track_savers()
        try:
            outputs = self._programs[trace](tensors)
        except ValueError:
            self._explain_mismatch(trace, tensors)
            raise
        for target, value in zip(targets, outputs[trace.result_count :], strict=True):
            value = transferred(self.name, value, devices.device_of(target._data))
            # This call's own backward still needs the old value.
            storage_of(target).release_savers()
            (overwrite if isinstance(target._edge, Leaf) else write)(self.name, target, value)
        return outputs[: trace.result_count]

    def _as_tensor(self, given: Any) -> Tensor:
        if not isinstance(given, Tensor | np.ndarray):
            raise wrong_type(self.name, "tensors or arrays, one by one", type(given).__name__)
        return given if isinstance(given, Tensor) else to_tensor(given)

    def _refuse_written_aliases(self, trace: Trace, tensors: list[Tensor]) -> None:
        """In the graph, a write to one input does not show in another."""
        if trace.updated:
            memories = Counter(id(tensor._storage or tensor) for tensor in tensors)
            for position in trace.updated:
                if memories[id(tensors[position]._storage or tensors[position])] > 1:
                    needs = f"input {position}, which it writes to, in memory of its own"
                    raise invalid(self.name, needs, "another input that shares it")

    def _explain_mismatch(self, trace: Trace, tensors: list[Tensor]) -> None:
        try:
            bind_inputs(trace.graph, tensors, {})
        except ValueError as error:
            count = trace.argument_count
            needs = ", ".join(f"{x.dtype}{list(x.shape)}" for x in trace.graph.inputs[:count])
            got = ", ".join(f"{x._data.dtype}{list(x._data.shape)}" for x in tensors[:count])
            raise invalid(
                self.name, f"the inputs it was saved for, ({needs})", f"({got}). {error}"
            ) from None
