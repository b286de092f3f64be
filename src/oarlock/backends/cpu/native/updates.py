"""One scalar rule that updates many sets of arrays in a single launch: an optimizer's step."""

from __future__ import annotations

import array
import functools
import math

import numpy as np

from oarlock.backends.cpu.native import elementwise
from oarlock.backends.cpu.native.formula import LANES, Formula
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import (
    Kernel,
    Task,
    ceil_div,
    elements_of,
    items_per_task,
    round_up,
)
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, INT64, Array
from oarlock.foundation.scalar import ScalarRule


def can_update(arrays: list[Array], updated: int) -> bool:
    """Whether they are dense float32 arrays of one layout, and the first `updated` writable."""
    shape, strides = arrays[0].shape, arrays[0].strides
    for position, x in enumerate(arrays):
        if x.dtype is not FLOAT32 or x.shape != shape:
            return False
        if x.strides != strides and not _steps_alike(shape, strides, x.strides):
            return False
        if position < updated and not x.flags.writeable:
            return False
    return _is_dense(shape, strides)


def _steps_alike(shape: Shape, strides: Shape, others: Shape) -> bool:
    """The stride of an axis of size one means nothing."""
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, others, strict=True))


@functools.lru_cache(maxsize=1024)
def _is_dense(shape: Shape, strides: Shape) -> bool:
    axes = sorted((stride, size) for stride, size in zip(strides, shape, strict=True) if size != 1)
    sizes = [size for _, size in axes]
    return all(
        stride == FLOAT32.itemsize * math.prod(sizes[:inner])
        for inner, (stride, _) in enumerate(axes)
    )


def update(rule: ScalarRule, sets: list[list[Array]], numbers: list[float]) -> None:
    """Each set of arrays, and then its share of `numbers`, are the arguments of `rule`.

    Its results replace the leading arrays. Each set passes `can_update`, and no array that is
    replaced overlaps another. The sets are laid end to end, and cut into equal tasks.
    """
    table, total = array.array("q"), 0
    for arrays in sets:
        size = arrays[0].size
        table.extend((total, size, *map(id, arrays)))
        total += round_up(size, LANES)
    array_count, number_count = len(sets[0]), len(numbers) // len(sets)
    per_task = round_up(items_per_task(total, 1), LANES)
    _update(
        ceil_div(total, per_task), per_task, len(sets),
        np.frombuffer(table, INT64), np.array(numbers, FLOAT32),
        formula=elementwise.formula_for(rule, *[FLOAT32] * (array_count + number_count)),
        array_count=array_count, number_count=number_count,
    )  # fmt: skip


@Kernel
def _update(
    b: Builder,
    task: Task,
    per_task: Value,
    sets: Value,
    table: Pointer,
    numbers: Pointer,
    *,
    formula: Formula,
    array_count: int,
    number_count: int,
) -> None:
    with b.loop(0, sets) as index:
        entry = table + index * (2 + array_count)
        behind, size = task.number * per_task - entry[0], entry[1]
        start, stop = b.maximum(behind, 0), b.minimum(behind + per_task, size)
        with b.when(start < stop):
            arrays = [elements_of(entry + 2 + i, "float") + start for i in range(array_count)]
            scalars = [numbers[index * number_count + i].splat(LANES) for i in range(number_count)]
            for offset, count in b.pieces(stop - start, LANES):
                vectors = [(each + offset).load(LANES, count) for each in arrays]
                for each, result in zip(arrays, formula.emit(b, vectors + scalars), strict=False):
                    (each + offset).store(result, count)
