"""Binds ops' kernels into generated code, so that others can be bound in their place.

Eager forwards and compiled graphs both find a kernel as one of their globals. A profiler swaps
those for timed ones, and the start of a GPU for ones that choose a device. Neither leaves a test
behind in the code.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import FunctionType
from weakref import WeakKeyDictionary

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.core import dispatch
from oarlock.core.op import Function, Op
from oarlock.core.registry import OPS

_lock = fork_safe_lock()
_linked: WeakKeyDictionary[Function, Mapping[str, Op]] = WeakKeyDictionary()
_wrapper: Callable[[Op], Function] | None = None


def link(function: Function, ops: Mapping[str, Op]) -> None:
    """Make each op's kernel a global of `function`, under the name given."""
    with _lock:
        _linked[function] = ops
        _bind(function, ops)


def wrap_kernels(wrapper: Callable[[Op], Function] | None) -> None:
    """Call `wrapper(op)` in place of each op's kernel from now on, or with None stop."""
    global _wrapper
    with _lock:
        _wrapper = wrapper
    _bind_all()


def is_wrapping() -> bool:
    return _wrapper is not None


def relinked(function: Function, stand_in: Callable[[Op], Function]) -> Function:
    """A copy of a linked function that calls `stand_in(op)` in place of each op's kernel."""
    kernels = {name: stand_in(op) for name, op in _linked[function].items()}
    return FunctionType(function.__code__, function.__globals__ | kernels)


def _bind_all() -> None:
    with _lock:
        for function, ops in list(_linked.items()):
            _bind(function, ops)
        for op in list(OPS.values()):
            op.launch = current_kernel(op)


def plain_kernel(op: Op) -> Function:
    """The op's kernel for every device that has been started."""
    return dispatch.dispatching(op) if devices.gpu_is_started() else op.kernel


def current_kernel(op: Op) -> Function:
    return plain_kernel(op) if _wrapper is None or op.runs_others else _wrapper(op)


def _bind(function: Function, ops: Mapping[str, Op]) -> None:
    function.__globals__.update({name: current_kernel(op) for name, op in ops.items()})
    has_gpu = function.__globals__["gpu_is_started"] = devices.gpu_is_started()
    function.__globals__["asarray"] = dispatch.as_array if has_gpu else np.asarray


devices.when_gpu_starts(_bind_all)
