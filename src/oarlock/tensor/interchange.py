"""Sharing memory with other libraries, through DLPack or by address."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.known_values import require_eager
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.views import alias_of, detach
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import wrong_type
from oarlock.ops import memory, strided_views
from oarlock.tensor.binding import method
from oarlock.tensor.devices import Device, require_cpu

__all__ = ["from_dlpack", "to_dlpack"]

# DLPack's device type and number for the host's memory.
_HOST = (1, 0)


def _exported(op: str, x: Tensor) -> Array:
    """The tensor's array, in writable, row-major memory, which never has to move again."""
    require_eager(op)
    family = alias_of(x).family
    if not (family.root.flags.c_contiguous and family.root.flags.writeable):
        family.lay_out_again()
    storage_of(x).is_exported = True
    array: Array = x._data
    return array


@method
def data_ptr(self: Tensor, /) -> int:
    """The address of the first element. `strides` describes the memory from then on."""
    return _exported("data_ptr", self).ctypes.data


def _capsule(op: str, x: Tensor, **options: Any) -> Any:
    if x._data.dtype == dtypes.BFLOAT16:
        raise BufferError(f'{op}: cannot export bfloat16. Export its bits, as view("int16").')
    return _exported(op, x).__dlpack__(**options)


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if not self.stop_gradient:
        raise BufferError("__dlpack__: cannot export a tensor that needs a gradient. detach() it.")
    options = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
    return _capsule("__dlpack__", self, **options)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return _HOST


def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule that shares the memory of `x`."""
    if not isinstance(x, Tensor):
        raise wrong_type("to_dlpack", "a Tensor", type(x).__name__)
    return _capsule("to_dlpack", x)


class _Producer:
    """A bare capsule, as NumPy takes one."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST


class _Span:
    """The memory from the first element of an array to its last, as a writable vector."""

    def __init__(self, owner: Array, length: int) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (owner.ctypes.data, False),
            "shape": (length,),
            "typestr": owner.dtype.str,
        }


def from_dlpack(dlpack: Any, *, device: Device = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule.

    Memory that is read-only, unaligned or runs backwards is copied, unless `copy` is False.
    """
    op = "from_dlpack"
    require_cpu(op, device)
    require_eager(op)
    if isinstance(dlpack, Tensor):
        return memory.clone(detach(dlpack)) if copy else detach(dlpack)
    is_capsule = type(dlpack).__name__ == "PyCapsule"
    if not (is_capsule or hasattr(dlpack, "__dlpack__")):
        raise wrong_type(op, "a DLPack capsule, or an object that exports one", type(dlpack))
    # NumPy makes what an unversioned capsule holds read-only. By convention it is writable.
    is_unversioned = is_capsule and '"dltensor"' in repr(dlpack)
    array = np.from_dlpack(_Producer(dlpack) if is_capsule else dlpack)
    dtype = dtypes.numpy_dtype(array.dtype, op)
    if dtype != array.dtype:
        raise wrong_type(op, f"one of the dtypes {dtypes.describe(dtypes.ANY)}", array.dtype)
    is_usable = (array.flags.writeable or is_unversioned) and array.flags.aligned
    is_usable = is_usable and min(array.strides, default=0) >= 0
    if copy is False and not is_usable:
        raise BufferError(f"{op}: cannot share read-only, unaligned or reversed memory")
    if copy or not is_usable or not array.size:
        return wrap(array.astype(dtype, order="C").view(dtype))
    return _over(array, dtype)


def _over(array: Array, dtype: dtypes.NumpyDType) -> Tensor:
    """A tensor with the array's own strides. Its root is row-major, so no view makes it move."""
    strides = tuple(stride // array.itemsize for stride in array.strides)
    span = np.asarray(_Span(array, strided_views.extent(array.shape, strides))).view(dtype)
    if array.flags.c_contiguous:
        tensor = wrap(span.reshape(array.shape))
    else:
        tensor = detach(strided_views.strided(wrap(span), array.shape, strides, 0))
    _exported("from_dlpack", tensor)
    return tensor
