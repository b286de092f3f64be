"""The CUDA C that every kernel starts with. No kernel includes a header, which would be slow."""

from __future__ import annotations

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType

C_TYPES: dict[NumpyDType, str] = {
    dtypes.BOOL: "bool",
    dtypes.UINT8: "uint8",
    dtypes.INT8: "int8",
    dtypes.INT16: "short",
    dtypes.INT32: "int",
    dtypes.INT64: "int64",
    dtypes.FLOAT16: "float16",
    dtypes.BFLOAT16: "bfloat16",
    dtypes.FLOAT32: "float",
    dtypes.FLOAT64: "double",
}

PRELUDE = r"""
typedef unsigned char uint8;
typedef signed char int8;
typedef unsigned int uint32;
typedef long long int64;
typedef unsigned long long uint64;

// Halves are only stored. They convert to and from float, in which all arithmetic is done.
struct float16 {
    unsigned short bits;
    float16() = default;
    __device__ float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    __device__ operator float() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
};

struct bfloat16 {
    unsigned short bits;
    bfloat16() = default;
    __device__ bfloat16(float x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    __device__ operator float() const { return __uint_as_float((uint32)bits << 16); }
};

// N neighbours, which one instruction loads or stores.
template <typename T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
    T at[N];
};
"""


def computed_as(dtype: NumpyDType) -> NumpyDType:
    """The dtype of the arithmetic on elements of `dtype`."""
    return dtypes.FLOAT32 if dtype in dtypes.HALF else dtype
