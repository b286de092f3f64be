"""The seam between the back ends: which device holds an array, and which gets the next one.

A process uses the CPU and at most one GPU. Nothing of `backends/cuda` is imported until a program
asks for that GPU.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.foundation import job
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid

if TYPE_CHECKING:
    from oarlock.backends.cuda.backend import Gpu


class Device(enum.Enum):
    CPU = "cpu"
    GPU = "gpu"

    def __str__(self) -> str:
        return f"gpu:{_gpu.index}" if self is Device.GPU and _gpu is not None else self.value


_gpu: Gpu | None = None
_start_lock = threading.RLock()
_start_listeners: list[Callable[[], None]] = []
_array_types: tuple[type, ...] = (np.ndarray,)

_default = Device.CPU
_override: ContextVar[Device | None] = ContextVar("oarlock_device", default=None)


@functools.cache
def gpu_count() -> int:
    """The GPUs that could be used: 0 without CuPy or a driver."""
    if not _has_driver() or importlib.util.find_spec("cupy") is None:
        return 0
    return int(importlib.import_module("oarlock.backends.cuda.backend").count())


def _has_driver() -> bool:
    """Asked first, because CuPy takes long to import and may warn on a machine with no GPU."""
    try:
        ctypes.cdll.LoadLibrary("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_properties(index: int) -> tuple[str, int, int, int, int]:
    """Name, compute capability, bytes and multiprocessors of a GPU, which this does not start."""
    backend = importlib.import_module("oarlock.backends.cuda.backend")
    found: tuple[str, int, int, int, int] = backend.properties(index)
    return found


def gpu(op: str = "gpu", index: int | None = None) -> Gpu:
    """This process's GPU. The first call starts number `index`, or else the selected one."""
    if _gpu is None:
        _start(op, selected_gpu() if index is None else index)
    assert _gpu is not None
    if index is not None and index != _gpu.index:
        needs = f"gpu:{_gpu.index}, since a process uses one GPU (start a rank for each)"
        raise invalid(op, needs, f"gpu:{index}")
    return _gpu


def selected_gpu() -> int:
    """The number of the GPU in use, or else the launcher's choice, or else one for each rank."""
    if _gpu is not None:
        return _gpu.index
    if not (first := os.environ.get(job.GPU_VARIABLE, "").split(",")[0].strip()):
        return job.local_rank() % (gpu_count() or 1)
    if not first.isdecimal():
        raise invalid(job.GPU_VARIABLE, "the number of a GPU", repr(first))
    return int(first)


def _start(op: str, index: int) -> None:
    global _gpu, _array_types
    with _start_lock:
        if _gpu is not None:
            return
        if importlib.util.find_spec("cupy") is None:
            raise invalid(op, "Oarlock's `cuda` extra to use a GPU", "an install without CuPy")
        started: Gpu = importlib.import_module("oarlock.backends.cuda.backend").Gpu(op, index)
        _array_types, _gpu = (np.ndarray, started.array_type), started
        for listener in _start_listeners:
            listener()


def gpu_is_started() -> bool:
    """Until it is, every array is NumPy's, and nothing needs to ask."""
    return _gpu is not None


def when_gpu_starts(listener: Callable[[], None]) -> None:
    _start_listeners.append(listener)


def current() -> Device:
    """The device of tensors that are made from nothing."""
    return _override.get() or _default


def set_default(device: Device) -> None:
    global _default
    _default = device
    if _override.get() is not None:
        _override.set(device)


def _leave_gpu_to_parent() -> None:
    """CUDA does not survive a fork, so a child, such as a loader's worker, works on the CPU."""
    set_default(Device.CPU)
    _override.set(None)


os.register_at_fork(after_in_child=_leave_gpu_to_parent)


@contextmanager
def using(device: Device) -> Iterator[None]:
    """Make `device` the current one, in this thread and block."""
    token = _override.set(device)
    try:
        yield
    finally:
        _override.reset(token)


def is_array(data: object) -> bool:
    """Whether `data` is an array of either device, and so not a graph value."""
    return isinstance(data, _array_types)


def device_of(data: object) -> Device:
    """Where an array is. A graph value is on the device that its trace has made current."""
    if isinstance(data, np.ndarray | np.generic):
        return Device.CPU
    return Device.GPU if isinstance(data, _array_types) else current()


def namespace(device: Device) -> Any:
    """NumPy, or the library that mirrors it on the GPU."""
    return np if device is Device.CPU else gpu().namespace


def moved(array: Array, device: Device) -> Array:
    """`array` if it is on `device`, or else a copy there with its axes in the same order."""
    if device_of(array) is device:
        return array
    return gpu().upload(array) if device is Device.GPU else gpu().download(array)


def on_host(array: Array) -> Array:
    return array if type(array) is np.ndarray else moved(array, Device.CPU)


def by_way_of_host(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel that knows only NumPy: arrays on the GPU go to pinned memory, and come back."""

    def travelling(*arguments: Any) -> Any:
        if _gpu is None:
            return kernel(*arguments)
        homes = set()

        def fetched(x: Any) -> Any:
            if isinstance(x, list):
                return list(map(fetched, x))
            if not is_array(x):
                return x
            homes.add(home := device_of(x))
            return x if home is Device.CPU else gpu().pinned_copy(x)

        results = kernel(*map(fetched, arguments))
        if Device.GPU not in (homes or {current()}):
            return results
        upload = gpu().upload
        if isinstance(results, tuple):
            return tuple(None if x is None else upload(x) for x in results)
        return upload(results)

    return travelling
