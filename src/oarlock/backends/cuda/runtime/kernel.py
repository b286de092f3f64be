"""A CUDA C function that Python can launch.

The driver copies each argument's bytes without a look, so a number of the wrong width would be
read as garbage. So each argument is converted or checked by the function's own parameter list.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import compiling, replay, session
from oarlock.backends.cuda.runtime.prelude import C_TYPES

Extent: TypeAlias = "int | tuple[int, ...]"
Launch: TypeAlias = Callable[..., None]

_HEADING = re.compile(
    r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\(([^)]*)\)'
)
_DTYPES: dict[str, np.dtype[Any]] = {name: dtype for dtype, name in C_TYPES.items()} | {
    "uint32": np.dtype(np.uint32),
    "uint64": np.dtype(np.uint64),
}
_NULL = np.uint64(0)


class Kernel:
    """`source` defines one `extern "C" __global__` function, which is compiled on first use.

    | Parameter | Argument |
    |---|---|
    | A pointer to one of `C_TYPES` | An array of that dtype, or None |
    | Any other pointer | Any array, or None |
    | A number of one of `C_TYPES` | Any number that fits |
    | A struct | A NumPy structured array with one element, laid out as the struct is |
    """

    def __init__(self, source: str) -> None:
        ((self.name, parameters),) = _HEADING.findall(source)
        self.source = source
        self._converters = [_converter(self.name, each) for each in parameters.split(",")]

    @functools.cached_property
    def _function(self) -> Any:
        module = cupy.cuda.Module()
        module.load(compiling.machine_code(self.source, session.capability()))
        return module.get_function(self.name)

    def __call__(self, grid: Extent, block: Extent, *arguments: Any) -> None:
        """Queue the function. With no blocks, nothing runs."""
        blocks, threads = _three(grid), _three(block)
        if all(blocks):
            converted = [take(x) for take, x in zip(self._converters, arguments, strict=True)]
            replay.keep(self._function)(blocks, threads, tuple(converted))

    def prepared(self, grid: Extent, block: Extent, *last: Any) -> Launch:
        """A launch on the arguments before `last`, for a plan that has checked their types."""
        function, blocks, threads = self._function, _three(grid), _three(block)
        return lambda *arguments: replay.keep(function)(blocks, threads, arguments + last)


def _three(extent: Extent) -> tuple[int, ...]:
    return (*extent, 1, 1)[:3] if isinstance(extent, tuple) else (extent, 1, 1)


def _converter(kernel: str, parameter: str) -> Callable[[Any], Any]:
    words = parameter.replace("*", " * ").split()
    dtype = _DTYPES.get(next(word for word in words if word not in ("const", "__grid_constant__")))
    if "*" not in words:
        return (lambda struct: struct) if dtype is None else dtype.type

    def pointer(array: Any) -> Any:
        if array is None:
            return _NULL
        if not isinstance(array, cupy.ndarray) or (dtype is not None and array.dtype != dtype):
            got = f"{type(array).__module__} array of {getattr(array, 'dtype', None)}"
            raise TypeError(f"kernel {kernel}: `{parameter.strip()}` cannot take a {got}")
        return array

    return pointer
