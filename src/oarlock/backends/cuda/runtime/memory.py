"""Arrays in GPU memory, and copies between it and the host."""

from __future__ import annotations

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import faults, replay, session
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType


def empty(shape: Shape, dtype: NumpyDType) -> Array:
    array: Array = cupy.empty(shape, dtype)
    return array


def _memory_order(x: Array) -> list[int]:
    """The axes from the outermost in memory, or as they are if `x` is row-major or repeats."""
    axes = list(range(x.ndim))
    if x.flags.c_contiguous or any(x.shape[axis] > 1 and not x.strides[axis] for axis in axes):
        return axes
    return sorted(axes, key=lambda axis: -abs(x.strides[axis]))


def upload(x: Array) -> Array:
    session.enter()
    replay.needs_host()
    order = _memory_order(x)
    dense = np.asarray(x.transpose(order), order="C")
    copy = cupy.empty(dense.shape, dense.dtype)
    if dense.size:
        copy.set(dense)
    uploaded: Array = copy.transpose([order.index(axis) for axis in range(x.ndim)])
    return uploaded


def download(x: Array) -> Array:
    session.enter()
    replay.needs_host()
    order = _memory_order(x)
    dense: Array = cupy.asnumpy(x.transpose(order), order="C")
    faults.raise_reported()
    return dense.transpose([order.index(axis) for axis in range(x.ndim)])


def out_of_memory(op: str, error: Exception) -> MemoryError:
    return MemoryError(f"{op}: the GPU is out of memory. {error}")
