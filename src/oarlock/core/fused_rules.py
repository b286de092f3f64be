"""Running the gradient rule of a large elementwise op as one loop.

A rule is written in ops, each of which would make its own pass over memory. So it is traced once,
and the scalar rules of its ops are composed. The loop does the same arithmetic in the same order.
"""

from __future__ import annotations

import functools
from typing import Any

from numpy import ndarray

from oarlock.backends.cpu.elementwise import try_map
from oarlock.backends.devices import gpu, is_array
from oarlock.backends.shared.expressions import converted
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.mode import current_mode
from oarlock.core.op import Function, Fusion
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import trace
from oarlock.foundation.dtypes import FLOAT32, FLOATING
from oarlock.foundation.probes import Activity, probed
from oarlock.foundation.scalar import Expr, ScalarRule

_MOST_VERSIONS = 64


class FusedRule:
    """Stands in for `rule`, whose ops must not depend on the shapes of its tensors."""

    def __init__(self, name: str, rule: Function) -> None:
        self.name, self._rule = name, rule
        # By the tensors' dtype and the rule's attributes. None where its ops make no loop.
        self._versions: dict[tuple[Any, ...], ScalarRule | None] = {}

    def __call__(self, *arguments: Any) -> Any:
        mode = current_mode()
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        is_plain = tensors and not mode.recording and mode.interceptor is None
        if is_plain and (loop := _loop_for([x._data for x in tensors])) is not None:
            scalar = self._version(arguments, tensors)
            if scalar is not None and (result := self._run(loop, scalar, tensors)) is not None:
                return wrap(result)
        return self._rule(*arguments)

    @probed(Activity.OP)
    def _run(self, loop: Function, scalar: ScalarRule, tensors: list[Tensor]) -> Any:
        return loop(scalar, [x._data for x in tensors])

    def _version(self, arguments: tuple[Any, ...], tensors: list[Tensor]) -> ScalarRule | None:
        key = (tensors[0]._data.dtype, *(x for x in arguments if not isinstance(x, Tensor)))
        if key not in self._versions:
            if len(self._versions) >= _MOST_VERSIONS:
                self._versions.clear()
            self._versions[key] = _composed(self._traced(arguments, tensors))
        return self._versions.get(key)

    def _traced(self, arguments: tuple[Any, ...], tensors: list[Tensor]) -> Graph:
        def call(*traced: Tensor) -> list[Tensor]:
            rest = iter(traced)
            return [self._rule(*(next(rest) if isinstance(x, Tensor) else x for x in arguments))]

        return trace(call, [wrap(x._data) for x in tensors])


def _loop_for(arrays: list[Any]) -> Function | None:
    """The `try_map` of the back end that holds the arrays, if it has loops for their dtype."""
    dtype, on_host = arrays[0].dtype, [x for x in arrays if type(x) is ndarray]
    if any(x.dtype != dtype for x in arrays):
        return None
    if len(on_host) == len(arrays):
        return try_map if dtype == FLOAT32 else None
    if dtype not in FLOATING or any(x.ndim for x in on_host) or not all(map(is_array, arrays)):
        return None
    gpu().enter()
    on_gpu: Function = gpu().elementwise.try_map
    return on_gpu


def _composed(graph: Graph) -> ScalarRule | None:
    """The one scalar rule that does the work of several instructions, if there is one."""
    steps = [each for each in graph.instructions if isinstance(each, Instruction)]
    if (
        len(steps) < 2
        or not all(map(_is_scalar, steps))
        or any(x.ndim or x.dtype not in FLOATING for x in graph.constants)
    ):
        return None
    return functools.partial(_evaluate, graph, steps)


def _is_scalar(step: Instruction) -> bool:
    """Whether the op's scalar rule tells all that it does."""
    return (
        step.op.fusion is Fusion.ELEMENTWISE
        and step.op.scalar is not None
        and all(type(argument) in (Value, int, float) for argument in step.arguments)
    )


def _evaluate(graph: Graph, steps: list[Instruction], *inputs: Any) -> Any:
    known: dict[Any, Any] = dict(zip(graph.inputs, inputs, strict=True))
    for value, array in graph.constants.items():
        known[value] = converted(Expr("constant", value=float(array)), value.dtype)
    for step in steps:
        assert step.op.scalar is not None
        (result,) = filter(None, step.results)
        expr = step.op.scalar(*step.op.map_inputs(known.get, step.arguments))
        known[result] = converted(expr, result.dtype)
    return known[graph.outputs[0]]
