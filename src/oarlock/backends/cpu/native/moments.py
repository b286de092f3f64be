"""Means and variances from float32 sums that do not cancel.

Each task measures its rows against a pivot, its own first row, and sums the deviations and their
squares. Those stay small however large the mean is. The tasks' results are merged in float64.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.backends.shared.channel_maps import CHANNEL_BLOCK, Moments
from oarlock.foundation.dtypes import FLOAT64, Array

# A task's sums: pivots, deviations, squares, and a spare row that keeps the next task's sums off
# its cache lines.
SUM_ROWS = 4
# The relative error of a task's variance is at worst this many float32 roundings.
MOST_ROWS_PER_TASK = 1024


def add_deviations(
    b: Builder,
    sums: Pointer,
    row_stride: Value,
    vectors: Sequence[Value],
    is_first: Value,
    counted: Sequence[Value] = (),
) -> None:
    """Count one vector of channels from each of several rows, or from those that are `counted`."""
    lanes = vectors[0].type.lanes
    with b.when(is_first):
        sums.store(vectors[0])
    pivot = sums.load(lanes)
    deviations = [vector - pivot for vector in vectors]
    if counted:
        deviations = [b.select(*pair, 0) for pair in zip(counted, deviations, strict=True)]
    totals, squares = sums + row_stride, sums + 2 * row_stride
    totals.store(totals.load(lanes) + functools.reduce(operator.add, deviations))
    square = deviations[0] * deviations[0]
    for deviation in deviations[1:]:
        square = b.multiply_add(deviation, deviation, square)
    squares.store(squares.load(lanes) + square)


@functools.lru_cache(maxsize=256)
def even_counts(rows: int, rows_per_task: int) -> Array:
    """The rows of each task, when only the last has fewer."""
    return constant(np.minimum(rows_per_task, np.arange(rows, 0, -rows_per_task)))


def merge_moments(sums: Array, columns: int, counts: Array) -> Moments:
    """`sums` is [groups, tasks, SUM_ROWS, padded columns]. `counts` are the tasks' rows."""
    groups, tasks, _, padded = sums.shape
    merged = empty((2, groups * columns), FLOAT64)
    # Many threads make many sums, and then the merging is worth sharing too.
    step = round_up(items_per_task(padded, groups * tasks * SUM_ROWS), CHANNEL_BLOCK)
    _merge(ceil_div(columns, step), sums, merged, groups, tasks, columns, padded, step, counts)
    return Moments(merged[0], merged[1])


@Kernel
def _merge(
    b: Builder,
    own: Task,
    sums: Pointer,
    merged: Pointer,
    groups: Value,
    tasks: Value,
    columns: Value,
    padded: Value,
    step: Value,
    counts: Pointer,
) -> None:
    lanes, double = b.target.lanes, Type("double")
    wide = Type("double", lanes)
    stop = b.minimum((own.number + 1) * step, columns)
    with b.loop(0, groups) as group, b.loop(own.number * step, stop, lanes) as column:
        mean, scatter = b.variable(b.constant(0, wide)), b.variable(b.constant(0, wide))
        rows = b.variable(b.constant(0, double))
        with b.loop(0, tasks) as task:
            start = sums + ((group * tasks + task) * SUM_ROWS * padded + column)
            pivot, total, square = (
                (start + i * padded).load(lanes).convert("fpext", wide) for i in range(3)
            )
            seen, size = rows.value, counts[task].convert("sitofp", double)
            rows.value += size
            offset = total * (b.constant(1, double) / size)
            # Chan's rule for the union of two sets of rows.
            gap, share = pivot + offset - mean.value, size / (seen + size)
            mean.value += gap * share
            scatter.value += square - total * offset + gap * gap * (seen * share)
        variance = scatter.value / rows.value
        place, count = merged + (group * columns + column), columns - column
        place.store(mean.value, count)
        (place + groups * columns).store(b.select(variance < 0, 0, variance), count)
