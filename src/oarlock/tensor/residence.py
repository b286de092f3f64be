"""Questions about how a tensor is held. It is always dense, and whole on one device."""

from __future__ import annotations

import enum
from typing import Any

from oarlock.core.mode import recording_as
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import transferred
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.tensor import devices
from oarlock.tensor.binding import attach, method
from oarlock.tensor.copying import assign

__all__: list[str] = []


class Device(str):
    """A device's name, with PyTorch's `type` and `index`."""

    type = "cpu"
    index: int | None = None  # type: ignore[assignment]

    def __new__(cls, type: devices.Device = None, index: int | None = None) -> Device:
        is_gpu = str(type).lower() in ("gpu", "cuda")
        named = f"gpu:{index}" if is_gpu and index is not None else type
        place = devices.place_of(devices.resolved("device", named))
        if isinstance(place, devices.CPUPlace):
            if index not in (None, 0):
                raise invalid("device", "no index, or 0", index)
            return super().__new__(cls, "cpu")
        kind = "gpu" if str(type).lower().startswith("gpu") else "cuda"
        device = super().__new__(cls, f"{kind}:{place.device_id}")
        device.type, device.index = kind, place.device_id
        return device


class VarType(enum.Enum):
    """The kinds of tensor."""

    DENSE_TENSOR = 7


class DenseTensor:
    """What `get_tensor` returns: a tensor's data, for older programs to read and replace."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._tensor.__array__(dtype, copy)

    def shape(self) -> list[int]:
        """The size of each axis."""
        return list(self._tensor.shape)

    def set(self, array: Array, place: devices.Device) -> None:
        """Give the tensor a copy of `array` as its data."""
        device = devices.resolved("set", place)
        with recording_as(False):
            assign(array, self._tensor)
            adopt_memory("set", self._tensor, transferred("set", self._tensor, device))


@method
def get_tensor(self: Tensor, /) -> DenseTensor:
    """A handle on this tensor's data."""
    return DenseTensor(self)


@method
def value(self: Tensor) -> Tensor:
    """This tensor."""
    return self


@method
def get_device(self: Tensor) -> int:
    """The number of the GPU that holds this tensor, or -1."""
    return devices.get_device(self)


@method
def is_dense(self: Tensor, /) -> bool:
    """Always true."""
    return True


@method
def dense_dim(self: Tensor, /) -> int:
    """The number of dense axes, which is all of them."""
    return self.ndim


@method
def sparse_dim(self: Tensor, /) -> int:
    """The number of sparse axes: 0."""
    return 0


def _layout(self: Tensor) -> str:
    """Always "NCHW", which is Paddle's name for axes that are held in their own order."""
    return "NCHW"


def _type(self: Tensor) -> VarType:
    """The kind of tensor, which is always dense."""
    return VarType.DENSE_TENSOR


def _never(self: Tensor, /) -> bool:
    """Always false."""
    return False


def _device(self: Tensor) -> str:
    """The name of the device that holds this tensor."""
    return Device(self.place)


for _question in ("is_dist", "is_selected_rows", "is_sparse", "is_sparse_coo", "is_sparse_csr"):
    attach(_question, _never)
attach("device", property(_device))
attach("layout", property(_layout))
attach("type", property(_type))
