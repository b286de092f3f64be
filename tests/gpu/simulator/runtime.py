"""The functions of `cupy.cuda.runtime`, for one H100. Those left out fail for want of a driver."""

import collections
import ctypes
import functools
import itertools
import sys
import threading
import time

from tests.gpu.simulator import memory, streams
from tests.gpu.simulator.building import SimulatorError
from tests.gpu.simulator.streams import counts

_INVALID_VALUE, _OUT_OF_MEMORY, _INVALID_DEVICE, _INVALID_HANDLE = 1, 2, 101, 400
_CAPTURED_EVENT = 907
_DISABLE_TIMING = 2
_MEMORY_TYPES = {"pageable": 0, "pinned": 1, "device": 2}

ATTRIBUTES = {
    "ComputeCapabilityMajor": 9,
    "ComputeCapabilityMinor": 0,
    "MultiProcessorCount": 132,
    "WarpSize": 32,
    "MaxThreadsPerBlock": 1024,
    "MaxThreadsPerMultiProcessor": 2048,
    "MaxBlocksPerMultiprocessor": 32,
    "MaxBlockDimX": 1024,
    "MaxBlockDimY": 1024,
    "MaxBlockDimZ": 64,
    "MaxGridDimX": 2**31 - 1,
    "MaxGridDimY": 65535,
    "MaxGridDimZ": 65535,
    "MaxRegistersPerBlock": 65536,
    "MaxSharedMemoryPerBlock": 48 << 10,
    "MaxSharedMemoryPerBlockOptin": 227 << 10,
    "MaxSharedMemoryPerMultiprocessor": 228 << 10,
    "L2CacheSize": 50 << 20,
    "PageableMemoryAccess": 0,
}

_handles = itertools.count(16)
_events = {}
_graphs = {}
# The host may count on a copy to or from pinned memory only once it has waited or asked.
_until_wait = collections.deque()
_thread = threading.local()
_pool_watcher = None


class _Event:
    def __init__(self, flags):
        self.flags, self.time, self.is_captured = flags, None, False


def _real():
    return sys.modules["cupy_backends.cuda.api.runtime"]


@functools.cache
def _attributes_by_number():
    names = {name: f"cudaDevAttr{name}" for name in ATTRIBUTES}
    known = vars(_real()) | {
        "cudaDevAttrComputeCapabilityMajor": 75,
        "cudaDevAttrComputeCapabilityMinor": 76,
    }
    return {known[names[name]]: value for name, value in ATTRIBUTES.items()}


def _enter(table, value):
    table[handle := next(_handles)] = value
    return handle


def _require_device(device):
    if device != 0:
        raise streams.error(_INVALID_DEVICE)


def _require_uncaptured(event):
    if _events[event].is_captured:
        raise streams.error(_CAPTURED_EVENT)


def _require_unchanged(address, sent):
    if ctypes.string_at(address, len(sent)) != sent:
        raise SimulatorError("pinned memory was changed while the GPU could still be copying it")


def _catch_up():
    while _until_wait:
        _until_wait.popleft()()


def _wait():
    counts["synchronizations"] += 1
    _catch_up()


def _write(stream, address, size, work):
    """Queue a copy or a fill of GPU memory, unless NumPy will do the whole call that makes it."""
    if streams.thread.is_opaque:
        streams.thread.skipped += 1
    elif size:
        streams.enqueue(stream, lambda: (memory.require_allocated(address, size), work()))


def watch_pools():
    """Tell `memory` which bytes CuPy's pools hand out and take back."""
    global _pool_watcher
    import cupy

    class Watcher(cupy.cuda.MemoryHook):
        name = "simulator"

        def malloc_postprocess(self, size, mem_size, mem_ptr, **_):
            if mem_ptr:
                memory.mark(mem_ptr, mem_size, size)

        def free_preprocess(self, mem_size, mem_ptr, is_exiting=sys.is_finalizing, **_):
            if not is_exiting():  # By then this module's names may be gone.
                memory.mark(mem_ptr, mem_size, 0)

    _pool_watcher = Watcher()


