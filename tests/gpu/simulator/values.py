"""Fills in the results of CuPy's functions, whose own kernels do not run.

The real function goes first: it checks the arguments, allocates the result, and synchronises as it
would on a GPU. If it has launched anything, NumPy computes the values and stores them there.
"""

import functools
import importlib
import inspect

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.special
import numpy as np

from tests.gpu.simulator import driver, libraries, memory, references, streams
from tests.gpu.simulator.building import SimulatorError

_thread = streams.thread
_UFUNC_METHODS = ("at", "reduce", "accumulate", "reduceat", "outer")
# Leaving these alone saves time, or lets CuPy's own code recognise them.
_UNTOUCHED = {"empty", "fuse", "memoize", "get_array_module", "transpose", "can_cast"}


def _mapped(function, value):
    if isinstance(value, cupy.ndarray):
        return function(value)
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_mapped(function, x) for x in value)
    if isinstance(value, dict):
        return {name: _mapped(function, x) for name, x in value.items()}
    return value


def _store(name, target, value):
    if isinstance(target, tuple | list):
        for each in zip(target, value, strict=True):
            _store(name, *each)
    elif isinstance(target, np.ndarray):
        if np.shape(value) != target.shape:
            value = np.broadcast_to(value, target.shape)
        is_narrowed = np.iscomplexobj(value) and target.dtype.kind not in "cb"
        np.copyto(target, value.real if is_narrowed else value, casting="unsafe")


def _compute(name, reference, result, args, kwargs):
    try:
        with np.errstate(all="ignore"):
            _store(name, result, references.evaluate(name, reference, args, kwargs))
    except np.linalg.LinAlgError:
        if cupyx.geterr()["linalg"] == "raise":
            raise  # Otherwise CuPy ignores the failure, and the result stays poisoned.
    except Exception as error:
        raise SimulatorError(f"CuPy accepts this call of {name}, but NumPy does not") from error


def _computed(name, real, reference, is_opaque=True):
    """Unless `is_opaque`, the calls that `real` makes are computed too, so it may read them."""

    def call(*args, **kwargs):
        if _thread.is_opaque:
            return real(*args, **kwargs)
        outer = _thread.is_in_call, _thread.skipped
        _thread.is_in_call, _thread.is_opaque, _thread.skipped = True, is_opaque, 0
        _thread.sizes = lambda: references.sizes_read_by(name, *_mapped(memory.on_host, args))
        _thread.unread = None
        before = libraries.calls()
        try:
            result = real(*args, **kwargs)
            has_skipped = _thread.skipped or (is_opaque and libraries.calls() != before)
        finally:
            _thread.is_in_call, _thread.skipped = outer
            _thread.is_opaque = False
        if has_skipped:
            views = _mapped(memory.on_host, (result, args, kwargs))
            streams.enqueue(streams.current(), functools.partial(_compute, name, reference, *views))
        return result

    return functools.update_wrapper(call, real, updated=())


def _size(array):
    """`int(array)`, which is how CuPy reads a size that one of its kernels has counted."""
    number = _real_int(array)
    if _thread.is_opaque:
        if _thread.unread is None:
            _thread.unread = iter(_thread.sizes())
        return next(_thread.unread, number)
    return number


_real_int = cupy.ndarray.__int__


class _Ufunc:
    def __init__(self, name, real, reference):
        self._real = real
        self._call = _computed(name, real, references.of_ufunc(real.nin, reference))
        for method in _UFUNC_METHODS:
            own = references.of_ufunc_method(method, reference)
            setattr(self, method, _computed(method, getattr(real, method), own))

    __class__ = cupy.ufunc

    def __call__(self, *args, **kwargs):
        return self._call(*args, **kwargs)

    def __getattr__(self, name):
        return getattr(self._real, name)


def _wrap_module(module, twin, is_opaque=False):
    """Each function of `module` is computed by that of the same name in the module `twin`."""
    for name, real in list(vars(module).items()):
        if name.startswith("_") or name in _UNTOUCHED or inspect.isclass(real):
            continue
        if not callable(real) or (getattr(real, "__module__", None) or "").startswith("numpy"):
            continue

        def by_name(name=name):
            return getattr(importlib.import_module(twin), name)

        if isinstance(real, cupy.ufunc):
            setattr(module, name, _Ufunc(name, real, by_name))
        else:
            own = references.FUNCTIONS.get(name) or references.late(by_name)
            hides = is_opaque or not inspect.isfunction(real) or name in references.OPAQUE
            setattr(module, name, _computed(name, real, own, hides))


def _launching(real):
    """For a function that reads its own kernels' results, but leaves its answer to a library."""

    def call(*args, **kwargs):
        result = real(*args, **kwargs)
        driver.skip_launch()
        return result

    return call


def install():
    _wrap_module(cupy, "numpy")
    _wrap_module(cupy.linalg, "numpy.linalg", is_opaque=True)
    _wrap_module(cupy.fft, "numpy.fft", is_opaque=True)
    _wrap_module(cupyx.scipy.special, "scipy.special", is_opaque=True)
    for name, reference in references.SCIPY_LINALG.items():
        real = _launching(getattr(cupyx.scipy.linalg, name))
        setattr(cupyx.scipy.linalg, name, _computed(name, real, reference, is_opaque=False))
    # These read the libraries' status codes. `_compute` raises in their place.
    for kind in ("cusolver_dev_info", "cublas_info_array"):
        setattr(cupy.linalg._util, f"_check_{kind}_if_synchronization_allowed", lambda *_: None)
    for name, reference in references.METHODS.items():
        setattr(cupy.ndarray, name, _computed(name, getattr(cupy.ndarray, name), reference))
    for name in ("real", "imag"):
        part = getattr(cupy.ndarray, name)
        read = _computed(name, part.__get__, getattr(np, name))
        write = _computed("__setitem__", part.__set__, references.setter(name))
        setattr(cupy.ndarray, name, property(read, write))
    cupy.ndarray.__int__ = _size
