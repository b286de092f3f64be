"""Fixtures that watch generated kernels run."""

import ctypes
import dataclasses
import itertools
import mmap
import sys

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from oarlock.backends.cpu import elementwise
from oarlock.backends.cpu.runtime import allocator, scripts, target, threads
from oarlock.backends.cpu.runtime.kernel import Kernel

CANARY = 0xFF  # As float32, a NaN: reading it spoils the result.
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class Guarded:
    """A copy of an array's memory between canaries, with one end against an unreadable page."""

    def __init__(self, array, at_end):
        self.low, high = byte_bounds(array)
        self.size = high - self.low
        self.writeable = array.flags.writeable
        page = mmap.PAGESIZE
        inner = (self.size // page + 2) * page
        whole = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
        for offset in (0, page + inner):
            assert _mprotect(whole.ctypes.data + offset, page, 0) == 0
        self.memory = whole[page:-page]
        self.memory[:] = CANARY
        self.start = inner - self.size if at_end else 0
        self.original = np.ctypeslib.as_array((ctypes.c_uint8 * self.size).from_address(self.low))
        self.copy = self.memory[self.start : self.start + self.size]
        self.copy[:] = self.original

    def view(self, array):
        offset = self.start + array.ctypes.data - self.low
        return np.ndarray(array.shape, array.dtype, self.memory, offset, array.strides)

    def check_and_copy_back(self):
        assert (self.memory[: self.start] == CANARY).all()
        assert (self.memory[self.start + self.size :] == CANARY).all()
        if self.writeable:
            self.original[:] = self.copy
        assert np.array_equal(self.original, self.copy)


@dataclasses.dataclass
class Launch:
    kernel: Kernel
    arguments: tuple
    constants: dict


@pytest.fixture
def launches(monkeypatch):
    """The kernels that have run, each on guarded buffers. Fresh outputs start as NaN."""
    record, sides, launch = [], itertools.cycle([True, False, True]), Kernel.__call__

    def guarded_launch(kernel, tasks, *arguments, **constants):
        guards, at_end = {}, next(sides)

        def guard(argument):
            if isinstance(argument, list):
                return [guard(item) for item in argument]
            if not isinstance(argument, np.ndarray) or not argument.size:
                return argument
            bounds = byte_bounds(argument)
            if bounds not in guards:
                guards[bounds] = Guarded(argument, at_end)
            return guards[bounds].view(argument)

        launch(kernel, tasks, *map(guard, arguments), **constants)
        for each in guards.values():
            each.check_and_copy_back()
        record.append(Launch(kernel, arguments, constants))

    def prepared(kernel, tasks, fixed, examples, **constants):
        def run(flat):
            rest = iter(flat)
            kernel(tasks, *fixed, *([next(rest) for _ in group] for group in examples), **constants)

        return run

    def poisoned(shape, dtype=np.dtype(np.float32)):  # noqa: B008
        array = allocator.ALLOCATOR.empty(shape, dtype)
        array.reshape(-1).view(np.uint8)[:] = CANARY
        return array

    monkeypatch.setattr(Kernel, "__call__", guarded_launch)
    monkeypatch.setattr(Kernel, "prepared", prepared)
    monkeypatch.setattr(elementwise, "_launches", {})
    monkeypatch.setattr(scripts, "is_watched", lambda: True)
    for name, module in list(sys.modules.items()):
        if (
            name.startswith("oarlock.backends")
            and getattr(module, "empty", None) == allocator.ALLOCATOR.empty
        ):
            monkeypatch.setattr(module, "empty", poisoned)
        if name.startswith("oarlock.backends.cpu.native") and hasattr(module, "scratch"):
            monkeypatch.setattr(module, "scratch", lambda elements: poisoned((elements,)))
    return record


@pytest.fixture
def ran(launches):
    """Returns the names of the kernels launched since it was last called."""

    def names():
        found = {launch.kernel.name for launch in launches}
        launches.clear()
        return found

    return names


def _target(name):
    host = target.host_target()
    if name == "baseline":
        return target.describe_target(
            host.triple, "x86-64" if "x86" in host.triple else "generic", ""
        )
    # LLVM splits vectors that are too wide, so any host can run another one's tile.
    other = {
        "AVX-512 tile": target.describe_target("x86_64", "", "+avx512f"),
        "NEON tile": target.describe_target("aarch64", "", ""),
    }.get(name, host)
    return dataclasses.replace(other, triple=host.triple, cpu=host.cpu, features=host.features)


_TARGETS = {name: _target(name) for name in ("host", "baseline", "AVX-512 tile", "NEON tile")}


@pytest.fixture(params=_TARGETS)
def any_target(request, monkeypatch):
    """Each code path of the generator. The other tiles are also planned as if for many cores."""
    if "tile" in request.param:
        _start_pool()
        monkeypatch.setenv("OMP_NUM_THREADS", str(max(64, threads.thread_count())))
        threads.thread_count.cache_clear()
    target.choose_target(_TARGETS[request.param])
    yield
    target.choose_target(None)
    threads.thread_count.cache_clear()


@Kernel
def _nothing(b, task):
    pass


def _start_pool():
    _nothing(2)
