"""Loops over several arrays of one shape, with as few axes as their strides allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array


class Axis(NamedTuple):
    size: int
    # In elements, one for each array.
    strides: Shape


def merged_axes(shape: Shape, byte_strides: Sequence[Shape]) -> list[Axis]:
    """The axes of float32 arrays, innermost of the first array first, joined where all can be."""
    strides = [tuple(stride // 4 for stride in each) for each in byte_strides]
    return joined_axes(shape, memory_order(strides[0]), strides)


def memory_order(strides: Shape) -> Shape:
    """The positions of an array's axes, innermost first."""
    positions = reversed(range(len(strides)))
    return tuple(sorted(positions, key=lambda position: abs(strides[position])))


def joined_axes(shape: Shape, order: Shape, element_strides: Sequence[Shape]) -> list[Axis]:
    """The axes at the positions `order`, with neighbours joined where all the arrays allow."""
    axes: list[Axis] = []
    for position in order:
        size, strides = shape[position], tuple(each[position] for each in element_strides)
        if axes and strides == tuple(stride * axes[-1].size for stride in axes[-1].strides):
            axes[-1] = Axis(axes[-1].size * size, axes[-1].strides)
        elif size != 1:
            axes.append(Axis(size, strides))
    return axes


def broadcast_strides(x: Array, ndim: int) -> Shape:
    strides = (0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True))
    return (*(0,) * (ndim - x.ndim), *strides)


def axis_table(axes: Sequence[Axis]) -> Array:
    """The form in which `advance` reads outer axes."""
    return constant(np.array([(size, *strides) for size, strides in axes], INT64))


def advance(
    b: Builder, pointers: Sequence[Pointer], table: Pointer, axes: Value, index: Value
) -> list[Pointer]:
    """Each pointer, moved to the `index`th combination of positions along the table's axes."""
    offsets, rest = [b.variable(0) for _ in pointers], b.variable(index)
    with b.loop(0, axes) as axis:
        entry = table + axis * (1 + len(pointers))
        rest.value, position = divmod(rest.value, entry[0])
        for column, offset in enumerate(offsets, 1):
            offset.value += position * entry[column]
    return [pointer + offset.value for pointer, offset in zip(pointers, offsets, strict=True)]
