"""Dropout by the generator that `shared/dropout.py` defines, a vector at a time."""

from __future__ import annotations

from oarlock.backends.cpu.native.rows import LANES, load
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.shared.dropout import DRAW_BITS, ROUNDS, least_kept
from oarlock.foundation.dtypes import Array

_WORD = Type("i32")


def dropout_arguments(seed: Array, p: float, factor: float) -> list[int | float]:
    """What a kernel takes, to give to `Dropout`."""
    return [*seed.tolist(), least_kept(p), float(factor)]


class Dropout:
    def __init__(self, arguments: list[Value]) -> None:
        *integers, self._factor = arguments
        *self._seed, self._least = (each.convert("trunc", _WORD) for each in integers)

    def keeps(self, position: Value) -> Value:
        """For the `LANES` elements from `position` on."""
        x = position.builder.lane_numbers(LANES) + position.convert("trunc", _WORD)
        for word, (shift, multiplier) in zip(self._seed, ROUNDS, strict=True):
            x ^= word
            x = (x ^ _leading(x, 32 - shift)) * multiplier
        return _leading(x, DRAW_BITS) >= self._least

    def apply(self, vector: Value, keeps: Value) -> Value:
        return vector.builder.select(keeps, vector * self._factor, 0)


def _leading(word: Value, bits: int) -> Value:
    return (word >> (32 - bits)) & ((1 << bits) - 1)


def drop(x: Array, seed: Array, p: float, factor: float) -> Array:
    """`x` is row-major."""
    out, per_task = empty(x.shape), round_up(items_per_task(x.size, 1), LANES)
    _drop(ceil_div(x.size, per_task), x.size, per_task, dropout_arguments(seed, p, factor), x, out)
    return out


@Kernel
def _drop(
    b: Builder,
    task: Task,
    size: Value,
    per_task: Value,
    arguments: list[Value],
    x: Pointer,
    out: Pointer,
) -> None:
    dropout, first = Dropout(arguments), task.number * per_task
    for offset, count in b.pieces(b.minimum(per_task, size - first), LANES):
        position = first + offset
        vector = dropout.apply(load(x, position, count), dropout.keeps(position))
        (out + position).store(vector, count)
