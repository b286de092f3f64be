"""Arithmetic on vectors with an element for each channel, in float64.

As kernels, these steps between the sweeps of a normalisation can be part of a script.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Type, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.shared.channel_maps import CHANNEL_BLOCK, ChannelFormula
from oarlock.foundation.dtypes import FLOAT64, Array

_WIDE = Type("double", CHANNEL_BLOCK)


def _blocks(b: Builder, channels: Value) -> Iterator[tuple[Value, Value]]:
    with b.loop(0, channels, CHANNEL_BLOCK) as channel:
        yield channel, channels - channel


def _widened(operand: Pointer | Value | None, channel: Value, count: Value) -> Value | None:
    if operand is None:
        return None
    if isinstance(operand, Pointer):
        operand = (operand + channel).load(CHANNEL_BLOCK, count)
    if operand.type.element != "double":
        operand = operand.to("fpext" if operand.type.is_float else "sitofp", "double")
    return operand.builder.lift(operand, _WIDE)


def _padded_rows(rows: int, channels: int) -> Array:
    return empty((rows, round_up(channels, CHANNEL_BLOCK)), FLOAT64)


def for_channels(
    formula: ChannelFormula, results: int, first: Array, *others: Array | float | None
) -> list[Array]:
    """The results of a formula of vectors and numbers. Floats have float32's precision."""
    operands = [x if x is None or isinstance(x, int | float) else row_major(x) for x in others]
    out = _padded_rows(results, len(first))
    _channel_formula(
        1, len(first), out.shape[1], [row_major(first), *operands], out, formula=formula
    )
    return list(out[:, : len(first)])


@Kernel
def _channel_formula(
    b: Builder,
    _: Task,
    channels: Value,
    padded: Value,
    operands: list[Any],
    out: Pointer,
    *,
    formula: ChannelFormula,
) -> None:
    sqrt = functools.partial(b.intrinsic, "sqrt")
    for channel, count in _blocks(b, channels):
        results = formula(sqrt, *(_widened(operand, channel, count) for operand in operands))
        for row, result in enumerate(results):
            (out + (row * padded + channel)).store(b.lift(result, _WIDE))


def table(*vectors: Array, is_map: bool = False) -> Array:
    """The vectors as the rows of a float32 matrix, padded to whole blocks with zeros.

    What the center of a `ChannelMap` loses by the rounding goes into its shift.
    """
    channels = len(vectors[0])
    out = empty((len(vectors), round_up(channels, CHANNEL_BLOCK)))
    _channel_table(1, channels, out.shape[1], list(map(row_major, vectors)), out, is_map=is_map)
    return out


@Kernel
def _channel_table(
    b: Builder,
    _: Task,
    channels: Value,
    padded: Value,
    vectors: list[Pointer],
    out: Pointer,
    *,
    is_map: bool,
) -> None:
    for channel, count in _blocks(b, channels):
        rows: list[Any] = [_widened(vector, channel, count) for vector in vectors]
        if is_map:
            rows[2] -= _rounding_error(rows[0]) * rows[1]
        for row, values in enumerate(rows):
            (out + (row * padded + channel)).store(values.to("fptrunc", "float"))


def _rounding_error(wide: Value) -> Value:
    return wide - wide.to("fptrunc", "float").to("fpext", "double")


def add_up_gradient_sums(sums: Array, center: Array) -> tuple[Array, Array]:
    """Of `[tasks, rows, padded]` sums of gradients, and of products with `x - float32(center)`."""
    tasks, rows, padded = sums.shape
    out = _padded_rows(2, len(center))
    step = round_up(items_per_task(padded, tasks * rows), CHANNEL_BLOCK)
    sizes = len(center), padded, step, tasks, rows
    _add_up_gradient_sums(ceil_div(padded, step), *sizes, sums, row_major(center), out)
    return out[0, : len(center)], out[1, : len(center)]


@Kernel
def _add_up_gradient_sums(
    b: Builder,
    own: Task,
    channels: Value,
    padded: Value,
    step: Value,
    tasks: Value,
    rows: Value,
    sums: Pointer,
    center: Pointer,
    out: Pointer,
) -> None:
    first = own.number * step
    with b.loop(first, b.minimum(first + step, channels), CHANNEL_BLOCK) as channel:
        grads, products = (b.variable(b.constant(0, _WIDE)) for _ in range(2))
        with b.loop(0, tasks) as task:
            for row, total in enumerate((grads, products)):
                part = sums + ((task * rows + row) * padded + channel)
                total.value += part.load(CHANNEL_BLOCK).to("fpext", "double")
        middle = _widened(center, channel, channels - channel)
        assert middle is not None
        (out + channel).store(grads.value)
        (out + (padded + channel)).store(products.value - _rounding_error(middle) * grads.value)
