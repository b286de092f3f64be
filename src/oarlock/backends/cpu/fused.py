"""The kernel of a fused group: it settles the layout, and runs one loop over all the arrays."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.copies import copy_into
from oarlock.backends.cpu.native import formula_loop
from oarlock.backends.cpu.native.formula import LANES, formula_of
from oarlock.backends.cpu.native.tiling import Tiling, plan_tiles
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.kernel import Launch
from oarlock.backends.cpu.runtime.target import current_target
from oarlock.backends.shared.expressions import Reduced
from oarlock.backends.shared.strides import broadcast_strides, dense_strides, preferred_order
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.foundation.scalar import Expr, ScalarRule, averaging

# A kernel meets the same few layouts again and again.
_MOST_PLANS = 16


def can_reduce(rule: ScalarRule | None) -> bool:
    return rule is averaging or rule in formula_loop.TOTALS


class _Dense(NamedTuple):
    """Memory without gaps, whose axes are in any order."""

    stored_shape: Shape
    permutation: Shape

    @staticmethod
    def of(shape: Sequence[int], order: Shape) -> _Dense:
        outermost_first = order[::-1]
        return _Dense(
            tuple(shape[axis] for axis in outermost_first),
            tuple(map(outermost_first.index, range(len(shape)))),
        )

    def empty(self, dtype: NumpyDType) -> Array:
        return empty(self.stored_shape, dtype).transpose(self.permutation)


class _Plan(NamedTuple):
    # By position, the operands that are first copied into the loop's order.
    copies: dict[int, _Dense]
    stored: _Dense
    totals: _Dense
    tiling: Tiling
    launch: Launch


class FusedKernel:
    """Computes `stored`, and then `reduced` along `axes`, from operands broadcast to `shape`.

    The operands are float32 or bool. No size is zero, and `axes`, if any, hold several elements.
    """

    def __init__(
        self,
        shape: Shape,
        operand_dtypes: Sequence[NumpyDType],
        stored: Sequence[Expr],
        reduced: Sequence[Reduced] = (),
        axes: tuple[int, ...] = (),
    ) -> None:
        self.formula = formula_of([*stored, *(each.expr for each in reduced)], operand_dtypes)
        self._shape, self._axes, self._reduced = shape, axes, reduced
        self._operand_dtypes = list(operand_dtypes)
        self._stored_dtypes = self.formula.result_dtypes[: len(stored)]
        self._reducers: Any = tuple(np.add if r.rule is averaging else r.rule for r in reduced)
        self._plans: dict[Hashable, _Plan] = {}

    def __call__(self, *operands: Array) -> Any:
        """Like any op's kernel, it returns a tuple only for several results."""
        # NumPy gives scalars in place of 0-d arrays.
        arrays = list(map(np.asarray, operands))
        key = (current_target(), *[(x.shape, x.dtype, x.strides) for x in arrays])
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(arrays)
        for position, memory in plan.copies.items():
            arrays[position] = self._copied(arrays[position], memory)
        results = [plan.stored.empty(dtype) for dtype in self._stored_dtypes]
        partials = [formula_loop.new_partials(plan.tiling, reducer) for reducer in self._reducers]
        plan.launch([*results, *arrays, *partials])
        results += [self._total(plan, position, each) for position, each in enumerate(partials)]
        return results[0] if len(results) == 1 else tuple(results)

    def _copied(self, x: Array, memory: _Dense) -> Array:
        copy = memory.empty(x.dtype)
        copy_into(copy, np.broadcast_to(x, self._shape)[tuple(map(slice, copy.shape))])
        return copy

    def _total(self, plan: _Plan, position: int, partials: Array) -> Array:
        _, rule, shape, dtype = self._reduced[position]
        total = formula_loop.merge_partials(plan.tiling, self._reducers[position], partials)
        if rule is averaging:
            total /= math.prod(self._shape[axis] for axis in self._axes)
        stored = total.astype(dtype, copy=False).reshape(plan.totals.stored_shape)
        return stored.transpose(plan.totals.permutation).reshape(shape)

    def _plan(self, operands: list[Array]) -> _Plan:
        self._check(operands)
        shape, axes = self._shape, self._axes
        byte_strides = [broadcast_strides(x, len(shape)) for x in operands]
        order = preferred_order(shape, byte_strides)
        dense = dense_strides(shape, order)
        strides, copies = [], {}
        for position, (x, steps) in enumerate(zip(operands, byte_strides, strict=True)):
            if steps[order[0]] in (0, x.itemsize) and not any(step % x.itemsize for step in steps):
                strides.append(tuple(step // x.itemsize for step in steps))
            else:
                distinct = [size if step else 1 for size, step in zip(shape, steps, strict=True)]
                strides.append(dense_strides(distinct, order))
                copies[position] = _Dense.of(distinct, order)
        stored = [dense] * len(self._stored_dtypes)
        tiling = plan_tiles(shape, order, stored + strides, axes)
        if tiling.sizes.length < LANES // 2 and not axes:
            # Most lanes would idle. Spelling out the operands that break the lines costs less.
            for position, steps in enumerate(strides):
                if any(steps) and steps != dense:
                    strides[position], copies[position] = dense, _Dense.of(shape, order)
            tiling = plan_tiles(shape, order, stored + strides)
        examples = [np.empty(0, dtype) for dtype in self._stored_dtypes]
        return _Plan(
            copies,
            _Dense.of(shape, order),
            _Dense.of([1 if axis in axes else size for axis, size in enumerate(shape)], order),
            tiling,
            formula_loop.prepare(self.formula, tiling, examples, operands, self._reducers),
        )

    def _check(self, operands: list[Array]) -> None:
        """Generated code checks nothing."""
        if [x.dtype for x in operands] != self._operand_dtypes:
            needs = f"operands of dtypes {', '.join(map(str, self._operand_dtypes))}"
            raise invalid("fused loop", needs, ", ".join(str(x.dtype) for x in operands))
        for x in operands:
            sizes = zip(reversed(x.shape), reversed(self._shape), strict=False)
            if x.ndim > len(self._shape) or any(size not in (1, full) for size, full in sizes):
                needs = f"operands that broadcast to {list(self._shape)}"
                raise invalid("fused loop", needs, list(x.shape))
