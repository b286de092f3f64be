"""The order in which a loop visits several arrays of one shape, with as few axes as it can."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from oarlock.foundation.dims import Shape


class Strided(Protocol):
    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...


class Axis(NamedTuple):
    size: int
    # In elements, one for each array.
    strides: Shape


def memory_order(strides: Shape) -> Shape:
    """The positions of an array's axes, innermost first."""
    positions = reversed(range(len(strides)))
    return tuple(sorted(positions, key=lambda position: abs(strides[position])))


@functools.lru_cache(maxsize=1024)
def outermost_first(strides: Shape) -> tuple[Shape, Shape]:
    """The permutation that puts an array's axes as they lie in memory, and the way back."""
    order = memory_order(strides)[::-1]
    return order, tuple(map(order.index, range(len(order))))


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


def broadcast_strides(x: Strided, ndim: int) -> Shape:
    strides = (0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True))
    return (*(0,) * (ndim - len(x.shape)), *strides)


def dense_strides(shape: Sequence[int], order: Shape) -> Shape:
    """In elements, and zero along axes of size one."""
    strides, covered = [0] * len(shape), 1
    for position in order:
        strides[position] = covered if shape[position] > 1 else 0
        covered *= shape[position]
    return tuple(strides)


def preferred_order(shape: Shape, strides: Sequence[Shape]) -> Shape:
    """The axes of an operand that fills `shape`, innermost first, and then those of size one.

    Like eager ops, it prefers any order to row-major, so that images stay channels-last.
    """
    row_major = tuple(axis for axis, size in enumerate(shape) if size > 1)[::-1]
    orders = (
        tuple(axis for axis in memory_order(each) if axis in row_major)
        for each in strides
        if all(each[axis] for axis in row_major)
    )
    order = next((order for order in orders if order != row_major), row_major)
    return (*order, *(axis for axis, size in enumerate(shape) if size == 1))
