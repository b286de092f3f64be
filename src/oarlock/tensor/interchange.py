"""Sharing memory with other libraries, through DLPack or by address."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core.known_values import require_eager
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.transfer import transferred
from oarlock.core.views import alias_of, detach
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import wrong_type
from oarlock.ops import memory, strided_views
from oarlock.tensor.binding import attach, method
from oarlock.tensor.devices import Device, resolved

__all__ = ["from_dlpack", "to_dlpack"]

# DLPack's device type and number for the host's memory.
_HOST = (1, 0)
_CUDA, _CUDA_MANAGED = 2, 13
# Where each kind of capsule holds them, in bytes.
_DEVICE_OFFSETS = {"dltensor": 8, "dltensor_versioned": 40}


def _exported(op: str, x: Tensor) -> Array:
    """The tensor's array, in writable, row-major memory, which never has to move again."""
    require_eager(op)
    family = alias_of(x).family
    root = family.root
    if not (root.flags.c_contiguous and (x.is_cuda or root.flags.writeable)):
        family.lay_out_again()
    storage_of(x).is_exported = True
    array: Array = x._data
    return array


@method
def data_ptr(self: Tensor, /) -> int:
    """The address of the first element. `strides` describes the memory from then on."""
    array: Any = _exported("data_ptr", self)
    return int(array.data.ptr if self.is_cuda else array.ctypes.data)


def _cuda_array_interface(self: Tensor) -> dict[str, Any]:
    """A GPU tensor's memory, and the stream that work on it must follow."""
    op = "__cuda_array_interface__"
    if not self.is_cuda:
        raise AttributeError(f"{op}: needs a tensor on the GPU, got one at {self.place}")
    if not self.stop_gradient:
        raise RuntimeError(f"{op}: cannot export a tensor that needs a gradient. detach() it.")
    if self._data.dtype == dtypes.BFLOAT16:
        raise wrong_type(op, "a dtype that the interface can name (use DLPack)", "bfloat16")
    devices.gpu().enter()
    array: Any = _exported(op, self)
    return dict(array.__cuda_array_interface__)


attach("__cuda_array_interface__", property(_cuda_array_interface))


def _capsule(op: str, x: Tensor, **options: Any) -> Any:
    if x.is_cuda:
        devices.gpu().enter()  # CuPy makes the consumer's stream wait for the current one.
        if options.get("copy") and options.get("dl_device") != _HOST:
            x, options = memory.clone(x), {**options, "copy": None}
    elif x._data.dtype == dtypes.BFLOAT16:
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
    return (_CUDA, devices.gpu().index) if self.is_cuda else _HOST


def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule that shares the memory of `x`."""
    if not isinstance(x, Tensor):
        raise wrong_type("to_dlpack", "a Tensor", type(x).__name__)
    capsule = _capsule("to_dlpack", x)
    if x.is_cuda:
        devices.gpu().synchronize()  # Nothing tells which stream will read a bare capsule.
    return capsule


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
    require_eager(op)
    if device is None:
        return _imported(op, dlpack, copy)
    wanted = resolved(op, device)
    tensor = _imported(op, dlpack, copy)
    if copy is False and devices.device_of(tensor._data) is not wanted:
        raise BufferError(f"{op}: cannot share memory at {tensor.place} with {wanted}")
    return transferred(op, tensor, wanted)


def _device_of_export(dlpack: Any) -> tuple[int, int]:
    """DLPack's device type and number. For a capsule they are read from its `DLTensor`."""
    if type(dlpack).__name__ != "PyCapsule":
        return tuple(dlpack.__dlpack_device__()) if hasattr(dlpack, "__dlpack_device__") else _HOST
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    for name, offset in _DEVICE_OFFSETS.items():
        if f'"{name}"' in repr(dlpack):
            address = pointer_of(dlpack, name.encode()) + offset
            kind, index = (ctypes.c_int32 * 2).from_address(address)
            return kind, index
    return _HOST  # It has been used, or is something else. NumPy says which.


def _imported(op: str, dlpack: Any, copy: bool | None) -> Tensor:
    if isinstance(dlpack, Tensor):
        return memory.clone(detach(dlpack)) if copy else detach(dlpack)
    is_capsule = type(dlpack).__name__ == "PyCapsule"
    if not (is_capsule or hasattr(dlpack, "__dlpack__")):
        raise wrong_type(op, "a DLPack capsule, or an object that exports one", type(dlpack))
    kind, index = _device_of_export(dlpack)
    if kind in (_CUDA, _CUDA_MANAGED):
        return _imported_on_gpu(op, devices.gpu(op, index).from_dlpack(dlpack), copy)
    # NumPy makes what an unversioned capsule holds read-only. By convention it is writable.
    is_unversioned = is_capsule and '"dltensor"' in repr(dlpack)
    array = np.from_dlpack(_Producer(dlpack) if is_capsule else dlpack)
    dtype = _own_dtype(op, array)
    is_usable = (array.flags.writeable or is_unversioned) and array.flags.aligned
    is_usable = is_usable and min(array.strides, default=0) >= 0
    if copy is False and not is_usable:
        raise BufferError(f"{op}: cannot share read-only, unaligned or reversed memory")
    if copy or not is_usable or not array.size:
        return wrap(array.astype(dtype, order="C").view(dtype))
    return _over(array, dtype)


def _own_dtype(op: str, array: Array) -> dtypes.NumpyDType:
    dtype = dtypes.numpy_dtype(array.dtype, op)
    if dtype != array.dtype:
        raise wrong_type(op, f"one of the dtypes {dtypes.describe(dtypes.ANY)}", array.dtype)
    return dtype


def _imported_on_gpu(op: str, array: Array, copy: bool | None) -> Tensor:
    dtype, is_usable = _own_dtype(op, array), min(array.strides, default=0) >= 0
    if copy is False and not is_usable:
        raise BufferError(f"{op}: cannot share reversed memory")
    if copy or not is_usable or not array.size:
        return memory.contiguous(wrap(array.view(dtype)))
    return _over(array, dtype)


def _over(array: Array, dtype: dtypes.NumpyDType) -> Tensor:
    """A tensor with the array's own strides. Its root is row-major, so no view makes it move."""
    strides = tuple(stride // array.itemsize for stride in array.strides)
    length = strided_views.extent(array.shape, strides)
    if isinstance(array, np.ndarray):
        span = np.asarray(_Span(array, length)).view(dtype)
    else:
        span = devices.gpu().namespace.ndarray((length,), dtype, array.data)
    if array.flags.c_contiguous:
        tensor = wrap(span.reshape(array.shape))
    else:
        tensor = detach(strided_views.strided(wrap(span), array.shape, strides, 0))
    _exported("from_dlpack", tensor)
    return tensor
