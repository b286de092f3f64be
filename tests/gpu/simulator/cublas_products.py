"""A libcublas with the few functions that the back end calls, which computes with NumPy."""

import ctypes
import functools
import traceback
import types

import ml_dtypes
import numpy as np

from tests.gpu.simulator import building, memory, streams
from tests.gpu.simulator.cudnn_graphs import to_tf32

# Each product's rows, columns, depth, count and addresses, as cuBLAS was given them.
calls = []

_INVALID_VALUE = 7
_DTYPES = {0: "f4", 1: "f8", 2: "f2", 4: "c8", 5: "c16", 14: ml_dtypes.bfloat16}
# The documented mixtures of compute type, operands' type and result's type, and the scale type.
_SCALE_TYPES = {
    **dict.fromkeys([(68, 2, 2), (68, 14, 14), (68, 2, 0), (68, 14, 0), (68, 0, 0)], "f4"),
    (77, 0, 0): "f4",
    (68, 4, 4): "c8",
    (70, 1, 1): "f8",
    (70, 5, 5): "c16",
}
_C_TYPES = {
    "p": ("void*", ctypes.c_void_p),
    "i": ("int", ctypes.c_int),
    "l": ("long long", ctypes.c_longlong),
}

_state = types.SimpleNamespace(stream=0, workspace=None)


def _create(address):
    ctypes.c_void_p.from_address(address).value = id(_state)


def _set_math_mode(handle, mode):
    assert handle == id(_state)
    assert mode & ~16 in (0, 2, 3)


def _set_stream(handle, stream):
    _state.stream, _state.workspace = stream or 0, None


def _set_workspace(handle, address, size):
    assert address % 256 == 0
    _state.workspace = address, size


def _column_major(address, code, lead, step, count, rows, columns, is_transposed=False):
    if is_transposed:
        return _column_major(address, code, lead, step, count, columns, rows).mT
    size = np.dtype(_DTYPES[code]).itemsize
    assert lead >= rows, f"a leading dimension of {lead} for {rows} rows"
    assert address % size == 0
    strides = step * size, size, lead * size
    return memory.view(address, (count, rows, columns), strides, _DTYPES[code])


def _multiply(handle, transposes_a, transposes_b, m, n, k, alpha, *rest):
    a, b, beta, c, (count, compute, algorithm) = rest[:4], rest[4:8], rest[8], rest[9:13], rest[13:]
    assert (handle, algorithm, a[1]) == (id(_state), -1, b[1])
    assert {transposes_a, transposes_b} <= {0, 1}
    scale = np.dtype(_SCALE_TYPES[compute, a[1], c[1]])
    alpha, beta = (
        np.frombuffer(ctypes.string_at(at, scale.itemsize), scale)[0] for at in (alpha, beta)
    )
    calls.append((m, n, k, count, a[0], b[0]))
    x, y = (
        _column_major(*a, count, m, k, transposes_a),
        _column_major(*b, count, k, n, transposes_b),
    )
    out, workspace = _column_major(*c, count, m, n), _state.workspace
    assert workspace, "without a workspace, cuBLAS allocates inside a recorded graph"
    widen = to_tf32 if compute == 77 else lambda each: each.astype(scale)

    def work():
        memory.require_allocated(*workspace)
        for low, high in map(np.lib.array_utils.byte_bounds, (x, y, out)):
            memory.require_allocated(low, high - low)
        with np.errstate(all="ignore"):
            out[...] = alpha * (widen(x) @ widen(y)) + (beta * out.astype(scale) if beta else 0)

    streams.enqueue(_state.stream, work)


# The parameters as in cublas_api.h: pointers, ints and long longs.
FUNCTIONS = {
    "cublasCreate_v2": ("p", _create),
    "cublasSetMathMode": ("pi", _set_math_mode),
    "cublasSetStream_v2": ("pp", _set_stream),
    "cublasSetWorkspace_v2": ("ppl", _set_workspace),
    "cublasGemmStridedBatchedEx": ("piiiii" + "ppiilpiil" + "ppiil" + "iii", _multiply),
}
_callbacks = []


def _status_of(function, *arguments):
    try:
        function(*arguments)
    except Exception:
        traceback.print_exc()
        return _INVALID_VALUE
    return 0


@functools.cache
def path():
    """A library in which each function calls one of ours."""
    source = ""
    for name, (kinds, _) in FUNCTIONS.items():
        parameters = ", ".join(f"{_C_TYPES[kind][0]} a{at}" for at, kind in enumerate(kinds))
        arguments = ", ".join(f"a{at}" for at in range(len(kinds)))
        source += f"int (*to_{name})({parameters});\n"
        source += f"int {name}({parameters}) {{ return to_{name}({arguments}); }}\n"
    built = str(building.library(f'extern "C" {{\n{source}}}'))
    for name, (kinds, function) in FUNCTIONS.items():
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, *(_C_TYPES[kind][1] for kind in kinds))
        _callbacks.append(prototype(functools.partial(_status_of, function)))
        address = ctypes.cast(_callbacks[-1], ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(ctypes.CDLL(built), f"to_{name}").value = address
    return built
