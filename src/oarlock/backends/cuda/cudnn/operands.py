"""Arrays as cuDNN sees them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array


class Operand(NamedTuple):
    """An array's memory, with sizes and strides in elements. A NumPy array is passed by value."""

    array: Array
    shape: Shape
    strides: Shape

    @property
    def address(self) -> int:
        if isinstance(self.array, np.ndarray):
            return int(self.array.ctypes.data)
        return int(self.array.data.ptr)

    @property
    def is_on_host(self) -> bool:
        return isinstance(self.array, np.ndarray)


def packed(x: Array, order: Shape | None = None) -> Operand:
    """`x.transpose(order)` for a row-major `x`.

    cuDNN tells layouts apart by all of their strides, and an array's are arbitrary on axes of size
    one, so they are worked out here.
    """
    if not x.flags.c_contiguous:
        raise ValueError(f"cuDNN: needs a row-major array, got strides {x.strides} for {x.shape}")
    strides = [1] * x.ndim
    for axis in range(x.ndim - 1, 0, -1):
        strides[axis - 1] = strides[axis] * x.shape[axis]
    axes = range(x.ndim) if order is None else order
    return Operand(x, tuple(x.shape[axis] for axis in axes), tuple(strides[axis] for axis in axes))


def images(nhwc: Array) -> Operand:
    """Row-major images or filters with channels last. cuDNN lists their axes as NCHW."""
    return packed(nhwc, (0, 3, 1, 2))


def channel_vector(vector: Array) -> Operand:
    """One dense number for each channel, which broadcasts against `images`."""
    return images(vector.reshape(1, 1, 1, vector.size))
