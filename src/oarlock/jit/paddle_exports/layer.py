"""The layer that `jit.load` makes of Paddle's exports."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.core.graph import Graph
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.paddle_exports.files import Export
from oarlock.jit.paddle_exports.method import ExportedMethod
from oarlock.jit.paddle_exports.program import Program
from oarlock.jit.saving.contents import Weight
from oarlock.jit.saving.translated_layer import TranslatedLayer, require_method_name
from oarlock.jit.static_function import StaticFunction
from oarlock.nn.state import store_channels_last


class ExportedLayer(TranslatedLayer):
    """A model that Paddle exported. As in Paddle, its weights have keys such as `param_0`."""

    def __init__(self, exports: Mapping[str, Export]) -> None:
        super().__init__({}, [])
        self._exported: dict[str, ExportedMethod] = {}
        self._weight_keys: dict[str, list[str]] = {}
        known: dict[str, tuple[str, Array]] = {}
        for name, (program, arrays) in exports.items():
            require_method_name(name)
            self._exported[name] = ExportedMethod(name, program)
            self._weight_keys[name], filters = [], _filters(program)
            for weight in program.weights:
                # Each method's file repeats the weights that it shares with others.
                array = arrays[weight.name]
                if weight.name not in known or not _is_same(known[weight.name][1], array):
                    key = f"param_{len(self._parameters)}"
                    self._add_weight(
                        Weight((key,), weight.name, "parameter", weight.trainable, array)
                    )
                    if weight.number in filters and array.ndim > 2:
                        store_channels_last(self._weight(key))
                    known[weight.name] = key, array
                self._weight_keys[name].append(known[weight.name][0])

    def program(self, method_name: str = "forward") -> Graph:
        """The graph that the method's latest call ran, to print."""
        return self._method(method_name).graph()

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_exported", ()):
            return functools.partial(self._run, name)
        return super().__getattr__(name)

    def _interface(self) -> tuple[list[InputSpec], list[str]]:
        method = self._method("forward")
        return method.specs, [output.name for output in method.program.outputs]

    def _sources_to_save(self) -> dict[str, Any]:
        return {
            name: StaticFunction(functools.partial(self._run, name), method.specs, full_graph=True)
            for name, method in self._exported.items()
        }

    def _method(self, name: str) -> ExportedMethod:
        if name not in self._exported:
            raise invalid("TranslatedLayer", f"a saved method, one of {list(self._exported)}", name)
        return self._exported[name]

    def _run(self, name: str, *inputs: Any) -> Any:
        results = self._method(name)(inputs, list(map(self._weight, self._weight_keys[name])))
        return results[0] if len(results) == 1 else results or None


def _filters(program: Program) -> set[int]:
    convolutions = (each for each in program.body.walk() if "conv" in each.name)
    return {number for each in convolutions for number in each.operands[1:2]}


def _is_same(first: Array, second: Array) -> bool:
    return first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True)
