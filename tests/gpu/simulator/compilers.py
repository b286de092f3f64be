"""Watches NVRTC, which really compiles our kernels, and checks what Python passes to them."""

import itertools
import os

import cupy
import numpy as np
from cupy_backends.cuda.libs import nvrtc

from tests.gpu.simulator import building, driver
from tests.gpu.simulator.building import SimulatorError

_Module = cupy.cuda.Module


def install():
    _remember_sources()
    cupy.cuda.compiler._compile_module_with_cache = _compile_cupys_own
    cupy.cuda.Module = _CheckedModule


def _log(owner, source):
    """With OARLOCK_SIMULATOR_LOG, keep each source that a GPU would need compiled."""
    if folder := os.environ.get("OARLOCK_SIMULATOR_LOG"):
        with open(os.path.join(folder, building.entry(f".{owner}", source).name), "w") as file:
            file.write(source)


def _compile_cupys_own(source, options=(), name_expressions=None, **_):
    """Only to see that it compiles, which for some dtypes it does not."""
    _log("cupy", source)
    key = (source, name_expressions, cupy.__version__, nvrtc.getVersion())
    log = building.cached(".log", key, lambda: _errors(source, options, name_expressions))
    if errors := log.read_text():
        raise cupy.cuda.compiler.CompileException(errors, source, "kernel.cu", options)
    module = _Module()
    module.load(driver.CUPYS_OWN)
    module._set_mapping({})
    return module


def _errors(source, options, name_expressions, compile_=nvrtc.compileProgram):
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        for name in name_expressions or ():
            nvrtc.addNameExpression(program, name)
        compile_(program, [*options, "-arch=sm_90", "--device-as-default-execution-space"])
        return b""
    except nvrtc.NVRTCError:
        return nvrtc.getProgramLog(program).encode()
    finally:
        nvrtc.destroyProgram(program)


def _remember_sources():
    create, compile_, get_cubin = nvrtc.createProgram, nvrtc.compileProgram, nvrtc.getCUBIN
    sources, cubins = {}, {}

    def createProgram(source, *others):
        sources[program := create(source, *others)] = source
        return program

    def compileProgram(program, options):
        def make():
            compile_(program, options)
            return bytes(get_cubin(program))

        source = sources.pop(program)
        _log("oarlock", source)
        key = (source, tuple(options), nvrtc.getVersion())
        # Two sources, as for bool and int8, may give one cubin, yet mean different things to g++.
        path = building.cached(".cubin", key, make)
        cubins[program] = path.read_bytes() + path.stem.encode()
        driver.remember(cubins[program], source)

    nvrtc.createProgram, nvrtc.compileProgram = createProgram, compileProgram
    nvrtc.getCUBIN = cubins.pop


class _CheckedModule(_Module):
    def get_function(self, name):
        return _CheckedFunction(super().get_function(name))


class _CheckedFunction:
    """The driver copies as many bytes as each parameter has, whatever its argument is."""

    def __init__(self, function):
        self._function, self._kernel = function, driver.functions[function.ptr]

    def __getattr__(self, name):
        return getattr(self._function, name)

    def __call__(self, grid, block, args, *others, **options):
        widths = itertools.zip_longest(map(_width, args), self._kernel.sizes)
        for position, (got, needed) in enumerate(widths):
            if got != needed:
                problem = f"parameter {position} has {needed} bytes, and its argument {got}"
                raise SimulatorError(f"kernel {self._kernel.name}: {problem}")
        return self._function(grid, block, args, *others, **options)


def _width(argument):
    if argument is None or isinstance(argument, cupy.ndarray | cupy.cuda.MemoryPointer):
        return 8
    return np.asarray(argument).nbytes
