"""cuDNN's front end, loaded on first use, and the process's one handle."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from cuda import pathfinder

from oarlock.backends.cuda.runtime import session
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType

_TYPE_NAMES = {
    dtypes.FLOAT16: "HALF",
    dtypes.BFLOAT16: "BFLOAT16",
    dtypes.FLOAT32: "FLOAT",
    dtypes.FLOAT64: "DOUBLE",
    dtypes.BOOL: "BOOLEAN",
}


@functools.cache
def front_end() -> Any:
    """The module `cudnn`, which finds libcudnn in its wheel."""
    # cuDNN opens these by name, and ends the process if the linker does not know the first.
    for name in ("cublasLt", "cudart", "nvrtc"):
        pathfinder.load_nvidia_dynamic_lib(name)
    return importlib.import_module("cudnn")


@functools.cache
def _handle() -> Any:
    return front_end().create_handle()


def handle() -> Any:
    """The handle, set to this thread's stream. It serves one thread at a time."""
    front_end().set_stream(_handle(), session.stream().ptr)
    return _handle()


def data_type(dtype: NumpyDType) -> Any:
    return getattr(front_end().data_type, _TYPE_NAMES[dtype])
