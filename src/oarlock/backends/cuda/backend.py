"""All that the rooms above ask of the GPU."""

from __future__ import annotations

import importlib
import pkgutil

import cupy

from oarlock.backends.cuda import bundles, copies, elementwise, fused, kernels, updates
from oarlock.backends.cuda.graphs.rehearsal import Step
from oarlock.backends.cuda.graphs.replayer import Replayer
from oarlock.backends.cuda.runtime import memory, session, staging
from oarlock.backends.cuda.runtime.usage import usage
from oarlock.backends.cuda.table import ENTRIES, Entry
from oarlock.foundation.errors import invalid

_LEAST_CAPABILITY = (8, 0)


def count() -> int:
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError:
        return 0


def cuda_version() -> tuple[int, int]:
    number = cupy.cuda.runtime.runtimeGetVersion()
    return number // 1000, number % 1000 // 10


def properties(index: int) -> tuple[str, int, int, int, int]:
    if not 0 <= index < (available := count()):
        raise invalid("device", f"one of this machine's {available} GPUs", f"gpu:{index}")
    found = cupy.cuda.runtime.getDeviceProperties(index)
    numbers = (found[key] for key in ("major", "minor", "totalGlobalMem", "multiProcessorCount"))
    return found["name"].decode(), *numbers


class Gpu:
    array_type: type = cupy.ndarray
    namespace = cupy
    OutOfMemory: type[Exception] = cupy.cuda.memory.OutOfMemoryError

    enter = staticmethod(session.enter)
    synchronize = staticmethod(session.synchronize)
    upload = staticmethod(memory.upload)
    download = staticmethod(memory.download)
    download_into = staticmethod(memory.download_into)
    lending = staticmethod(memory.lending)
    pinned_copy = staticmethod(memory.pinned_copy)
    pinned_empty = staticmethod(staging.empty)
    is_pinned = staticmethod(staging.is_pinned)
    from_dlpack = staticmethod(memory.from_dlpack)
    drain = staticmethod(session.drain)
    stream = staticmethod(session.stream)
    event = staticmethod(session.event)
    milliseconds_between = staticmethod(session.milliseconds_between)
    usage = usage
    bundles = bundles
    copies = copies
    fused = fused
    Replayer, Step = Replayer, Step
    elementwise = elementwise
    updates = updates
    out_of_memory = staticmethod(memory.out_of_memory)

    def __init__(self, op: str, index: int) -> None:
        try:
            available = cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise invalid(op, "an NVIDIA GPU and its driver", f"none ({error})") from None
        if not 0 <= index < available:
            raise invalid(op, f"one of this machine's {available} GPUs", f"gpu:{index}")
        if (capability := session.capability_of(index)) < _LEAST_CAPABILITY:
            got = f"gpu:{index}, which has {capability[0]}.{capability[1]}"
            raise invalid(op, "a GPU of compute capability 8.0 or more", got)
        for module in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
            importlib.import_module(module.name)
        self.index = index
        session.start(index)
        usage.start()

    def entry_for(self, op: str) -> Entry | None:
        return ENTRIES.get(op)
