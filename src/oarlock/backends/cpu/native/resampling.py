"""Applying a sparse matrix along the middle axis of a dense [outer, length, inner] array."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.foundation.dtypes import Array

_LANES = 16


class SparseRows(NamedTuple):
    """Output `i` is the sum of `weights * input[sources]` from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    sources: Array
    weights: Array


class _Sizes(NamedTuple):
    lines: Any
    lines_per_task: Any
    inputs: Any
    outputs: Any
    inner: Any


def apply(x: Array, matrix: SparseRows) -> Array:
    outer, inputs, inner = x.shape
    outputs = len(matrix.starts) - 1
    y = empty((outer, outputs, inner))
    lines = outer * outputs
    per_task = items_per_task(lines, max(x.size, y.size) // lines)
    sizes = _Sizes(lines, per_task, inputs, outputs, inner)
    _sparse_rows(ceil_div(lines, per_task), sizes, list(matrix), x, y, leftover=inner % _LANES)
    return y


@Kernel
def _sparse_rows(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    matrix: list[Pointer],
    x: Pointer,
    y: Pointer,
    *,
    leftover: int,
) -> None:
    starts, sources, weights = matrix

    def combine(source: Pointer, target: Pointer, row: Value, lanes: int) -> None:
        total = b.variable(b.zeros(lanes))
        with b.loop(starts[row], starts[row + 1]) as entry:
            taken = (source + sources[entry] * sizes.inner).load(lanes)
            total.value = b.multiply_add(taken, weights[entry], total.value)
        target.store(total.value)

    first = task.number * sizes.lines_per_task
    stop = b.minimum(first + sizes.lines_per_task, sizes.lines)
    with b.loop(first // sizes.outputs, (stop - 1) // sizes.outputs + 1) as outer:
        source, base = x + outer * sizes.inputs * sizes.inner, outer * sizes.outputs
        with b.loop(b.maximum(first - base, 0), b.minimum(stop - base, sizes.outputs)) as row:
            target, whole = y + (base + row) * sizes.inner, sizes.inner - leftover
            with b.loop(0, whole, _LANES) as offset:
                combine(source + offset, target + offset, row, _LANES)
            if leftover:
                combine(source + whole, target + whole, row, leftover)
