"""Formulas as vectorised, threaded loops, which store some results and reduce the others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.native.formula import ARITHMETIC, LANES, Formula
from oarlock.backends.cpu.native.tiling import MOST_TOTALS, Line, Sizes, Tiling, lines
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Launch, Task
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array, NumpyDType


class _Total(NamedTuple):
    identity: float
    dtype: NumpyDType


# A long sum would drift in float32.
TOTALS: dict[Any, _Total] = {
    np.add: _Total(0, FLOAT64),
    np.maximum: _Total(-math.inf, FLOAT32),
    np.minimum: _Total(math.inf, FLOAT32),
}


def prepare(
    formula: Formula,
    tiling: Tiling,
    outputs: list[Array],
    inputs: Sequence[Array | float],
    reducers: tuple[np.ufunc, ...] = (),
) -> Launch:
    """A launch that takes arrays and floats like these, and then the `new_partials`.

    The formula's first results are stored, and the others reduced. `tiling` is for the outputs
    and then the input arrays, with steps of 1, or of 0 for an input.
    """
    return _elementwise.prepared(
        tiling.tasks,
        (tiling.sizes, tiling.table),
        (outputs, [*inputs], [np.empty(0, TOTALS[reducer].dtype) for reducer in reducers]),
        formula=formula,
        steps=tiling.steps,
        reducers=reducers,
        by_column=tiling.partials.by_column,
    )


def new_partials(tiling: Tiling, reducer: np.ufunc) -> Array:
    return empty(tiling.partials.shape, TOTALS[reducer].dtype)


def merge_partials(tiling: Tiling, reducer: np.ufunc, partials: Array) -> Array:
    """The totals, in the loop's order. Tiles meet in a fixed order, so results repeat exactly."""
    by_column, _, axes = tiling.partials
    used = partials[..., : tiling.sizes.length] if by_column else partials
    if all(used.shape[axis] == 1 for axis in axes):
        return used
    totals: Array = reducer.reduce(used, axes, keepdims=True)
    return totals


@Kernel
def _elementwise(
    b: Builder,
    task: Task,
    sizes: Sizes,
    table: Pointer,
    outputs: list[Pointer],
    inputs: list[Pointer | Value],
    partials: list[Pointer],
    *,
    formula: Formula,
    steps: Shape,
    reducers: tuple[np.ufunc, ...],
    by_column: bool,
) -> None:
    arrays = [*outputs, *(each for each in inputs if isinstance(each, Pointer))]
    with lines(b, task, sizes, table, arrays, steps) as line:
        sources = {
            id(array): start if step else start[0]
            for array, start, step in zip(arrays, line.starts, steps, strict=True)
        }
        kind = _ColumnTotals if by_column else _RowTotal
        totals = [kind(b, line, *each) for each in zip(reducers, partials, strict=True)]
        for offset, count in b.pieces(line.length, LANES):
            # A tile of columns takes so little of each row that the processor cannot run ahead.
            for start, stride, step in zip(line.starts, line.row_strides, steps, strict=True):
                if by_column and step:
                    (start + (stride + offset)).prefetch()
            operands = [_load(sources.get(id(each), each), offset, count) for each in inputs]
            results = formula.emit(b, operands)
            for start, result in zip(line.starts[: len(outputs)], results, strict=False):
                stored = result if result.type.is_float else result.to("zext", "i8")
                (start + offset).store(stored, count)
            for total, result in zip(totals, results[len(outputs) :], strict=True):
                total.add(result, offset, count)
        for total in totals:
            total.finish()


def _load(source: Pointer | Value, offset: Value, count: Value | None) -> Value:
    if isinstance(source, Value):
        value = source.splat(LANES)
    else:
        value = (source + offset).load(LANES, count)
    return value if value.type.is_float else ~value.equals(0)


def _widened(x: Value, like: Pointer) -> Value:
    return x if x.type.element == like.element else x.to("fpext", like.element)


class _RowTotal:
    """Emits the reduction of a line, in registers."""

    def __init__(self, b: Builder, line: Line, reducer: np.ufunc, partials: Pointer) -> None:
        self._combine = ARITHMETIC[reducer.__name__]
        self._target = partials + line.row_total
        self._identity = b.constant(TOTALS[reducer].identity, Type(partials.element, LANES))
        self._lanes = b.variable(self._identity)

    def add(self, x: Value, offset: Value, count: Value | None) -> None:
        x = _widened(x, self._target)
        if count is not None:
            x = x.builder.select(x.builder.first_lanes(LANES, count), x, self._identity)
        self._lanes.value = self._combine(self._lanes.value, x)

    def finish(self) -> None:
        total = self._lanes.value
        while half := total.type.lanes // 2:
            low, high = (total.shuffle(total, range(first, first + half)) for first in (0, half))
            total = self._combine(low, high)
        self._target.store(total)


class _ColumnTotals:
    """Emits the reduction of a tile's rows. The totals are padded to whole vectors.

    They grow on the stack: in place, threads would fight over the cache lines where tiles meet.
    """

    def __init__(self, b: Builder, line: Line, reducer: np.ufunc, partials: Pointer) -> None:
        self._b, self._line, self._combine = b, line, ARITHMETIC[reducer.__name__]
        self._target = partials + line.column_totals
        self._running = b.local_array(partials.element, MOST_TOTALS)
        with b.when(line.is_top), b.loop(0, line.length, LANES) as offset:
            identity = b.constant(TOTALS[reducer].identity, Type(partials.element, LANES))
            (self._running + offset).store(identity)

    def add(self, x: Value, offset: Value, count: Value | None) -> None:
        totals = self._running + offset
        totals.store(self._combine(totals.load(LANES), _widened(x, totals)))

    def finish(self) -> None:
        with (
            self._b.when(self._line.is_bottom),
            self._b.loop(0, self._line.length, LANES) as offset,
        ):
            (self._target + offset).store((self._running + offset).load(LANES))
