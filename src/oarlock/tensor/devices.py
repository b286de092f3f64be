"""Where tensors live."""

from __future__ import annotations

import re
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias, overload

from oarlock.backends import devices
from oarlock.core.known_values import require_eager
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import copy_holding, transferred
from oarlock.foundation.errors import invalid, unmet_precondition, wrong_type
from oarlock.ops import memory
from oarlock.tensor.binding import attach, method

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CustomPlace",
    "IPUPlace",
    "XPUPinnedPlace",
    "XPUPlace",
    "get_device",
    "set_device",
]


class Place:
    """The base of places."""

    def is_cpu_place(self) -> bool:
        """Whether this is the host's ordinary memory."""
        return isinstance(self, CPUPlace)

    def is_gpu_place(self) -> bool:
        """Whether this is a GPU."""
        return isinstance(self, CUDAPlace)

    def is_cuda_pinned_place(self) -> bool:
        """Whether this is the host's pinned memory."""
        return isinstance(self, CUDAPinnedPlace)

    def is_custom_place(self) -> bool:
        """Always false."""
        return False

    is_ipu_place = is_xpu_place = is_custom_place


@dataclass(frozen=True, repr=False)
class CPUPlace(Place):
    """The host's memory and processors."""

    def __repr__(self) -> str:
        return "Place(cpu)"


@dataclass(frozen=True, repr=False)
class CUDAPlace(Place):
    """A GPU. Making one starts it, and is an error if it cannot be used."""

    device_id: int = 0

    def __post_init__(self) -> None:
        _start_gpu("CUDAPlace", self.device_id)

    def gpu_device_id(self) -> int:
        """The GPU's number."""
        return self.device_id

    get_device_id = gpu_device_id

    def __repr__(self) -> str:
        return f"Place(gpu:{self.device_id})"


@dataclass(frozen=True, repr=False)
class CUDAPinnedPlace(Place):
    """Host memory that the GPU can copy from by itself. Ops on it run on the CPU."""

    def __post_init__(self) -> None:
        devices.gpu("CUDAPinnedPlace")

    def __repr__(self) -> str:
        return "Place(gpu_pinned)"


class XPUPlace:
    """A Kunlun accelerator. Making one is an error."""

    def __init__(self, dev_id: int) -> None:
        raise _other_device("XPUPlace", f"xpu:{dev_id}")


class XPUPinnedPlace:
    """Host memory that a Kunlun accelerator can read. Making one is an error."""

    def __init__(self) -> None:
        raise _other_device("XPUPinnedPlace", "xpu_pinned")


class IPUPlace:
    """A Graphcore accelerator. Making one is an error."""

    def __init__(self) -> None:
        raise _other_device("IPUPlace", "ipu")


class CustomPlace:
    """A plug-in device. Making one is an error."""

    def __init__(self, device_type: str, device_id: int = 0) -> None:
        raise _other_device("CustomPlace", f"{device_type}:{device_id}")


# A number is that of a GPU.
Device: TypeAlias = "Place | str | int | None"

_GPU_NAME = re.compile(r"(?:gpu|cuda)(?::(\d+))?")


def resolved(op: str, device: Device) -> devices.Device:
    """The device that any spelling names. None is the current one."""
    if device is None:
        return devices.current()
    if isinstance(device, CPUPlace | CUDAPinnedPlace) or str(device).lower() == "cpu":
        return devices.Device.CPU
    devices.gpu(op, gpu_index(op, device))
    return devices.Device.GPU


def gpu_index(op: str, device: Device) -> int:
    """The number of the GPU that any spelling names."""
    if isinstance(device, CUDAPlace):
        return device.device_id
    if type(device) is int:
        return device
    if match := _GPU_NAME.fullmatch(str(device).lower()):
        return int(match[1]) if match[1] else devices.selected_gpu()
    raise _other_device(op, device)


def _start_gpu(op: str, index: int | None) -> None:
    if not isinstance(index, Integral | None):
        raise wrong_type(op, "the number of a GPU", repr(index))
    devices.gpu(op, None if index is None else int(index))


def _other_device(op: str, device: Device) -> ValueError:
    needs = "the device 'cpu', 'gpu' or 'gpu:N', the only ones that Oarlock runs on"
    return invalid(op, needs, repr(device))


def place_of(device: devices.Device) -> CPUPlace | CUDAPlace:
    return CPUPlace() if device is devices.Device.CPU else CUDAPlace(devices.gpu().index)


def moved_to(op: str, x: Tensor, place: Device, *, blocking: bool = True) -> Tensor:
    """`x` if it is at `place`, or else a copy there whose gradient comes back."""
    device = resolved(op, place)
    if isinstance(place, CUDAPinnedPlace):
        return _pinned(op, x)
    if not _is_pinned(x):
        return transferred(op, x, device)
    if device is devices.Device.CPU:
        return memory.clone(x)
    with devices.gpu().lending(None if blocking else x._data):
        return transferred(op, x, device)


def _is_pinned(x: Tensor) -> bool:
    return devices.gpu_is_started() and devices.gpu().is_pinned(x._data)


def _pinned(op: str, x: Tensor) -> Tensor:
    if _is_pinned(x):
        return x
    require_eager(op)
    return copy_holding(x, devices.gpu(op).pinned_copy(x._data))


def set_device(device: Place | str | int) -> CPUPlace | CUDAPlace:
    """Choose the device of new tensors and layers: "cpu", "gpu" or "gpu:N"."""
    devices.set_default(chosen := resolved("set_device", device))
    return place_of(chosen)


@overload
def get_device(input: None = None) -> str: ...
@overload
def get_device(input: Tensor) -> int: ...
def get_device(input: Tensor | None = None) -> str | int:
    """The name of the device that new tensors are made on, or a tensor's GPU number, or -1."""
    if not isinstance(input, Tensor | None):
        raise wrong_type("get_device", "a Tensor or None", type(input).__name__)
    return str(devices.current()) if input is None else getattr(_place(input), "device_id", -1)


@method
def cpu(self: Tensor) -> Tensor:
    """This tensor if it is on the CPU, or else a copy there."""
    return moved_to("cpu", self, "cpu")


@method
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """This tensor if it is on the GPU, or else a copy there.

    Without `blocking`, a pinned tensor is read later: do not write to it before a `synchronize`.
    """
    _start_gpu("cuda", device_id)
    return moved_to("cuda", self, "gpu", blocking=blocking)


@method
def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    """This tensor if it is in pinned memory, or else a copy there. It needs a GPU."""
    if not devices.gpu_count():
        raise unmet_precondition("pin_memory", "a GPU to pin memory for", "only the CPU")
    return _pinned("pin_memory", self)


def _place(self: Tensor) -> Place:
    """The device that holds the tensor."""
    return CUDAPinnedPlace() if _is_pinned(self) else place_of(devices.device_of(self._data))


def _is_cuda(self: Tensor) -> bool:
    """Whether the tensor is on the GPU."""
    return devices.device_of(self._data) is devices.Device.GPU


attach("is_cuda", property(_is_cuda))
attach("place", property(_place))
