"""Loops over the outer axes of several arrays of one shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.rehearsal import constant
from oarlock.backends.shared.strides import Axis, joined_axes, memory_order
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array


def merged_axes(shape: Shape, byte_strides: Sequence[Shape]) -> list[Axis]:
    """The axes of float32 arrays, innermost of the first array first, joined where all can be."""
    strides = [tuple(stride // 4 for stride in each) for each in byte_strides]
    return joined_axes(shape, memory_order(strides[0]), strides)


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
