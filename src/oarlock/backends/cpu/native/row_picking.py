"""Gathering from, and adding to, the middle axis of a dense [outer, rows, inner] array."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.dtypes import Array

_LANES = 8
# Rows lie anywhere, so the processor cannot guess the next ones.
_PICKS_AHEAD = 8
_LINE = 16
_MOST_PREFETCHED = 128


class _Sizes(NamedTuple):
    outer: Any
    rows: Any
    picks: Any
    inner: Any
    # What one task does. For a scatter, the second counts rows, and for a gather, picks.
    outer_per_task: Any
    middle_per_task: Any


def gather(x: Array, picks: Array) -> Array:
    """`x[:, picks]`. The picks are dense int64, and in `[-rows, rows)`."""
    outer, rows, inner = x.shape
    count = len(picks)
    per_task = items_per_task(outer * count, inner)
    sizes = _Sizes(outer, rows, count, inner, ceil_div(per_task, count), min(per_task, count))
    out = empty((outer, count, inner))
    _gather(_tasks(sizes, count), sizes, picks, x, out, leftover=inner % _LANES)
    return out


def scatter_add(x: Array, picks: Array, values: Array) -> None:
    """`x[:, picks] += values`, once for each repeat. `values` is dense too.

    Each task owns some rows, and adds to them in the order of the picks. So the result has the
    same bits on any number of threads.
    """
    outer, rows, inner = x.shape
    # Every task reads all the picks, which only long rows repay.
    shares = min(ceil_div(thread_count(), outer), ceil_div(values.size, 2**15), inner // 8)
    outer_per_task = items_per_task(outer, len(picks) * inner)
    sizes = _Sizes(outer, rows, len(picks), inner, outer_per_task, ceil_div(rows, max(shares, 1)))
    _scatter_add(_tasks(sizes, rows), sizes, picks, x, values, leftover=inner % _LANES)


def _tasks(sizes: _Sizes, middle: int) -> int:
    return int(
        ceil_div(sizes.outer, sizes.outer_per_task) * ceil_div(middle, sizes.middle_per_task)
    )


def _share(task: Task, sizes: _Sizes, middle: Value) -> tuple[Value, Value, Value, Value]:
    """Where a task starts and stops along the outer axis, and along the middle one."""
    b = middle.builder
    down, across = divmod(task.number, ceil_div(middle, sizes.middle_per_task))
    top, left = down * sizes.outer_per_task, across * sizes.middle_per_task
    bottom = b.minimum(top + sizes.outer_per_task, sizes.outer)
    return top, bottom, left, b.minimum(left + sizes.middle_per_task, middle)


def _vectors(b: Builder, inner: Value, leftover: int) -> Iterator[tuple[Index, int]]:
    """Like `Builder.pieces`, with no masks. Yields offsets and numbers of lanes."""
    with b.loop(0, inner - leftover, _LANES) as offset:
        yield offset, _LANES
    if leftover:
        yield inner - leftover, leftover


def _row(sizes: _Sizes, picks: Pointer, pick: Value) -> Value:
    """A negative pick counts back."""
    index = picks[pick]
    row: Value = index + (sizes.rows & (index >> 63))
    return row


def _row_ahead(sizes: _Sizes, picks: Pointer, pick: Value) -> Value:
    return _row(sizes, picks, pick.builder.minimum(pick + _PICKS_AHEAD, sizes.picks - 1))


def _prefetch(b: Builder, row: Pointer, inner: Value) -> None:
    with b.loop(0, b.minimum(inner, _MOST_PREFETCHED), _LINE) as offset:
        (row + offset).prefetch()


@Kernel
def _gather(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    picks: Pointer,
    x: Pointer,
    out: Pointer,
    *,
    leftover: int,
) -> None:
    top, bottom, first, stop = _share(task, sizes, sizes.picks)
    with b.loop(top, bottom) as outer, b.loop(first, stop) as pick:
        plane = x + outer * sizes.rows * sizes.inner
        with b.when(sizes.inner >= _LINE):
            _prefetch(b, plane + _row_ahead(sizes, picks, pick) * sizes.inner, sizes.inner)
        source = plane + _row(sizes, picks, pick) * sizes.inner
        target = out + (outer * sizes.picks + pick) * sizes.inner
        for offset, lanes in _vectors(b, sizes.inner, leftover):
            (target + offset).store((source + offset).load(lanes))


@Kernel
def _scatter_add(
    b: Builder,
    task: Task,
    sizes: _Sizes,
    picks: Pointer,
    x: Pointer,
    values: Pointer,
    *,
    leftover: int,
) -> None:
    top, bottom, first, stop = _share(task, sizes, sizes.rows)
    with b.loop(top, bottom) as outer, b.loop(0, sizes.picks) as pick:
        plane = x + outer * sizes.rows * sizes.inner
        row, ahead = _row(sizes, picks, pick), _row_ahead(sizes, picks, pick)
        with b.when((sizes.inner >= _LINE) & (ahead - first).is_index_below(stop - first)):
            _prefetch(b, plane + ahead * sizes.inner, sizes.inner)
        with b.when((row - first).is_index_below(stop - first)):
            target = plane + row * sizes.inner
            source = values + (outer * sizes.picks + pick) * sizes.inner
            for offset, lanes in _vectors(b, sizes.inner, leftover):
                total = (target + offset).load(lanes) + (source + offset).load(lanes)
                (target + offset).store(total)
