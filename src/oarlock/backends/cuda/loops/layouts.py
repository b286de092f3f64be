"""All that a plan knows of an array, and new arrays with their axes in a given order."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import cupy

from oarlock.backends.shared.strides import broadcast_strides, preferred_order
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid

VECTOR_BYTES = 16

# A `Layout` as a plain tuple, which is quicker to make.
Key: TypeAlias = tuple[Any, ...]


class Layout(NamedTuple):
    dtype: NumpyDType
    shape: Shape
    # In bytes.
    strides: Shape
    # The address modulo `VECTOR_BYTES`, or None for a number on the host.
    phase: int | None = 0

    @property
    def is_on_host(self) -> bool:
        return self.phase is None

    def steps(self, ndim: int) -> Shape:
        """The strides in elements, once it is broadcast to `ndim` axes."""
        strides, itemsize = broadcast_strides(self, ndim), self.dtype.itemsize
        if any(each % itemsize for each in (self.phase or 0, *strides)):
            needs = f"elements of {self.dtype} at multiples of {itemsize} bytes"
            raise invalid("GPU kernel", needs, "a view at other addresses")
        return tuple(stride // itemsize for stride in strides)

    def allocator(self) -> Callable[[], Array]:
        """Makes arrays of this layout, which is dense."""
        is_row_major = self == dense(self.dtype, self.shape, row_major(len(self.shape)))
        if is_row_major or not math.prod(self.shape):
            return functools.partial(cupy.ndarray, self.shape, self.dtype)
        return functools.partial(cupy.ndarray, self.shape, self.dtype, None, self.strides)


def keys_of(arrays: Iterable[Any]) -> tuple[Key, ...]:
    """Each is on the GPU, or is a 0-d array or a NumPy scalar on the host."""
    return tuple(
        [
            (x.dtype, x.shape, x.strides, x.data.ptr % VECTOR_BYTES)
            if type(x) is cupy.ndarray
            else (x.dtype, x.shape, (), None)
            for x in arrays
        ]
    )


def layouts_from(keys: Iterable[Key]) -> list[Layout]:
    layouts = [Layout(*key) for key in keys]
    for x in layouts:
        if x.is_on_host and x.shape:
            raise invalid("GPU kernel", "arrays on the GPU", f"{x.dtype}{list(x.shape)} on the CPU")
    return layouts


def row_major(ndim: int) -> Shape:
    return tuple(reversed(range(ndim)))


def order_among(shape: Shape, operands: Sequence[Layout]) -> Shape:
    """The axes of a result, innermost first. It follows an operand that fills it, if one does."""
    order = preferred_order(shape, [x.steps(len(shape)) for x in operands])
    longer = [axis for axis in order if shape[axis] > 1]
    if longer == sorted(longer, reverse=True) or not math.prod(shape):
        return row_major(len(shape))
    return order


def dense(dtype: NumpyDType, shape: Shape, order: Shape) -> Layout:
    """A new array whose axes are in `order`, innermost first."""
    strides, covered = [0] * len(shape), dtype.itemsize
    for axis in order:
        strides[axis] = covered
        covered *= max(shape[axis], 1)
    return Layout(dtype, tuple(shape), tuple(strides))
