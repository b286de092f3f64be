"""PyTorch's spellings for making a tensor, which Paddle also has."""

from __future__ import annotations

from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim
from oarlock.foundation.dtypes import Array, DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.tensor.arguments import Ints, Number, accepts_loose_sizes
from oarlock.tensor.binding import attach, method
from oarlock.tensor.creation import full, to_tensor
from oarlock.tensor.devices import Device
from oarlock.tensor.placement import placed

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "as_tensor",
    "asarray",
    "from_numpy",
]


def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`to_tensor` with PyTorch's keywords. It always copies. `paddle.tensor(...)` is the same."""
    copy = to_tensor(data, dtype, device)
    return placed(
        "as_tensor", copy, device=device, requires_grad=requires_grad, pin_memory=pin_memory
    )


class CallablePackage(ModuleType):
    """The class of `paddle.tensor`, which is both a package and a function."""

    __call__ = staticmethod(as_tensor)


def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: Device = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`as_tensor` with the array API's keywords. It always copies, so `copy=False` is an error."""
    if copy is False:
        raise invalid("asarray", "to copy its argument; from_dlpack shares memory", "copy=False")
    return as_tensor(obj, dtype, device, requires_grad)


def from_numpy(ndarray: Array) -> Tensor:
    """A copy of a NumPy array, on the CPU. To share its memory instead, use `from_dlpack`."""
    if not isinstance(ndarray, np.ndarray):
        raise wrong_type("from_numpy", "a NumPy array", type(ndarray).__name__)
    return to_tensor(ndarray, place="cpu")


class _TypedTensor:
    """Calling a subclass gives a plain Tensor: a copy of some data, or zeros of the given sizes."""

    _dtype: ClassVar[NumpyDType]

    def __new__(cls, *args: Any, **kwargs: Any) -> Tensor:  # type: ignore[misc]
        if all(isinstance(size, int | Dim) for size in args):
            return full(args or (0,), 0, cls._dtype, **kwargs)
        if len(args) > 1:
            raise wrong_type(cls.__name__, "either data or sizes", "both")
        return placed(cls.__name__, to_tensor(args[0], cls._dtype), **kwargs)


class BoolTensor(_TypedTensor):
    """Makes a Tensor of bool from data or from sizes."""

    _dtype = dtypes.BOOL


class ByteTensor(_TypedTensor):
    """Makes a Tensor of uint8 from data or from sizes."""

    _dtype = dtypes.UINT8


class CharTensor(_TypedTensor):
    """Makes a Tensor of int8 from data or from sizes."""

    _dtype = dtypes.INT8


class ShortTensor(_TypedTensor):
    """Makes a Tensor of int16 from data or from sizes."""

    _dtype = dtypes.INT16


class IntTensor(_TypedTensor):
    """Makes a Tensor of int32 from data or from sizes."""

    _dtype = dtypes.INT32


class LongTensor(_TypedTensor):
    """Makes a Tensor of int64 from data or from sizes."""

    _dtype = dtypes.INT64


class HalfTensor(_TypedTensor):
    """Makes a Tensor of float16 from data or from sizes."""

    _dtype = dtypes.FLOAT16


class BFloat16Tensor(_TypedTensor):
    """Makes a Tensor of bfloat16 from data or from sizes."""

    _dtype = dtypes.BFLOAT16


class FloatTensor(_TypedTensor):
    """Makes a Tensor of float32 from data or from sizes."""

    _dtype = dtypes.FLOAT32


class DoubleTensor(_TypedTensor):
    """Makes a Tensor of float64 from data or from sizes."""

    _dtype = dtypes.FLOAT64


@method
@beside_inputs
def new_full(
    var: Tensor,
    size: Ints,
    fill_value: Number,
    *,
    dtype: DTypeLike | None = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`full`, by default in this tensor's dtype and on its device."""
    filled = full(size, fill_value, var.dtype if dtype is None else dtype, device=device)
    return placed(
        "new_full", filled, device=device, requires_grad=requires_grad, pin_memory=pin_memory
    )


def _attach_new(kind: str, value: int) -> None:
    def new(
        var: Tensor,
        size: Ints,
        *,
        dtype: DTypeLike | None = None,
        device: Device = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return new_full(
            var,
            size,
            value,
            dtype=dtype,
            device=device,
            requires_grad=requires_grad,
            pin_memory=pin_memory,
        )

    new.__name__ = new.__qualname__ = f"new_{kind}"
    new.__doc__ = f"`{kind}`, by default in this tensor's dtype."
    attach(new.__name__, accepts_loose_sizes(1)(new))


_attach_new("empty", 0)
_attach_new("ones", 1)
_attach_new("zeros", 0)
