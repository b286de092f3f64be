"""Shared by kernels that sweep each row a few times while it is in the nearest cache."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Task, ceil_div, items_per_task

# The same on every target, so that sums are added in one order.
LANES = 16

# Takes an offset in a row, and a count of lanes unless all are wanted.
Loader: TypeAlias = Callable[[Value, Value | None], Value]


class Rows(NamedTuple):
    """A dense matrix, and its split into tasks."""

    total: Any
    width: Any
    per_task: Any

    @property
    def tasks(self) -> int:
        return int(ceil_div(self.total, self.per_task))


def split_rows(elements: int, width: int, most_per_task: int = 2**62) -> Rows:
    total = elements // width
    return Rows(total, width, min(items_per_task(total, width), most_per_task))


@contextmanager
def each_row(b: Builder, task: Task, rows: Rows) -> Iterator[Value]:
    first = task.number * rows.per_task
    with b.loop(first, b.minimum(first + rows.per_task, rows.total)) as row:
        yield row


def padded(vector: Value, count: Value | None, filler: float) -> Value:
    """`vector`, with `filler` in the lanes from `count` on."""
    b = vector.builder
    return vector if count is None else b.select(b.first_lanes(LANES, count), vector, filler)


def _across(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.type.lanes // 2) > 0:
        low, high = (vector.shuffle(vector, range(start, start + half)) for start in (0, half))
        vector = combine(low, high)
    return vector.convert("bitcast", Type(vector.type.element))


class Sum:
    """Of the vectors of a row. By default a double, since a long float32 sum would drift."""

    def __init__(self, b: Builder, element: str = "double") -> None:
        self._element = element
        self._lanes = b.variable(b.constant(0, Type(element, LANES)))

    def add(self, vector: Value, count: Value | None = None) -> None:
        vector = padded(vector, count, 0)
        self._lanes.value += vector if self._element == "float" else vector.to("fpext", "double")

    def total(self) -> Value:
        return _across(self._lanes.value, operator.add)


class Maximum:
    """Of the vectors of a row. It passes over NaNs."""

    def __init__(self, b: Builder) -> None:
        self._lanes = b.variable(b.constant(-math.inf, Type("float", LANES)))

    def add(self, vector: Value, count: Value | None = None) -> None:
        self._lanes.value = _larger(padded(vector, count, -math.inf), self._lanes.value)

    def total(self) -> Value:
        return _across(self._lanes.value, _larger)


def _larger(x: Value, y: Value) -> Value:
    return x.builder.select(x > y, x, y)


def to_float(double: Value) -> Value:
    return double.to("fptrunc", "float")


def load(row: Pointer, offset: Value, count: Value | None = None) -> Value:
    return (row + offset).load(LANES, count)


def centring(x: Pointer, mean: Value) -> Loader:
    """Loads `x - mean`. Rounding the mean would show where it is large beside the spread."""
    rounded = to_float(mean)
    rest = to_float(mean - rounded.to("fpext", "double"))
    return lambda offset, count: load(x, offset, count) - rounded - rest


def standardizing(
    b: Builder, x: Pointer, length: Value, epsilon: Value
) -> tuple[Value, Value, Loader]:
    """A row's mean and inverse deviation, as doubles, and a loader that applies both."""
    terms, values, squares = length.to("sitofp", "double"), Sum(b), Sum(b)
    for offset, count in b.pieces(length, LANES):
        values.add(load(x, offset, count))
    mean = values.total() / terms
    centred = centring(x, mean)
    for offset, count in b.pieces(length, LANES):
        deviation = centred(offset, count)
        squares.add(deviation * deviation, count)
    factor = 1 / b.intrinsic("sqrt", squares.total() / terms + epsilon.to("fpext", "double"))
    return mean, factor, lambda offset, count: centred(offset, count) * to_float(factor)
