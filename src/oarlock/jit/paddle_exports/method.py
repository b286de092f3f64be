"""One exported program as a function, compiled if it can be."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np

from oarlock.autograd import no_grad
from oarlock.core.graph import Graph
from oarlock.core.known_values import is_tracing, require_eager
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.jit.errors import ConversionWarning
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.paddle_exports.planning import plan_program
from oarlock.jit.paddle_exports.program import Declared, Program
from oarlock.jit.paddle_exports.running import run_plan
from oarlock.jit.static_function import StaticFunction
from oarlock.tensor import assign, to_tensor

# Warnings point at the caller of the layer.
_STACK_LEVEL = 6


class ExportedMethod:
    """Traced at its first call, with open sizes as symbols. Copies of a layer share it."""

    def __init__(self, name: str, program: Program) -> None:
        self.name = f"TranslatedLayer.{name}"
        self.program = program
        self.specs = [InputSpec(x.type.shape, x.type.dtype, x.name) for x in program.inputs]
        self._plan = plan_program(program)
        # A graph has no value for an array whose length its loops decide.
        self._has_arrays = "create_array" in program.op_counts()
        self._compiled = StaticFunction(self._interpret, [self.specs], full_graph=True)
        self._is_compilable = not self._has_arrays

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self.name}: cannot be pickled. Use jit.save and jit.load")

    @beside_inputs
    def __call__(self, inputs: Sequence[Any], weights: list[Tensor]) -> list[Tensor]:
        tensors = self._checked(inputs)
        if is_tracing() or not self._is_compilable:
            return self._interpret(tensors, weights)
        try:
            outputs: list[Tensor] = self._compiled(tensors, weights)
            return outputs
        except Exception as error:
            # A ConversionError's own remedy is for source code, which the user does not have.
            cause = error.__cause__ or error
            reason = " ".join([f"{cause}.", *getattr(cause, "__notes__", ())])
        # If this raises too, the fault is the call's, and the program may yet compile.
        outputs = self._interpret(tensors, weights)
        self._is_compilable = False
        message = f"{self.name}: cannot be compiled, and runs op by op from now on: {reason}"
        warnings.warn(message, ConversionWarning, stacklevel=_STACK_LEVEL)
        return outputs

    def graph(self) -> Graph:
        """The graph that the latest call ran."""
        return self._compiled._graphs(compiled=False)["traced"]

    def _checked(self, inputs: Sequence[Any]) -> list[Tensor]:
        declared = self.program.inputs
        if len(inputs) != len(declared):
            raise invalid(self.name, f"{len(declared)} input(s)", len(inputs))
        tensors: list[Tensor] = []
        for given, wanted in zip(inputs, declared, strict=True):
            if not isinstance(given, Tensor | np.ndarray):
                raise wrong_type(self.name, "tensors or arrays, one by one", type(given).__name__)
            tensor = given if isinstance(given, Tensor) else to_tensor(given)
            if not _fits(tensor, wanted.type):
                got = f"{tensor._data.dtype}{list(tensor.shape)}"
                raise invalid(self.name, f"{wanted.type} for the input {wanted.name!r}", got)
            tensors.append(tensor)
        return tensors

    def _interpret(self, inputs: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
        if self._has_arrays:
            require_eager("an exported program with tensor arrays")
        variables = (*self.program.inputs, *self.program.weights)
        given = {x.number: tensor for x, tensor in zip(variables, inputs + weights, strict=True)}
        # Mappings return operands and views freely, but no result may share another's memory.
        results = [result.clone() for result in run_plan(self._plan, given)]
        count = len(self._plan.results)
        with no_grad():
            for number, value in zip(self._plan.assigned, results[count:], strict=True):
                assign(value, given[number])
        return results[:count]


def _fits(x: Tensor, declared: Declared) -> bool:
    shape = x._data.shape
    return (x._data.dtype, len(shape)) == (declared.dtype, len(declared.shape)) and all(
        wanted == -1 or wanted == size for size, wanted in zip(shape, declared.shape, strict=True)
    )
