"""The leading elements of float32 rows. NaN is the largest value, and of equals the first leads."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.foundation.dtypes import INT64, Array

_LANES = 16
_INFINITY_BITS = 0x7F80_0000


class _Sizes(NamedTuple):
    rows: Any
    rows_per_task: Any
    length: Any
    count: Any


def leading_keys(x: Array, count: int, descending: bool) -> Array:
    """For each row of a dense matrix, its `count` least keys, unsorted. `0 < count <= length`.

    A key has an element's rank in its high half, and its position in the low one.
    """
    rows, length = x.shape
    keys, per_task = empty((rows, count), INT64), items_per_task(rows, length)
    sizes = _Sizes(rows, per_task, length, count)
    _leading_keys(ceil_div(rows, per_task), sizes, x, keys, descending=descending)
    return keys


def extreme_positions(x: Array, largest: bool) -> Array:
    """`argmax` or `argmin` along the middle axis of a dense [outer, length, inner] array."""
    outer, length, inner = x.shape
    # A piece is up to `_LANES` neighbouring results.
    pieces = outer * ceil_div(inner, _LANES)
    out, per_task = empty((outer, inner), INT64), items_per_task(pieces, length * _LANES)
    sizes = _Sizes(pieces, per_task, length, inner)
    _extreme_positions(ceil_div(pieces, per_task), sizes, x, out, largest=largest)
    return out


def _ranks(x: Value, descending: bool) -> Value:
    """Integers that rise as `x` does, or falls. All NaNs are alike, and so are the two zeros."""
    b, bits = x.builder, x.to("bitcast", "i32")
    size = bits & 0x7FFF_FFFF
    rising = b.select(size > _INFINITY_BITS, _INFINITY_BITS + 1, b.select(bits < 0, 0 - size, size))
    return ~rising if descending else rising


def _replace_largest(b: Builder, heap: Pointer, size: Value, key: Value) -> None:
    hole = b.variable(0)
    with b.repeat() as descent:
        left = 2 * hole.value + 1
        descent.require(left < size)
        right = b.minimum(left + 1, size - 1)
        child = b.select(heap[right] > heap[left], right, left)
        descent.require(heap[child] > key)
        heap[hole.value] = heap[child]
        hole.value = child
    heap[hole.value] = key


@Kernel
def _leading_keys(
    b: Builder, task: Task, sizes: _Sizes, x: Pointer, keys: Pointer, *, descending: bool
) -> None:
    first = task.number * sizes.rows_per_task
    with b.loop(first, b.minimum(first + sizes.rows_per_task, sizes.rows)) as row:
        line, heap = x + row * sizes.length, keys + row * sizes.count
        with b.loop(0, sizes.count) as slot:
            heap[slot] = 2**63 - 1
        for offset, count in b.pieces(sizes.length, _LANES):
            # Most vectors hold nothing that beats the last of the leaders.
            bar = (heap[0] >> 32).to("trunc", "i32")
            beats = _ranks((line + offset).load(_LANES, count), descending) < bar
            if count is not None:
                beats &= b.first_lanes(_LANES, count)
            lanes = b.variable(beats.convert("bitcast", Type(f"i{_LANES}")).to("zext", "i64"))
            with b.repeat() as each:
                each.require(lanes.value > 0)
                never_zero = b.constant(1, Type("i1"))
                position = offset + b.call("llvm.cttz.i64", Type("i64"), lanes.value, never_zero)
                lanes.value &= lanes.value - 1
                key = (_ranks(line[position], descending).to("sext", "i64") << 32) | position
                with b.when(key < heap[0]):
                    _replace_largest(b, heap, sizes.count, key)


@Kernel
def _extreme_positions(
    b: Builder, task: Task, sizes: _Sizes, x: Pointer, out: Pointer, *, largest: bool
) -> None:
    first, inner = task.number * sizes.rows_per_task, sizes.count
    with b.loop(first, b.minimum(first + sizes.rows_per_task, sizes.rows)) as piece:
        outer, across = divmod(piece, ceil_div(inner, _LANES))
        left = across * _LANES
        column, count = x + (outer * sizes.length * inner + left), inner - left
        best = b.variable(column.load(_LANES, count))
        position = b.variable(b.constant(0, Type("i32", _LANES)))
        with b.loop(1, sizes.length) as step:
            rival = (column + step * inner).load(_LANES, count)
            loses = rival <= best.value if largest else rival >= best.value
            wins = ~loses & best.value.equals(best.value)
            best.value = b.select(wins, rival, best.value)
            position.value = b.select(wins, step.to("trunc", "i32"), position.value)
        (out + (outer * inner + left)).store(position.value.to("zext", "i64"), count)
