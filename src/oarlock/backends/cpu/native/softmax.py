"""Softmax, its logarithm and the cross-entropy, along the last axis of row-major float32 arrays."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.native import vector_math
from oarlock.backends.cpu.native.rows import (
    LANES,
    Maximum,
    Rows,
    Sum,
    each_row,
    load,
    split_rows,
    to_float,
)
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import FLOAT, Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task
from oarlock.foundation.dtypes import FLOAT64, Array


def softmax(x: Array, logarithm: bool) -> Array:
    rows, out = split_rows(x.size, x.shape[-1]), empty(x.shape)
    _softmax(rows.tasks, rows, x, out, logarithm=logarithm)
    return out


def softmax_grad(upstream: Array, result: Array, logarithm: bool) -> Array:
    rows, out = split_rows(result.size, result.shape[-1]), empty(result.shape)
    _softmax_grad(rows.tasks, rows, upstream, result, out, logarithm=logarithm)
    return out


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int | None, factor: float
) -> tuple[Array, float, Array]:
    """Each row's loss, their sum, and `factor` times their derivatives.

    A row whose label is no class and is not ignored has the loss NaN.
    """
    rows = split_rows(logits.size, logits.shape[-1])
    losses, slope, sums = empty(labels.shape), empty(logits.shape), empty((rows.tasks,), FLOAT64)
    _cross_entropy(rows.tasks, rows, ignore_index, factor, logits, labels, losses, sums, slope)
    return losses, float(sums[0] if len(sums) == 1 else np.add.reduce(sums)), slope


def _exponentials(b: Builder, x: Pointer, out: Pointer | None, width: Value) -> tuple[Value, Value]:
    """Write `exp(x - max(x))`. Returns that maximum, and the sum of what was written."""
    maximum, total = Maximum(b), Sum(b)
    for offset, count in b.pieces(width, LANES):
        maximum.add(load(x, offset, count), count)
    largest = maximum.total()
    for offset, count in b.pieces(width, LANES):
        exponential = vector_math.exp(load(x, offset, count) - largest)
        total.add(exponential, count)
        if out is not None:
            (out + offset).store(exponential, count)
    return largest, to_float(total.total())


@Kernel
def _softmax(
    b: Builder, task: Task, rows: Rows, x: Pointer, out: Pointer, *, logarithm: bool
) -> None:
    with each_row(b, task, rows) as row:
        x, out = x + row * rows.width, out + row * rows.width
        largest, total = _exponentials(b, x, None if logarithm else out, rows.width)
        if logarithm:
            shift = vector_math.log(total)
            for offset, count in b.pieces(rows.width, LANES):
                (out + offset).store(load(x, offset, count) - largest - shift, count)
        else:
            for offset, count in b.pieces(rows.width, LANES):
                (out + offset).store(load(out, offset, count) / total, count)


@Kernel
def _softmax_grad(
    b: Builder,
    task: Task,
    rows: Rows,
    upstream: Pointer,
    result: Pointer,
    out: Pointer,
    *,
    logarithm: bool,
) -> None:
    with each_row(b, task, rows) as row:
        upstream, result, out = (each + row * rows.width for each in (upstream, result, out))
        terms = Sum(b)
        for offset, count in b.pieces(rows.width, LANES):
            grad = load(upstream, offset, count)
            terms.add(grad if logarithm else grad * load(result, offset, count))
        total = to_float(terms.total())
        for offset, count in b.pieces(rows.width, LANES):
            grad, y = load(upstream, offset, count), load(result, offset, count)
            x_grad = grad - vector_math.exp(y) * total if logarithm else (grad - total) * y
            (out + offset).store(x_grad, count)


@Kernel
def _cross_entropy(
    b: Builder,
    task: Task,
    rows: Rows,
    ignore_index: Value | None,
    factor: Value,
    logits: Pointer,
    labels: Pointer,
    losses: Pointer,
    sums: Pointer,
    slope: Pointer,
) -> None:
    task_sum = b.variable(b.constant(0, Type("double")))
    with each_row(b, task, rows) as row:
        logits, slope, label = logits + row * rows.width, slope + row * rows.width, labels[row]
        is_ignored = (
            b.constant(0, Type("i1")) if ignore_index is None else label.equals(ignore_index)
        )
        counts = label.is_index_below(rows.width) & ~is_ignored
        with b.when(counts):
            largest, total = _exponentials(b, logits, slope, rows.width)
            losses[row] = vector_math.log(total) - (logits[label] - largest)
            labelled, share = (slope[label] / total - 1) * factor, factor / total
            for offset, count in b.pieces(rows.width, LANES):
                (slope + offset).store(load(slope, offset, count) * share, count)
            slope[label] = labelled
        with b.when(~counts):
            losses[row] = b.select(is_ignored, b.constant(0, FLOAT), np.nan)
            for offset, count in b.pieces(rows.width, LANES):
                (slope + offset).store(b.zeros(LANES), count)
        task_sum.value += losses[row].to("fpext", "double")
    sums[task.number] = task_sum.value
