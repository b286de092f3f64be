"""The kernel of a fused group on the GPU: it settles the layout, and runs one loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cuda.loops import layouts
from oarlock.backends.cuda.loops.formula import Formula, formula_of
from oarlock.backends.cuda.loops.layouts import Key, Layout
from oarlock.backends.cuda.loops.maps import plan_map
from oarlock.backends.cuda.loops.reduction_source import Total, accumulator
from oarlock.backends.cuda.loops.reductions import plan_reduction
from oarlock.backends.cuda.runtime.kernel import Launch
from oarlock.backends.shared.expressions import NoFormula, Reduced, converted
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType, numpy_dtype
from oarlock.foundation.errors import invalid
from oarlock.foundation.scalar import Expr, ScalarRule, averaging

__all__ = ["Formula", "FusedKernel", "can_emit", "can_reduce", "formula_of"]

# A kernel meets the same few layouts again and again.
_MOST_PLANS = 16
_JOINS: dict[Any, str] = {
    np.add: "add",
    averaging: "add",
    np.maximum: "maximum",
    np.minimum: "minimum",
    np.logical_or: "bitwise_or",
}


def can_reduce(rule: ScalarRule | None) -> bool:
    return rule in _JOINS


def can_emit(results: Sequence[Expr], input_dtypes: Sequence[NumpyDType]) -> bool:
    try:
        formula_of(results, input_dtypes)
    except NoFormula:
        return False
    return True


class _Plan(NamedTuple):
    stored: list[Callable[[], Array]]
    totals: list[Callable[[], Array]]
    launch: Launch


class FusedKernel:
    """Computes `stored`, and then `reduced` along `axes`, from operands broadcast to `shape`.

    The operands have any dtypes but complex ones, and one that is 0-d may be on the host. Halves
    are computed as float32, so a stored half must be `converted`.
    """

    def __init__(
        self,
        shape: Shape,
        operand_dtypes: Sequence[NumpyDType],
        stored: Sequence[Expr],
        reduced: Sequence[Reduced] = (),
        axes: tuple[int, ...] = (),
    ) -> None:
        terms = [_term(each, operand_dtypes) for each in reduced]
        self.formula = formula_of([*stored, *terms], operand_dtypes)
        self._shape, self._axes, self._reduced = tuple(shape), axes, reduced
        self._stored_dtypes = self.formula.result_dtypes[: len(stored)]
        self._plans: dict[tuple[Key, ...], _Plan] = {}

    def __call__(self, *operands: Array) -> Any:
        """Like any op's kernel, it returns a tuple only for several results."""
        keys = layouts.keys_of(operands)
        plan = self._plans.get(keys)
        if plan is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[keys] = self._plan(layouts.layouts_from(keys))
        stored = [allocate() for allocate in plan.stored]
        totals = [allocate() for allocate in plan.totals]
        plan.launch(*stored, *operands, *totals)
        results = stored + totals
        return results[0] if len(results) == 1 else tuple(results)

    def _plan(self, operands: list[Layout]) -> _Plan:
        self._check(operands)
        shape, axes = self._shape, self._axes
        order = layouts.order_among(shape, operands)
        stored = [layouts.dense(numpy_dtype(x), shape, order) for x in self._stored_dtypes]
        if self._reduced:
            totals = [Total(_JOINS[x.rule], x.dtype, x.rule is averaging) for x in self._reduced]
            count = math.prod(shape[axis] for axis in axes)
            launch = plan_reduction(
                self.formula, totals, shape, order, axes, stored, operands, count
            )
        else:
            launch = plan_map(self.formula, stored, operands)
        return _Plan(
            [x.allocator() for x in stored],
            [self._layout_of(each, order).allocator() for each in self._reduced],
            launch,
        )

    def _layout_of(self, total: Reduced, order: Shape) -> Layout:
        """Its shape is that of the loop without `axes`, but for sizes of one."""
        kept = [axis for axis, n in enumerate(self._shape) if n != 1 and axis not in self._axes]
        own = [axis for axis, n in enumerate(total.shape) if n != 1]
        if [self._shape[axis] for axis in kept] != [total.shape[axis] for axis in own]:
            needs = f"totals of {list(self._shape)} along axes {list(self._axes)}"
            raise invalid("fused loop", needs, list(total.shape))
        longer = [own[kept.index(axis)] for axis in order if axis in kept]
        own_order = layouts.row_major(len(total.shape))
        if longer != own[::-1]:
            own_order = (*longer, *(axis for axis in own_order if axis not in own))
        return layouts.dense(numpy_dtype(total.dtype), total.shape, own_order)

    def _check(self, operands: list[Layout]) -> None:
        """Generated code checks nothing."""
        if tuple(x.dtype for x in operands) != self.formula.input_dtypes:
            needs = f"operands of dtypes {', '.join(map(str, self.formula.input_dtypes))}"
            raise invalid("fused loop", needs, ", ".join(str(x.dtype) for x in operands))
        for x in operands:
            sizes = zip(reversed(x.shape), reversed(self._shape), strict=False)
            if len(x.shape) > len(self._shape) or any(n not in (1, full) for n, full in sizes):
                needs = f"operands that broadcast to {list(self._shape)}"
                raise invalid("fused loop", needs, list(x.shape))


def _term(total: Reduced, operand_dtypes: Sequence[NumpyDType]) -> Expr:
    """What the accumulator takes in."""
    expr = total.expr != 0 if total.rule is np.logical_or else total.expr
    (dtype,) = formula_of([expr], operand_dtypes).result_dtypes
    return converted(expr, accumulator(dtype, total.dtype))
