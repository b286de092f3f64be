"""Kernels for scalar rules: NumPy for small arrays, and a generated loop for large float32 ones."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import LARGE, copy_into, empty_like, layout_priority
from oarlock.backends.cpu.native import elementwise as native
from oarlock.backends.cpu.native.formula import COMPARISONS
from oarlock.backends.cpu.runtime.kernel import Launch
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, HALF, Array
from oarlock.foundation.scalar import ScalarRule

# NumPy makes a pass for each function in a rule, so with several a loop pays off sooner.
_LARGE_FOR_COMPOUND_RULES = 2**13
# These write so little that only threads beat NumPy.
_LARGE_FOR_COMPARISONS = 2**19
_MOST_LAUNCHES = 1024


def _least_size_for_a_loop(rule: ScalarRule) -> int:
    if not isinstance(rule, np.ufunc):
        return _LARGE_FOR_COMPOUND_RULES
    return _LARGE_FOR_COMPARISONS if rule.__name__ in COMPARISONS else LARGE


def map_kernel(rule: ScalarRule, arity: int | None = None) -> Callable[..., Array]:
    """A kernel that applies `rule` to broadcast arrays. `arity` makes small calls cheaper."""
    large = _least_size_for_a_loop(rule)

    def general(*arrays: Array) -> Any:
        dtype = arrays[-1].dtype
        if dtype in HALF:
            result = rule(*(a.astype(FLOAT32) if a.dtype in HALF else a for a in arrays))
            return result.astype(dtype) if result.dtype == FLOAT32 else result
        if dtype == FLOAT32:
            for x in arrays:
                if x.size >= large:
                    out = try_map(rule, arrays)
                    return rule(*arrays) if out is None else out
        return rule(*arrays)

    def unary(x: Array) -> Any:
        return rule(x) if x.size < large and x.itemsize != 2 else general(x)

    def binary(x: Array, y: Array) -> Any:
        return rule(x, y) if x.size < large > y.size and x.itemsize != 2 else general(x, y)

    return unary if arity == 1 else binary if arity == 2 else general


def try_map(rule: ScalarRule, arrays: Sequence[Array]) -> Array | None:
    """The result of `rule` on broadcast arrays, if a generated loop can compute it."""
    formula = native.formula_for(rule, *[x.dtype for x in arrays])
    if formula is None or len(formula.results) != 1:
        return None
    largest = max(arrays, key=layout_priority)
    same_shape = all(not x.ndim or x.shape == largest.shape for x in arrays)
    shape = largest.shape if same_shape else np.broadcast(*arrays).shape
    out = empty_like(largest, shape, formula.result_dtypes[0])
    return out if out.size and _try_loop(rule, 1, (out, *arrays)) else None


def generated_kernel(rule: ScalarRule) -> Callable[..., Array]:
    """A `map_kernel` for a rule that NumPy is so slow at that a loop wins at every size."""
    in_numpy = map_kernel(rule)

    @widening_halves
    def kernel(*arrays: Array) -> Array:
        broadcast = np.broadcast(*arrays)
        if arrays[0].dtype != FLOAT32 or not broadcast.size:
            return in_numpy(*arrays)
        out = empty_like(arrays[-1], broadcast.shape)
        inputs = [_dense_like(out, x) for x in arrays]
        key = rule, current_target(), out.size
        if (launch := _launches.get(key)) is None:
            loop = native.plan_dense(out.size, 1 + len(inputs))
            launch = _remember(key, native.prepare(rule, loop, [out], [*inputs]))
        launch([out, *inputs])
        return out

    return kernel


def _dense_like(model: Array, x: Array) -> Array:
    if x.shape == model.shape and x.strides == model.strides:
        return x
    dense = empty_like(model)
    copy_into(dense, x)
    return dense


def update_kernel(rule: ScalarRule, updated: int) -> Callable[..., Any]:
    """A kernel that writes the results of `rule` into its first `updated` arguments.

    The arguments are arrays of one shape and dtype, 0-d arrays and Python floats. No other
    argument overlaps an updated one.
    """
    # Any longer rule makes so many temporaries in NumPy that a loop wins at every size.
    large = LARGE if isinstance(rule, np.ufunc) else 2

    def kernel(*arguments: Any) -> Any:
        targets = arguments[:updated]
        if targets[0].size < large or not _try_loop(rule, updated, targets + arguments):
            results = rule(*arguments)
            for target, result in zip(targets, results if updated > 1 else (results,), strict=True):
                target[...] = result
        return targets if updated > 1 else targets[0]

    return kernel


def _can_compile(rule: ScalarRule, outputs: list[Array], inputs: list[Any]) -> bool:
    if not all(type(x) is float or (type(x) is np.ndarray and x.flags.aligned) for x in inputs):
        return False
    formula = native.formula_for(rule, *map(native.dtype_of, inputs))
    return formula is not None and formula.result_dtypes == [x.dtype for x in outputs]


_launches: dict[Any, Launch] = {}


def _remember(key: Any, launch: Launch) -> Launch:
    if len(_launches) >= _MOST_LAUNCHES:
        _launches.clear()
    _launches[key] = launch
    return launch


def _try_loop(rule: ScalarRule, results: int, operands: tuple[Any, ...]) -> bool:
    """Run `rule` as a generated loop if it can be one. `operands` are its results, then inputs."""
    kinds = [(x.dtype, x.shape, x.strides) if type(x) is np.ndarray else type(x) for x in operands]
    key: tuple[Any, ...] = (rule, current_target(), *kinds)
    launch = _launches.get(key)
    if launch is None:
        outputs, inputs = list(operands[:results]), list(operands[results:])
        if not _can_compile(rule, outputs, inputs):
            return False
        loop = native.plan(outputs[0].shape, [x for x in operands if type(x) is not float])
        if not native.is_vectorisable(loop):
            aligned = _in_layout_of(outputs[0], inputs)
            return aligned is not None and _try_loop(rule, results, (*outputs, *aligned))
        launch = _remember(key, native.prepare(rule, loop, outputs, inputs))
    launch(operands)
    return True


def _in_layout_of(model: Array, inputs: list[Any]) -> list[Any] | None:
    """The inputs, with copies of those that run along memory in another direction, if any do."""
    if native.plan(model.shape, [model]).steps != (1,):
        return None
    aligned = list(inputs)
    for position, x in enumerate(inputs):
        if (
            type(x) is not float
            and x.shape == model.shape
            and native.plan(model.shape, [model, x]).steps[1] not in (0, 1)
        ):
            aligned[position] = empty_like(model, dtype=x.dtype)
            copy_into(aligned[position], x)
    return None if all(map(operator.is_, aligned, inputs)) else aligned
