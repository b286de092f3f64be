"""Loads and launches kernels. Ours run, built by g++ from their source; CuPy's own do not."""

import ctypes
import functools
import itertools
import math
import re

from tests.gpu.simulator import building, memory, streams
from tests.gpu.simulator.building import SimulatorError
from tests.gpu.simulator.runtime import ATTRIBUTES

CUPYS_OWN = b"one of CuPy's kernels"
_MOST_PARAMETER_BYTES = 4096
_MAX_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_REGISTER_COUNT = re.compile(rb"\x04\x2f\x08\x00....(....)", re.DOTALL)  # EIATTR_REGCOUNT

_ASM = re.compile(r'asm(?:\s+volatile)?\s*\(\s*"([\w.]+)[^"]*"((?:[^;"]|"[^"]*")*)\)\s*;')
_DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:\w+\(\d+\)\s+)?([\w ]+?)\s+(\w+)\[\]\s*;")
# The sanitizers' options make each access call `threads.cpp`, which checks it.
_OPTIONS = (
    "-O1",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fno-math-errno",
    "-fno-zero-initialized-in-bss",
    "-fno-gnu-unique",
    "-fvisibility=hidden",
    "-fwrapv",
    "-fsanitize=kernel-address,alignment,bounds",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
)

_handles = itertools.count(1)
_modules = {}
functions = {}


def remember(cubin, source):
    building.cached(".cu", (cubin,), source.encode)


@functools.cache
def _threads():
    path = building.library((building.HERE / "threads.cpp").read_text(), "-O2", "-U_FORTIFY_SOURCE")
    library = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL)
    addresses = (memory.BASE, memory.SPAN, memory.shadow.ctypes.data)
    library.simulator_start(*map(ctypes.c_uint64, addresses))
    library.simulator_launch.restype = ctypes.c_char_p
    return library


def _as_cpp(source, name):
    def call(match):
        operands = re.sub(r'"[^"]*"', "", match[2]).strip().strip(":").replace(":", ",")
        return f"ptx_{match[1].replace('.', '_')}({operands});"

    source = _DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)simulator_shared;", _ASM.sub(call, source))
    shim = (building.HERE / "cuda.h").read_text()
    bounds = re.search(rf"__launch_bounds__\(([^,)]*)[^)]*\)\s*(?:void\s+)?{name}\(", source)
    export = f"SIMULATOR_EXPORT({name}, {bounds[1] if bounds else 1024})"
    return f'{shim}\n#line 1 "kernel.cu"\n{source}\n{export}\n'


class Function:
    def __init__(self, cubin, name):
        if not (path := building.entry(".cu", cubin)).exists():
            raise SimulatorError(f"kernel {name}: was not compiled under the simulator")
        self.name, source = name, path.read_text()
        self.has_atomics = bool(re.search(r"\batomic[A-Z]", source))
        _threads()
        built = building.library(_as_cpp(source, name), *_OPTIONS, linking=("-Wl,-z,now",))
        self.library = ctypes.PyDLL(built)
        sizes = (ctypes.c_int * 1024)()
        self.sizes = sizes[: self.library.simulator_parameters(sizes)]
        if sum(self.sizes) > _MOST_PARAMETER_BYTES:
            raise SimulatorError(f"kernel {name}: has {sum(self.sizes)} bytes of parameters")
        found = _REGISTER_COUNT.findall(cubin)
        self.registers = max(int.from_bytes(count, "little") for count in found)
        self.most_threads = self.library.simulator_most_threads()
        self.most_shared = ATTRIBUTES["MaxSharedMemoryPerBlock"]

    def check(self, grid, block, shared):
        warps = -(-math.prod(block) // 32)
        for what, got, most in (
            *[(f"grid {x}", n, ATTRIBUTES[f"MaxGridDim{x}"]) for x, n in zip("XYZ", grid)],  # noqa: B905
            ("block Z", block[2], ATTRIBUTES["MaxBlockDimZ"]),
            ("threads in a block", math.prod(block), self.most_threads),
            ("bytes of dynamic shared memory", shared, self.most_shared),
            ("registers in a block", -(-self.registers // 8) * 8 * 32 * warps, 65536),
        ):
            if got > most:
                raise SimulatorError(f"kernel {self.name}: {what}: at most {most}, got {got}")

    def run(self, extents, shared, arguments):
        fault = _threads().simulator_launch(
            self.library.simulator_kernel,
            (ctypes.c_uint * 6)(*extents),
            shared,
            (ctypes.c_char_p * len(arguments))(*arguments),
            streams.thread.is_replaying,
            self.has_atomics,
        )
        if fault:
            launch = f"grid {extents[:3]}, block {extents[3:]}"
            raise SimulatorError(f"kernel {self.name} ({launch}): {fault.decode()}")


def skip_launch():
    """One of CuPy's kernels would run now. `values` computes what it would have written."""
    if not streams.thread.is_in_call:
        raise SimulatorError("this call launches a kernel of CuPy's that `values.py` does not know")
    streams.thread.skipped += 1
    streams.counts["cupy_launches"] += 1


class Driver:
    def moduleLoadData(cubin):
        _modules[handle := next(_handles)] = cubin
        return handle

    def moduleUnload(module):
        pass

    def moduleGetFunction(module, name):
        cubin = _modules[module]
        functions[handle := next(_handles)] = None if cubin == CUPYS_OWN else Function(cubin, name)
        return handle

    def funcSetAttribute(function, attribute, value):
        if attribute == _MAX_DYNAMIC_SHARED and functions[function] is not None:
            if value > ATTRIBUTES["MaxSharedMemoryPerBlockOptin"]:
                raise SimulatorError(f"no kernel can have {value} bytes of shared memory")
            functions[function].most_shared = value

    def occupancyMaxActiveBlocksPerMultiprocessor(function, threads, shared):
        registers = 32 if functions[function] is None else functions[function].registers
        return min(32, 2048 // threads, 65536 // (registers * threads))

    def launchKernel(function, *launch):
        *extents, shared, stream, pointers, _ = launch
        if (kernel := functions[function]) is None:
            return skip_launch()
        kernel.check(extents[:3], extents[3:], shared)
        addresses = (ctypes.c_void_p * len(kernel.sizes)).from_address(pointers)
        arguments = [ctypes.string_at(*each) for each in zip(addresses, kernel.sizes, strict=True)]
        streams.counts["launches"] += 1
        return streams.enqueue(stream, lambda: kernel.run(extents, shared, arguments))
