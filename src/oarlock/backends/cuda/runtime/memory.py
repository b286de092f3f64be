"""Arrays in GPU memory, and copies between it and the host."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import faults, replay, session, staging
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.shared.strides import outermost_first
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BFLOAT16, Array, NumpyDType

# The driver stages smaller copies by itself, without a wait.
_LEAST_STAGED_BYTES = 2**16


class _Thread(threading.local):
    lent: Array | None = None


_thread = _Thread()

_write = Kernel("""
struct Element { uint8 bytes[16]; };
extern "C" __global__ void write_element(void* target, const Element element) {
    ((uint8*)target)[threadIdx.x] = element.bytes[threadIdx.x];
}
""")


def empty(shape: Shape, dtype: NumpyDType) -> Array:
    array: Array = cupy.empty(shape, dtype)
    return array


def _memory_order(x: Array) -> list[int]:
    """The axes from the outermost in memory, or as they are if `x` is row-major or repeats."""
    axes = list(range(x.ndim))
    if x.flags.c_contiguous or any(x.shape[axis] > 1 and not x.strides[axis] for axis in axes):
        return axes
    return list(outermost_first(x.strides)[0])


def upload(x: Array) -> Array:
    """A copy on the GPU. It may still be on its way, but `x` is free to change at once."""
    session.enter()
    if not x.ndim:
        return _written(x)
    replay.needs_host()
    order = _memory_order(x)
    source = x.transpose(order)
    copy = cupy.empty(source.shape, source.dtype)
    if x is _thread.lent and source.flags.c_contiguous:
        staging.make_room(source.nbytes)
        _send_pinned(copy, source)
    elif _LEAST_STAGED_BYTES <= source.nbytes <= staging.MOST_BYTES:
        staging.make_room(source.nbytes)
        staged = staging.empty(source.shape, source.dtype)
        np.copyto(staged, source)
        _send_pinned(copy, staged)
    elif source.size:
        copy.set(source := np.asarray(source, order="C"))
        # The driver reads pageable memory before it returns. Any library may have pinned this.
        if cupy.cuda.pinned_memory.is_memory_pinned(source.ctypes.data):
            session.stream().synchronize()
    uploaded: Array = copy.transpose([order.index(axis) for axis in range(x.ndim)])
    return uploaded


def _written(x: Array) -> Array:
    """A 0-d array travels as a kernel's argument, which needs no wait and can be recorded."""
    copy = empty((), x.dtype)
    _write(1, x.itemsize, copy, np.frombuffer(x.tobytes().ljust(16), "V16"))
    return copy


def _send_pinned(target: Any, source: Array) -> None:
    target.set(source)
    staging.hold(source)


@contextmanager
def lending(x: Array | None) -> Iterator[None]:
    """In this block the pinned `x` is uploaded where it lies, so it must not change soon."""
    _thread.lent = x
    try:
        yield
    finally:
        _thread.lent = None


def download(x: Array) -> Array:
    order = _memory_order(x)
    dense = np.empty([x.shape[axis] for axis in order], x.dtype)
    download_into(dense, x.transpose(order))
    return dense.transpose([order.index(axis) for axis in range(x.ndim)])


def download_into(target: Array, x: Any) -> None:
    """Copy to a row-major array of the same shape and dtype on the host, and wait for that."""
    session.enter()
    replay.needs_host()
    if x.dtype == BFLOAT16:  # CuPy gathers strided memory with a kernel for the dtype.
        target, x = target.view(np.uint16), x.view(np.uint16)
    may_fail = faults.fetch()
    if x.size:
        x.get(out=target)
    elif may_fail:
        session.stream().synchronize()
    if may_fail:
        faults.raise_fetched()


def pinned_copy(x: Array) -> Array:
    """A row-major copy in pinned memory, of an array on either device."""
    copy = staging.empty(x.shape, x.dtype)
    (np.copyto if isinstance(x, np.ndarray) else download_into)(copy, x)
    return copy


def from_dlpack(exported: Any) -> Array:
    """An array over another library's GPU memory. Our stream waits for what is writing it."""
    session.enter()
    if not hasattr(exported, "__dlpack__"):
        cupy.cuda.runtime.deviceSynchronize()  # A bare capsule does not tell its stream.
    array: Array = cupy.from_dlpack(exported)
    return array


def out_of_memory(op: str, error: Exception) -> MemoryError:
    return MemoryError(f"{op}: the GPU is out of memory. {error}")
