"""Turning users' data into arrays of a supported dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core.known_values import known_contents, pinned
from oarlock.core.mode import announce_change, announce_refusal
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes, promotion
from oarlock.foundation.dims import specialized
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, unsupported, wrong_type


def array_of(op: str, x: Tensor) -> Array:
    """The tensor's values, to read on the host. A traced one has them only if sizes decide them."""
    elements = elements_of(op, x)
    is_own = devices.is_array(x._data) and elements.dtype == x._data.dtype
    return elements if is_own else pinned(elements, x._data.dtype)


def elements_of(op: str, x: Tensor) -> Array:
    """`array_of`, except that a size among the elements of a traced tensor stays symbolic."""
    if x._is_number and (size := x._as_size()) is not None:
        return np.array(size, object)
    # A trace then takes over a tensor from outside, whose value the next call may not share.
    announce_change(x, is_write=False)
    if devices.is_array(x._data):
        return devices.on_host(x._data)
    if (contents := known_contents(x)) is None:
        announce_refusal(
            f"{op} means reading the value of a traced tensor",
            "Keep it a tensor, or return it and read it outside",
        )
        raise unsupported(op, "reading the value of a traced tensor")
    return contents


def to_array(
    op: str, data: Any, dtype: NumpyDType | None = None, *, keep_precision: bool = False
) -> Array:
    """A fresh row-major array from an array, a number, or nested lists of those and Tensors.

    Arrays keep their dtype, with uint16 read as the bits of bfloat16. Python floats take the
    default dtype, unless `keep_precision` leaves them in 64 bits.
    """
    try:
        array = np.array(_without_tensors(op, data), order="C")
    except ValueError as error:
        raise invalid(op, "nested lists of equal lengths", error) from None
    if array.dtype.kind not in "biufc" and array.dtype != dtypes.BFLOAT16:
        raise wrong_type(op, "numbers", f"{type(data).__name__} data of NumPy dtype {array.dtype}")
    if array.dtype == np.uint16:
        array = array.view(dtypes.BFLOAT16)
    if dtype is None:
        dtype = dtypes.numpy_dtype(array.dtype, op)
        if dtype in (dtypes.FLOAT64, dtypes.COMPLEX128) and not (keep_precision or is_typed(data)):
            dtype = promotion.dtype_of_number(1.0 if dtype == dtypes.FLOAT64 else 1j)
    # The view swaps an equal dtype object for ours, which generated code compares by identity.
    return array.astype(dtype, copy=False).view(dtype)


def _without_tensors(op: str, data: Any) -> Any:
    if isinstance(data, Tensor):
        return array_of(op, data)
    if isinstance(data, list | tuple) and not all(type(item) in (float, int) for item in data):
        return [_without_tensors(op, item) for item in data]
    return specialized(data)


def is_typed(data: Any) -> bool:
    """Whether floats in `data` keep their dtype, rather than take the default one."""
    while isinstance(data, list | tuple) and data:
        data = data[0]
        if isinstance(data, np.ndarray | np.generic):
            return False
    return isinstance(data, Tensor | np.ndarray | np.generic)
