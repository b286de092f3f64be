"""Which code is rewritten before it is traced. The rest runs as it is, with its ops traced."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from oarlock.foundation.errors import wrong_type

F = TypeVar("F", bound=Callable[..., Any])

# Our own code that reads the attributes of objects that outlive a call, or calls users' functions.
_OWN_CONVERTED = (
    "oarlock.amp.scaling",
    "oarlock.autograd.grad_mode",
    "oarlock.distributed.data_parallel",
    "oarlock.distribution",
    "oarlock.incubate.nn",
    "oarlock.incubate.operators",
    "oarlock.metric",
    "oarlock.nn.functional.margin_losses",
    "oarlock.nn.hooks",
    "oarlock.nn.layer",
    "oarlock.nn.layer_conversion",
    "oarlock.nn.layer_module_methods",
    "oarlock.nn.layer_saving",
    "oarlock.nn.layers",
    "oarlock.nn.utils.reparametrizing",
    "oarlock.optimizer.schedules.base",
    "oarlock.vision.models",
    "oarlock.vision.ops.conv_block",
    "oarlock.vision.ops.layers",
    "oarlock.vision.transforms.base",
    "oarlock.vision.transforms.colouring",
    "oarlock.vision.transforms.framing",
)
# Their decorators only look at arguments. What they wrap may need rewriting, but they do not.
_ADAPTERS = ("oarlock.core.transfer", "oarlock.nn.signatures", "oarlock.tensor.arguments")
_GPU_LIBRARIES = ("cupy", "cupyx", "cupy_backends", "cuda.pathfinder", "cudnn")
_ignored = {"oarlock", "numpy", "scipy", "ml_dtypes", "_pytest", *_GPU_LIBRARIES}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_MARK = "_oarlock_not_to_static"


def not_to_static(func: F | None = None) -> Any:
    """Leave a function unrewritten. Its ops are traced, but it cannot branch on a tensor."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), _MARK, True)
    return func


def ignore_module(modules: Iterable[ModuleType]) -> None:
    """Leave all the functions of these modules unrewritten, as `not_to_static` does."""
    if not isinstance(modules, list | tuple | set) or not all(
        isinstance(m, ModuleType) for m in modules
    ):
        raise wrong_type("ignore_module", "a list of modules", repr(modules))
    _ignored.update(module.__name__ for module in modules)


def is_converted_module(name: str | None) -> bool:
    if name is None:
        return True
    parts = name.split(".")
    packages = {".".join(parts[:end]) for end in range(1, len(parts) + 1)}
    if parts[0] in sys.stdlib_module_names:
        # A user's own file may have the name of a standard module.
        return not (
            getattr(sys.modules.get(name), "__file__", None) or _STANDARD_LIBRARY
        ).startswith(_STANDARD_LIBRARY)
    return not packages.isdisjoint(_OWN_CONVERTED) or packages.isdisjoint(_ignored)


def is_converted_class(kind: type) -> bool:
    return is_converted_module(kind.__module__)


def is_converted_function(function: FunctionType) -> bool:
    # A decorator copies `__module__` from the function that it wraps.
    return not getattr(function, _MARK, False) and is_converted_module(
        function.__globals__.get("__name__")
    )


def is_adapter(function: FunctionType) -> bool:
    return function.__globals__.get("__name__") in _ADAPTERS and hasattr(function, "__wrapped__")
