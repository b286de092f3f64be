"""The dtype objects, and questions about a tensor's dtype."""

from __future__ import annotations

import builtins
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike, get_default_dtype, public_dtype, set_default_dtype
from oarlock.foundation.errors import invalid
from oarlock.tensor.arguments import accepts_aliases, dtype_of
from oarlock.tensor.binding import attach, method

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "double",
    "dtype",
    "finfo",
    "float",
    "float16",
    "float32",
    "float64",
    "get_default_dtype",
    "half",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_complex",
    "is_floating_point",
    "is_integer",
    "is_tensor",
    "set_default_dtype",
    "uint8",
]

dtype = dtypes.DType
bool = public_dtype(dtypes.BOOL)
uint8 = public_dtype(dtypes.UINT8)
int8 = public_dtype(dtypes.INT8)
int16 = public_dtype(dtypes.INT16)
int32 = public_dtype(dtypes.INT32)
int64 = public_dtype(dtypes.INT64)
float16 = public_dtype(dtypes.FLOAT16)
bfloat16 = public_dtype(dtypes.BFLOAT16)
float32 = public_dtype(dtypes.FLOAT32)
float64 = public_dtype(dtypes.FLOAT64)
complex64 = public_dtype(dtypes.COMPLEX64)
complex128 = public_dtype(dtypes.COMPLEX128)
half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128


@dataclass(init=False)
class finfo:
    """The limits of a floating dtype."""

    min: builtins.float
    max: builtins.float
    eps: builtins.float
    resolution: builtins.float
    smallest_normal: builtins.float
    tiny: builtins.float
    bits: int
    dtype: str

    @accepts_aliases(type="dtype")
    def __init__(self, dtype: DTypeLike) -> None:
        chosen = dtypes.numpy_dtype(dtype, "finfo")
        if chosen not in dtypes.INEXACT:
            raise invalid("finfo", "a floating or complex dtype", chosen)
        limits = ml_dtypes.finfo(chosen)  # type: ignore[no-untyped-call]
        self.min, self.max = builtins.float(limits.min), builtins.float(limits.max)
        self.eps, self.resolution = builtins.float(limits.eps), builtins.float(limits.resolution)
        self.smallest_normal = self.tiny = builtins.float(limits.smallest_normal)
        self.bits, self.dtype = limits.bits, limits.dtype.name


@dataclass(init=False)
class iinfo:
    """The limits of an integer dtype."""

    min: int
    max: int
    bits: int
    dtype: str

    def __init__(self, dtype: DTypeLike) -> None:
        chosen = dtypes.numpy_dtype(dtype, "iinfo")
        if chosen not in dtypes.INTEGER:
            raise invalid("iinfo", "an integer dtype", chosen)
        limits = np.iinfo(chosen)
        self.min, self.max, self.bits, self.dtype = limits.min, limits.max, limits.bits, chosen.name


@method
def is_tensor(x: object) -> builtins.bool:
    """Whether `x` is a Tensor."""
    return isinstance(x, Tensor)


@method
def is_floating_point(x: Tensor) -> builtins.bool:
    """Whether `x` has a real floating dtype."""
    return dtype_of("is_floating_point", x) in dtypes.FLOATING


@method
def is_integer(x: Tensor) -> builtins.bool:
    """Whether `x` has an integer dtype."""
    return dtype_of("is_integer", x) in dtypes.INTEGER


@method
def is_complex(x: Tensor) -> builtins.bool:
    """Whether `x` has a complex dtype."""
    return dtype_of("is_complex", x) in dtypes.COMPLEX


@method
def element_size(self: Tensor) -> int:
    """The number of bytes in one element."""
    return dtype_of("element_size", self).itemsize


attach("itemsize", property(element_size))
