"""A simulated GPU under the real CuPy. `tests/gpu/README.md` says what it checks."""

import ctypes
import importlib
import importlib.machinery
import os
import sys
from pathlib import Path

_PACKAGES = ("cupy", "cupy_backends", "cupyx", "cudnn")


class _OnFirstImport:
    """Installs the simulator when one of `_PACKAGES` is first imported, and no sooner."""

    def find_spec(self, name, path, target=None):
        return importlib.machinery.ModuleSpec(name, self) if name in _PACKAGES else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        sys.meta_path.remove(self)
        del sys.modules[module.__name__]
        _install()
        importlib.import_module(module.__name__)


_is_enabled = False


def enable():
    """Simulate the GPU in this process and in those that it starts. Call before CuPy's import."""
    global _is_enabled
    if _is_enabled:
        return
    if "cupy_backends" in sys.modules:
        raise RuntimeError("the GPU simulator must be enabled before CuPy is imported")
    _is_enabled = True
    sys.meta_path.insert(0, _OnFirstImport())
    # Oarlock looks for the driver before it imports CuPy.
    ctypes.cdll.LoadLibrary = lambda name: ctypes.CDLL(None if name == "libcuda.so.1" else name)
    startup, inherited = str(Path(__file__).parent / "startup"), os.environ.get("PYTHONPATH", "")
    if startup not in inherited.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, inherited]))


def _install():
    from tests.gpu.simulator import binding, driver, libraries, runtime

    libraries.load()
    binding.replace("cupy_backends.cuda.api.driver", driver.Driver)
    binding.replace("cupy_backends.cuda.api.runtime", runtime.Runtime)
    importlib.import_module("cupy")

    from tests.gpu.simulator import compilers, finding, values

    runtime.watch_pools()
    compilers.install()
    libraries.install()
    finding.install()
    values.install()
    # Or `to_static` would take it for users' code, and copy all that it names, such as the memory.
    importlib.import_module("oarlock.jit.selection").ignore_module([sys.modules[__name__]])