class Runtime:
    def getDeviceCount():
        return 1

    def getDevice():
        # A pool asks this before each allocation, and its hooks are per thread.
        if _pool_watcher is not None and not hasattr(_thread, "is_watched"):
            _thread.is_watched = True
            _pool_watcher.__enter__()
        return 0

    def setDevice(device):
        _require_device(device)

    def _ensure_context():
        pass

    def driverGetVersion():
        return 13000

    def deviceGetAttribute(attribute, device):
        _require_device(device)
        if attribute not in _attributes_by_number():
            raise streams.error(_INVALID_VALUE)
        return _attributes_by_number()[attribute]

    def getDeviceProperties(device):
        _require_device(device)
        return {
            "name": b"Simulated GPU",
            "totalGlobalMem": memory.capacity,
            "major": ATTRIBUTES["ComputeCapabilityMajor"],
            "minor": ATTRIBUTES["ComputeCapabilityMinor"],
            "multiProcessorCount": ATTRIBUTES["MultiProcessorCount"],
            "warpSize": ATTRIBUTES["WarpSize"],
        }

    def deviceSynchronize():
        streams.refuse_in_capture()
        _wait()

    def memGetInfo():
        return max(memory.capacity - memory.used(), 0), memory.capacity

    def malloc(size):
        streams.refuse_in_strict_capture()
        if memory.used() + size > memory.capacity:
            raise streams.error(_OUT_OF_MEMORY)
        counts["allocations"] += 1
        return memory.allocate(size) if size else 0

    def hostAlloc(size, flags):
        streams.refuse_in_strict_capture()
        return memory.allocate(size, is_pinned=True) if size else 0

    def free(address):
        if address:
            streams.refuse_in_strict_capture()
            _catch_up()
            memory.release(address)

    freeHost = free

    def pointerGetMemoryType(address):
        return _MEMORY_TYPES[memory.kind(address)]

    def pointerGetAttributes(address):
        kind = memory.kind(address)
        on_device, on_host = address * (kind != "pageable"), address * (kind != "device")
        device = -2 if kind == "pageable" else 0
        return _real().PointerAttributes(device, on_device, on_host, _MEMORY_TYPES[kind])

    def memcpy(target, source, size, direction):
        streams.refuse_in_strict_capture()
        Runtime.memcpyAsync(target, source, size, direction, 0)
        _wait()

    def memcpyAsync(target, source, size, direction, stream):
        def copy():
            ctypes.memmove(target, source, size)
            if kinds == ("pinned", "device"):
                sent = ctypes.string_at(source, size)
                _until_wait.append(lambda: _require_unchanged(source, sent))
            elif kinds == ("device", "pinned"):
                fetched = ctypes.string_at(target, size)
                ctypes.memset(target, memory.POISON, size)
                _until_wait.append(lambda: ctypes.memmove(target, fetched, size))

        kinds = memory.kind(source), memory.kind(target)
        if kinds == ("device", "device"):
            return _write(stream, target, size, copy)
        if "pageable" in kinds:
            streams.refuse_in_capture_of(stream)
        counts["uploads" if kinds[1] == "device" else "downloads"] += 1
        return streams.enqueue(stream, copy)

    def memset(address, value, size):
        Runtime.memsetAsync(address, value, size, 0)

    def memsetAsync(address, value, size, stream):
        _write(stream, address, size, lambda: ctypes.memset(address, value, size))

    def streamCreateWithPriority(flags, priority):
        return _enter(streams.flags, flags)

    def streamGetFlags(stream):
        return streams.flags.get(stream, 0)

    def streamDestroy(stream):
        pass

    def streamSynchronize(stream):
        streams.refuse_in_capture_of(stream)
        _wait()

    def streamQuery(stream):
        streams.refuse_in_capture_of(stream)
        _catch_up()
        return 0

    def streamWaitEvent(stream, event, flags=0):
        if stream in streams.captures and not _events[event].is_captured:
            streams.refuse_in_capture_of(stream)

    def launchHostFunc(stream, function, argument):
        streams.enqueue(stream, lambda: function(argument))

    def streamBeginCapture(stream, mode=streams.RELAXED):
        if stream in streams.LEGACY or stream in streams.captures:
            raise streams.error(900 if stream in streams.LEGACY else 401)
        streams.captures[stream] = streams.Capture(mode)

    def streamIsCapturing(stream):
        if stream in streams.captures and not streams.captures[stream].is_valid:
            raise RuntimeError("an error has invalidated the stream's capture")
        return stream in streams.captures

    def streamEndCapture(stream):
        return _enter(_graphs, streams.end_capture(stream))

    def graphInstantiate(graph):
        return _enter(_graphs, _graphs[graph])

    def graphUpload(graph, stream):
        pass

    def graphLaunch(graph, stream):
        streams.refuse_in_capture_of(stream)
        counts["graph_launches"] += 1
        streams.enqueue(stream, lambda: streams.replay(_graphs[graph]))

    def graphDestroy(graph):
        del _graphs[graph]

    graphExecDestroy = graphDestroy

    def eventCreate():
        return _enter(_events, _Event(0))

    def eventCreateWithFlags(flags):
        return _enter(_events, _Event(flags))

    def eventDestroy(event):
        del _events[event]

    def eventRecord(event, stream):
        _events[event].time = time.perf_counter()
        _events[event].is_captured = stream in streams.captures

    def eventQuery(event):
        _catch_up()
        return _CAPTURED_EVENT if _events[event].is_captured else 0

    def eventSynchronize(event):
        _require_uncaptured(event)
        _wait()

    def eventElapsedTime(start, end):
        for event in (start, end):
            _require_uncaptured(event)
            if _events[event].time is None or _events[event].flags & _DISABLE_TIMING:
                raise streams.error(_INVALID_HANDLE)
        return 1000 * (_events[end].time - _events[start].time)
