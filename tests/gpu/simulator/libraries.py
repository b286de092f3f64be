"""cuBLAS, cuSOLVER, cuFFT and Thrust that do nothing, so that CuPy's code around them runs."""

import collections
import ctypes
import functools
import importlib.metadata
import re
import subprocess
from types import SimpleNamespace

from cuda import pathfinder

from tests.gpu.simulator import building, driver

_NEEDED = re.compile(r"U (\w+)@(libcu(?:blas|solver|fft|sparse|rand)\.so\.\d+)")
_SETS_UP = re.compile(r"Create|Destroy|[a-z][GS]et[A-Z]|Plan|bufferSize")
# Functions that answer through a pointer: its position, its type, and the answer.
_ANSWERS = {
    "cufftCreate": (0, "int", 1),
    "cufftMakePlan1d": (4, "long", 0),
    "cufftMakePlanMany": (11, "long", 0),
    "cufftGetVersion": (0, "int", 12000),
    "cublasGetVersion": (1, "int", 130000),
    "cublasGet(Pointer|Math)Mode": (1, "int", 0),
    "getrsBatched": (9, "int", 0),
    "Dn.getrf$": (7, "int", 0),
    "GetProperty": (1, "int", 12),
    "(cublas|cusolverDn)Create": (0, "long", 1),
}
_COUNTER = """extern "C" {
static __thread long calls;
int simulator_count_call() { return ++calls, 0; }
long simulator_library_calls() { return calls; }
}"""
_loaded = {}


@functools.cache
def _counter():
    return ctypes.PyDLL(building.library(_COUNTER), ctypes.RTLD_GLOBAL)


def calls():
    """How many times this thread has asked one of the libraries to compute."""
    return _counter().simulator_library_calls()


def _definition(name):
    for pattern, (position, kind, value) in _ANSWERS.items():
        if re.search(pattern, name):
            parameters = "long, " * position + f"{kind}* answer"
            return f"int {name}({parameters}) {{ *answer = {value}; return 0; }}\n"
    body = "return 0;" if _SETS_UP.search(name) else "return simulator_count_call();"
    return f"int {name}() {{ {body} }}\n"


def load():
    """Load a library in the name of each real one, with the functions that CuPy links to."""
    wheel = importlib.metadata.distribution("cupy-cuda13x")

    def symbols():
        modules = [wheel.locate_file(file) for file in wheel.files if file.suffix == ".so"]
        return subprocess.check_output(["nm", "--dynamic", "--undefined-only", *modules])

    listed = building.cached(".txt", ("symbols", wheel.version), symbols).read_text()
    needed = collections.defaultdict(set)
    for name, library in _NEEDED.findall(listed):
        needed[library].add(name)
    needed["libcusolver.so.12"].add("cusolverDnXgeev")  # CuPy looks this one up by name.
    _counter()
    for library, names in needed.items():
        source = "int simulator_count_call();\n" + "".join(map(_definition, sorted(names)))
        linking = (f"-Wl,-soname,{library},--default-symver",)
        path = building.library(f'extern "C" {{\n{source}}}', linking=linking)
        _loaded[library.removeprefix("lib").partition(".")[0]] = ctypes.CDLL(path)
    pathfinder.load_nvidia_dynamic_lib = _find


def _find(name, search=pathfinder.load_nvidia_dynamic_lib):
    return SimpleNamespace(_handle_uint=_loaded[name]._handle) if name in _loaded else search(name)


def install():
    from cupy._core import set_routine_accelerators
    from cupy.cuda import thrust

    # CUB's whole-array routines are compiled into CuPy, and would call the real runtime.
    set_routine_accelerators([])
    for name in ("sort", "argsort", "lexsort"):
        setattr(thrust, name, lambda *_: driver.skip_launch())
    cusolver = importlib.import_module("cupy_backends.cuda.libs.cusolver")
    for name in vars(cusolver):
        if name.endswith("_bufferSize"):
            setattr(cusolver, name, lambda *_, name=name: (1, 1) if name.startswith("x") else 1)
