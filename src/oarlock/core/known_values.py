"""What small traced tensors hold, if they were computed from literals and sizes alone.

This is how `reshape(x, [shape(x)[0], -1])` stays symbolic. Contents are worked out only when
somebody reads them, since that may add guards. Tensors from outside the trace are never literals:
they may change between calls.
"""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core.graph import Value, map_sizes
from oarlock.core.mode import announce_refusal, current_mode
from oarlock.core.op import Fusion, Op
from oarlock.core.saved import Constant
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import UFUNCS, Symbolic, as_float32, as_float64, specialized
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import unsupported

MOST_ELEMENTS = 64
# Past this, a counter that decides a `break` must become a region, or the loop would unroll whole.
_MOST_FIXED_STEPS = 64

_OBJECT = np.dtype(object)
_SYMBOLIC_DTYPES = (dtypes.INT32, dtypes.INT64, dtypes.FLOAT32, dtypes.FLOAT64)
# For floats, Python's result of these need not round to the kernel's.
_FOR_INTEGERS_ONLY = (np.power, np.floor_divide, np.remainder)
# These declare no scalar rule, since a fused loop could not check their divisors.
_DIVISIONS = {"floor_divide": np.floor_divide, "remainder": np.remainder}


@dataclass(eq=False, slots=True)
class _Recipe:
    dtype: NumpyDType
    # An op and its arguments, with recipes for tensors.
    call: tuple[Op, list[Any]] | None
    # Of dtype object if any element is symbolic.
    contents: Array | None = None


class KnownValues:
    """One tracer's share of the knowledge."""

    def __init__(self) -> None:
        self.recipes: dict[Value, _Recipe] = {}

    def note(self, op: Op, arguments: tuple[Any, ...], results: tuple[Value | None, ...]) -> None:
        """Told of each op call, with Tensors among its arguments."""
        result = results[0]
        if op.effects or len(results) > 1 or result is None or not _is_small(result):
            return
        if all(map(_recipe_of, op.tensors_among(arguments))):
            self.recipes[result] = _Recipe(result.dtype, (op, op.map_inputs(_recipe_of, arguments)))


def is_tracing() -> bool:
    """Whether op calls are being recorded rather than run."""
    interceptor = current_mode().interceptor
    while interceptor is not None and interceptor.known_values is None:
        interceptor = interceptor.outer
    return interceptor is not None


def require_eager(op: str, remedy: str = "Do that outside it") -> None:
    """For what goes through no op, and so would happen once and never when the graph runs."""
    if is_tracing():
        announce_refusal(f"it calls {op}, which a graph would not repeat", remedy)
        raise unsupported(op, "a call inside a traced function")


def known_contents(x: Tensor) -> Array | None:
    """The elements of a traced tensor, to read, of which some may be symbolic; or None."""
    wanted = _recipe_of(x)
    if wanted is None:
        return None
    # A counter that a Python loop advances makes a chain too long for recursion.
    stack = [wanted]
    while stack:
        recipe = stack.pop()
        if recipe.contents is None and recipe.call is not None:
            op, arguments = recipe.call
            if missing := [each for each in op.tensors_among(arguments) if each.contents is None]:
                stack += [recipe, *missing]
            else:
                with devices.using(devices.Device.CPU):
                    recipe.contents = _compute(op, arguments, recipe.dtype)
    return wanted.contents


def fixed_contents(x: Tensor) -> Array | None:
    """The contents, if a few ops made them from literals and fixed sizes. This adds no guard."""
    root = _recipe_of(x)
    pending = [] if root is None else [root]
    for _ in range(_MOST_FIXED_STEPS):
        if not pending:
            # An op that fails must do so only if the graph reaches it.
            with contextlib.suppress(ValueError, IndexError):
                return known_contents(x)
            break
        if (call := pending.pop().call) is not None:
            op, arguments = call
            if _symbols_among(arguments):
                break
            pending += op.tensors_among(arguments)
    return None


def pinned(contents: Array, dtype: NumpyDType) -> Array:
    """The contents as true numbers, under guards if any was symbolic."""
    if contents.dtype != _OBJECT:
        return contents
    return np.array([specialized(x) for x in contents.flat]).astype(dtype).reshape(contents.shape)


def _is_small(value: Value) -> bool:
    is_static = not any(isinstance(size, Symbolic) for size in value.shape)
    return is_static and math.prod(value.shape) <= MOST_ELEMENTS


def _recipe_of(x: Tensor) -> _Recipe | None:
    data = x._data
    if type(x) is Constant:
        return _Recipe(data.dtype, None, data)
    interceptor = current_mode().interceptor if isinstance(data, Value) else None
    while interceptor is not None:
        if interceptor.known_values is not None and data in interceptor.known_values.recipes:
            return interceptor.known_values.recipes[data]
        interceptor = interceptor.outer
    return None


def _symbols_among(arguments: list[Any]) -> list[Symbolic]:
    sizes: list[Symbolic] = []
    map_sizes(sizes.append, tuple(arguments))
    return sizes


def _compute(op: Op, arguments: list[Any], dtype: NumpyDType) -> Array:
    inputs = op.tensors_among(arguments)
    sizes = _symbols_among(arguments)
    if dtype in _SYMBOLIC_DTYPES and (sizes or any(x.contents.dtype == _OBJECT for x in inputs)):
        elements = _compute_symbolically(op, arguments, dtype)
        if elements is not None:
            return _in_dtype(np.asarray(elements, _OBJECT), dtype)
    elif op.scalar in UFUNCS and dtype == dtypes.BOOL and inputs[0].dtype in _SYMBOLIC_DTYPES:
        # A comparison needs a guard on its outcome alone.
        return np.asarray(_elementwise(op.scalar, inputs), dtype)
    numeric = map_sizes(specialized, tuple(arguments))
    arrays = op.map_inputs(lambda x: pinned(x.contents, x.dtype).copy(), numeric)
    return np.asarray(op.kernel(*arrays))


def _compute_symbolically(op: Op, arguments: list[Any], dtype: NumpyDType) -> Any:
    inputs = op.tensors_among(arguments)
    if op.only_moves or op.fusion is Fusion.VIEW:
        # With inputs, a size among the attributes is a position. Without, it is an element.
        arguments = map_sizes(specialized, tuple(arguments)) if inputs else arguments
        arguments = [_OBJECT if isinstance(each, np.dtype) else each for each in arguments]
        return op.kernel(*op.map_inputs(lambda x: x.contents.astype(_OBJECT), arguments))
    rule = _DIVISIONS.get(op.name, op.scalar)
    is_exact = dtype in dtypes.INTEGER or rule not in _FOR_INTEGERS_ONLY
    is_plain = op.fusion is Fusion.ELEMENTWISE and len(inputs) == len(arguments)
    return _elementwise(rule, inputs) if is_plain and is_exact and rule in UFUNCS else None


def _elementwise(rule: Any, inputs: list[_Recipe]) -> Any:
    arrays = [np.asarray(x.contents).astype(_OBJECT) for x in inputs]
    return np.frompyfunc(UFUNCS[rule], len(arrays), 1)(*arrays)


def _in_dtype(elements: Array, dtype: NumpyDType) -> Array:
    def converted(x: Any) -> Any:
        if dtype in dtypes.INTEGER:
            return math.trunc(x)
        return as_float32(x) if dtype == dtypes.FLOAT32 else as_float64(x)

    values = list(map(converted, elements.flat))
    is_symbolic = any(isinstance(value, Symbolic) for value in values)
    return np.array(values, _OBJECT if is_symbolic else dtype).reshape(elements.shape)
