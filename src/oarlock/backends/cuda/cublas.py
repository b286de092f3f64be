"""cuBLAS's batched product, called directly.

CuPy's binding refuses to be recorded in a CUDA graph, and its `matmul` copies transposed operands.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np
from cuda import pathfinder

from oarlock.backends.cuda.dense import address
from oarlock.backends.cuda.runtime import memory, session
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.settings import GPU_FLAGS

# Sizes and leading dimensions are C ints.
LARGEST_SIZE = 2**31 - 1

# The values of cudaDataType.
DATA_TYPES = {
    dtypes.FLOAT32: 0,
    dtypes.FLOAT64: 1,
    dtypes.FLOAT16: 2,
    dtypes.COMPLEX64: 4,
    dtypes.COMPLEX128: 5,
    dtypes.BFLOAT16: 14,
}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_32F_FAST_TF32 = 68, 70, 77
_GEMM_DEFAULT = -1
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
_ALLOC_FAILED = 3

# What NVIDIA recommends for Hopper, and what is ample for a product of few multiply-adds.
_WORKSPACE_BYTES, _SMALL_WORKSPACE_BYTES = 32 * 2**20, 2**17
_LITTLE_WORK = 2**20

_MATRICES = (c_void_p, c_int, c_int, c_longlong)
PARAMETERS = {
    "cublasCreate_v2": (c_void_p,),
    "cublasSetMathMode": (c_void_p, c_int),
    "cublasSetStream_v2": (c_void_p, c_void_p),
    "cublasSetWorkspace_v2": (c_void_p, c_void_p, c_size_t),
    "cublasGemmStridedBatchedEx": (
        *(c_void_p, c_int, c_int, c_int, c_int, c_int),
        *(c_void_p, *_MATRICES, *_MATRICES, c_void_p, *_MATRICES),
        *(c_int, c_int, c_int),
    ),
}

_lock = threading.Lock()


class Matrices(NamedTuple):
    """Evenly spaced matrices that are row-major, or else column-major. Steps count elements."""

    array: Array
    is_transposed: bool
    line_step: int
    matrix_step: int


def load() -> Any:
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)


@functools.cache
def _function(name: str) -> Any:
    function = getattr(load(), name)
    function.argtypes, function.restype = PARAMETERS[name], c_int
    return function


def _call(name: str, *arguments: Any) -> None:
    if status := _function(name)(*arguments):
        error = MemoryError if status == _ALLOC_FAILED else RuntimeError
        raise error(f"matmul: {name} failed with cuBLAS status {status}")


@functools.cache
def _handle() -> int | None:
    handle = c_void_p()
    _call("cublasCreate_v2", ctypes.addressof(handle))
    _call("cublasSetMathMode", handle.value, _DISALLOW_REDUCED_PRECISION_REDUCTION)
    return handle.value


def _compute_type(dtype: NumpyDType) -> int:
    if dtype in (dtypes.FLOAT64, dtypes.COMPLEX128):
        return _COMPUTE_64F
    may_round = dtype == dtypes.FLOAT32 and GPU_FLAGS["FLAGS_cublas_allow_tf32"]
    return _COMPUTE_32F_FAST_TF32 if may_round else _COMPUTE_32F


def _described(x: Matrices) -> tuple[int, ...]:
    return address(x.array), DATA_TYPES[x.array.dtype], x.line_step, x.matrix_step


def multiply(x: Matrices, y: Matrices, out: Array, depth: int, scale: float, adds: bool) -> None:
    """Set the row-major `out` to `scale * x @ y`, or add that to it. No size may be zero."""
    rows, columns = out.shape[-2:]
    result = Matrices(out, False, columns, rows * columns)
    factors = np.array([scale, adds], dtypes.FLOAT32 if out.dtype in dtypes.HALF else out.dtype)
    alpha = factors.ctypes.data
    # With memory of ours to work in, cuBLAS allocates nothing while a graph is recorded.
    size = _SMALL_WORKSPACE_BYTES if out.size * depth < _LITTLE_WORK else _WORKSPACE_BYTES
    workspace = memory.empty((size,), dtypes.UINT8)
    with _lock:
        handle = _handle()
        # In this order: setting the stream forgets the workspace.
        _call("cublasSetStream_v2", handle, session.stream().ptr)
        _call("cublasSetWorkspace_v2", handle, address(workspace), size)
        # cuBLAS is column-major, so it sees each matrix transposed: out.T = y.T @ x.T.
        _call(
            "cublasGemmStridedBatchedEx",
            *(handle, y.is_transposed, x.is_transposed, columns, rows, depth),
            *(alpha, *_described(y), *_described(x), alpha + factors.itemsize, *_described(result)),
            *(out.size // (rows * columns), _compute_type(x.array.dtype), _GEMM_DEFAULT),
        )
