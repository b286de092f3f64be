"""Element types. Users see `DType` objects; everything inside works with NumPy's dtypes."""

from __future__ import annotations

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from oarlock.foundation.errors import wrong_type

Array: TypeAlias = "np.ndarray[Any, Any]"
NumpyDType: TypeAlias = "np.dtype[Any]"

BOOL = np.dtype(np.bool_)
UINT8 = np.dtype(np.uint8)
INT8 = np.dtype(np.int8)
INT16 = np.dtype(np.int16)
INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)
FLOAT16 = np.dtype(np.float16)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
COMPLEX64 = np.dtype(np.complex64)
COMPLEX128 = np.dtype(np.complex128)

DTypeSet: TypeAlias = "frozenset[NumpyDType]"
INTEGER: DTypeSet = frozenset({UINT8, INT8, INT16, INT32, INT64})
HALF: DTypeSet = frozenset({FLOAT16, BFLOAT16})
FLOATING: DTypeSet = HALF | {FLOAT32, FLOAT64}
COMPLEX: DTypeSet = frozenset({COMPLEX64, COMPLEX128})
EXACT: DTypeSet = INTEGER | {BOOL}
INEXACT: DTypeSet = FLOATING | COMPLEX
REAL: DTypeSet = INTEGER | FLOATING
NUMERIC: DTypeSet = REAL | COMPLEX
ANY: DTypeSet = NUMERIC | {BOOL}


class DType:
    """The element type of a Tensor, such as `paddle.float32`."""

    __slots__ = ("_numpy",)

    def __init__(self, numpy: NumpyDType) -> None:
        self._numpy = numpy

    @property
    def name(self) -> str:
        """The name in capitals: `FLOAT32`."""
        return self._numpy.name.upper()

    def __repr__(self) -> str:
        return f"paddle.{self._numpy.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        # There is one object per type, and programs compare them by identity.
        return public_dtype, (self._numpy.name,)


DTypeLike: TypeAlias = "DType | str | NumpyDType | type"

_PUBLIC = {dtype: DType(dtype) for dtype in ANY}
_BY_SPELLING: dict[object, NumpyDType] = {
    **{spelling: d for d in ANY for spelling in (d, d.name, d.type, _PUBLIC[d])},
    # Paddle's name for bfloat16 wherever NumPy is involved.
    **dict.fromkeys(("uint16", np.uint16, np.dtype(np.uint16)), BFLOAT16),
}
_default_float: NumpyDType = FLOAT32


def numpy_dtype(dtype: DTypeLike, op: str = "dtype") -> NumpyDType:
    """The one NumPy dtype object that stands for any spelling of a supported type."""
    try:
        return _BY_SPELLING[dtype]
    except (KeyError, TypeError):
        pass
    try:
        if dtype is not None:
            return _BY_SPELLING[np.dtype(dtype).newbyteorder("=")]  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError, SyntaxError):
        pass
    raise wrong_type(op, f"one of the dtypes {describe(ANY)}", repr(dtype))


def public_dtype(dtype: DTypeLike) -> DType:
    """The `DType` for any spelling of a supported type."""
    return _PUBLIC[numpy_dtype(dtype)]


def real_dtype(dtype: NumpyDType) -> NumpyDType:
    """The dtype of each part of a complex number. Any other dtype is returned as it is."""
    return FLOAT32 if dtype == COMPLEX64 else FLOAT64 if dtype == COMPLEX128 else dtype


def complex_dtype(dtype: NumpyDType) -> NumpyDType:
    """The narrowest complex dtype that holds a floating or complex one."""
    return COMPLEX128 if dtype in (FLOAT64, COMPLEX128) else COMPLEX64


def describe(dtypes: DTypeSet) -> str:
    """A set of dtypes, for an error message."""
    return ", ".join(d.name for d in sorted(dtypes, key=lambda d: (d in INEXACT, d.num)))


def default_float() -> NumpyDType:
    """The dtype of tensors made from Python floats."""
    return _default_float


def get_default_dtype() -> str:
    """The name of the dtype that Python floats and new parameters get."""
    return _default_float.name


def set_default_dtype(d: DTypeLike) -> None:
    """Choose the floating dtype that Python floats and new parameters get."""
    global _default_float
    dtype = numpy_dtype(d, "set_default_dtype")
    if dtype not in FLOATING:
        raise wrong_type("set_default_dtype", f"one of {describe(FLOATING)}", dtype)
    _default_float = dtype
