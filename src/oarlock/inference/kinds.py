"""The enumerations, with Paddle's numbers."""

from __future__ import annotations

from enum import Enum

from oarlock.foundation.dtypes import numpy_dtype
from oarlock.foundation.errors import wrong_type


class DataType(Enum):
    """The dtype of an input or an output."""

    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


class PlaceType(Enum):
    """A kind of device."""

    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


class PrecisionType(Enum):
    """What an accelerator computes in."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


def get_num_bytes_of_data_type(dtype: DataType, /) -> int:
    """The size of one element."""
    if not isinstance(dtype, DataType):
        raise wrong_type("get_num_bytes_of_data_type", "a DataType", repr(dtype))
    return numpy_dtype(dtype.name.lower()).itemsize
