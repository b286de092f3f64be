"""Kernels for scalar rules: one generated loop, at every size and for every real dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cuda.loops import layouts
from oarlock.backends.cuda.loops.formula import Formula, formula_of
from oarlock.backends.cuda.loops.layouts import Key, Layout
from oarlock.backends.cuda.loops.maps import plan_map
from oarlock.backends.cuda.runtime.kernel import Launch
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.shared.expressions import converted
from oarlock.foundation.dtypes import FLOAT32, HALF, Array, NumpyDType, numpy_dtype
from oarlock.foundation.errors import invalid
from oarlock.foundation.scalar import ScalarRule, expressions

_MOST_PLANS = 4096


class _Plan(NamedTuple):
    allocate: Callable[[], Array]
    launch: Launch


@functools.lru_cache(maxsize=4096)
def formula_for(
    rule: ScalarRule,
    input_dtypes: tuple[NumpyDType, ...],
    result_dtypes: tuple[NumpyDType, ...] | None = None,
) -> Formula | None:
    """None if the rule uses more of NumPy than loops have.

    By default there is one result, of NumPy's dtype, or a half if the last input is one.
    """
    try:
        results = expressions(rule, len(input_dtypes))
        if result_dtypes is None:
            (dtype,) = formula_of(results, input_dtypes).result_dtypes
            is_half = dtype == FLOAT32 and input_dtypes[-1] in HALF
            result_dtypes = (input_dtypes[-1] if is_half else dtype,)
        pairs = zip(results, result_dtypes, strict=True)
        return formula_of([converted(*pair) for pair in pairs], input_dtypes)
    except Exception:  # Rules are users' code, and may use any part of NumPy.
        return None


def _no_loop(*arrays: Any) -> Any:
    raise invalid("GPU loop", "a rule that it can compile", [str(x.dtype) for x in arrays])


def map_kernel(
    rule: ScalarRule,
    dtype_of: Callable[..., NumpyDType] | None = None,
    otherwise: Callable[..., Any] = _no_loop,
) -> Callable[..., Array]:
    """A kernel that applies `rule` to broadcast arrays, of which 0-d ones may be on the host.

    `dtype_of` gives the result's dtype from the arrays. `otherwise` takes them if no loop can.
    """
    plans: dict[tuple[Key, ...], _Plan | None] = {}

    def kernel(*arrays: Any) -> Any:
        keys = layouts.keys_of(arrays)
        try:
            plan = plans[keys]
        except KeyError:
            if len(plans) >= _MOST_PLANS:
                plans.clear()
            plan = plans[keys] = _plan(rule, dtype_of and (dtype_of(*arrays),), keys)
        if plan is None:
            return otherwise(*arrays)
        result = plan.allocate()
        plan.launch(result, *arrays)
        return result

    return kernel


def _plan(rule: ScalarRule, result_dtypes: Any, keys: tuple[Key, ...]) -> _Plan | None:
    inputs = layouts.layouts_from(keys)
    formula = formula_for(rule, tuple(x.dtype for x in inputs), result_dtypes)
    if formula is None:
        return None
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    dtype = numpy_dtype(formula.result_dtypes[0])
    result = layouts.dense(dtype, shape, layouts.order_among(shape, inputs))
    return _Plan(result.allocator(), plan_map(formula, [result], inputs))


@functools.lru_cache(maxsize=1024)
def _optional_kernel(rule: ScalarRule) -> Callable[..., Any]:
    return map_kernel(rule, otherwise=lambda *arrays: None)


def try_map(rule: ScalarRule, arrays: Sequence[Array]) -> Array | None:
    """The result of `rule` on broadcast arrays, if a generated loop can compute it."""
    result: Array | None = _optional_kernel(rule)(*arrays)
    return result


def update_kernel(
    rule: ScalarRule, updated: int, otherwise: Callable[..., Any] = _no_loop
) -> Callable[..., Any]:
    """A kernel that writes the results of `rule` into its first `updated` arguments.

    Those have one shape. The others are Python's numbers, or arrays that broadcast to that shape
    and overlap none that is updated.
    """

    @functools.lru_cache(maxsize=_MOST_PLANS)
    def plan(keys: tuple[Key, ...]) -> Launch | None:
        inputs: list[Layout] = layouts.layouts_from(keys)
        dtypes = tuple(x.dtype for x in inputs)
        formula = formula_for(rule, dtypes, dtypes[:updated])
        return formula and plan_map(formula, inputs[:updated], inputs)

    def kernel(*arguments: Any) -> Any:
        targets, dtype = arguments[:updated], computed_as(arguments[0].dtype)
        arrays = [np.array(x, dtype) if isinstance(x, int | float) else x for x in arguments]
        if (launch := plan(layouts.keys_of(arrays))) is None:
            return otherwise(*arguments)
        launch(*targets, *arrays)
        return targets if updated > 1 else targets[0]

    return kernel
