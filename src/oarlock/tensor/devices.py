"""Where tensors live."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias, overload

from oarlock.backends import devices
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import transferred
from oarlock.foundation.errors import invalid, wrong_type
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


@dataclass(frozen=True, repr=False)
class CPUPlace:
    """The host's memory and processors."""

    def is_cpu_place(self) -> bool:
        """Always true."""
        return True

    def is_gpu_place(self) -> bool:
        """Always false."""
        return False

    is_cuda_pinned_place = is_custom_place = is_ipu_place = is_xpu_place = is_gpu_place

    def __repr__(self) -> str:
        return "Place(cpu)"


@dataclass(frozen=True, repr=False)
class CUDAPlace:
    """A GPU. Making one starts it, and is an error if it cannot be used."""

    device_id: int = 0

    def __post_init__(self) -> None:
        devices.gpu("CUDAPlace", self.device_id)

    def is_gpu_place(self) -> bool:
        """Always true."""
        return True

    def is_cpu_place(self) -> bool:
        """Always false."""
        return False

    is_cuda_pinned_place = is_custom_place = is_ipu_place = is_xpu_place = is_cpu_place

    def __repr__(self) -> str:
        return f"Place(gpu:{self.device_id})"


class CUDAPinnedPlace:
    """Host memory that a GPU can read. Making one is an error."""

    def __init__(self) -> None:
        raise _other_device("CUDAPinnedPlace", "gpu_pinned")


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


Device: TypeAlias = "CPUPlace | CUDAPlace | str | None"

_GPU_NAME = re.compile(r"(?:gpu|cuda)(?::(\d+))?")


def resolved(op: str, device: Device) -> devices.Device:
    """The device that any spelling names. None is the current one."""
    if device is None:
        return devices.current()
    if isinstance(device, CUDAPlace):
        return devices.Device.GPU
    if match := _GPU_NAME.fullmatch(str(device).lower()):
        devices.gpu(op, int(match[1]) if match[1] else None)
        return devices.Device.GPU
    require_cpu(op, device)
    return devices.Device.CPU


def place_of(device: devices.Device) -> CPUPlace | CUDAPlace:
    return CPUPlace() if device is devices.Device.CPU else CUDAPlace(devices.gpu().index)


def require_cpu(op: str, device: Device) -> None:
    if not (device is None or isinstance(device, CPUPlace) or str(device).lower() == "cpu"):
        raise _other_device(op, device)


def _other_device(op: str, device: Device) -> ValueError:
    return invalid(op, "the device 'cpu', the only one that Oarlock runs on", repr(device))


def set_device(device: CPUPlace | CUDAPlace | str) -> CPUPlace | CUDAPlace:
    """Choose the device of new tensors."""
    devices.set_default(chosen := resolved("set_device", device))
    return place_of(chosen)


@overload
def get_device(input: None = None) -> str: ...
@overload
def get_device(input: Tensor) -> int: ...
def get_device(input: Tensor | None = None) -> str | int:
    """The name of the device that new tensors are made on, or a tensor's GPU number: -1."""
    if not isinstance(input, Tensor | None):
        raise wrong_type("get_device", "a Tensor or None", type(input).__name__)
    return str(devices.current()) if input is None else getattr(_place(input), "device_id", -1)


@method
def cpu(self: Tensor) -> Tensor:
    """This tensor if it is on the CPU, or else a copy there."""
    return transferred("cpu", self, devices.Device.CPU)


@method
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """This tensor if it is on the GPU, or else a copy there."""
    devices.gpu("cuda", device_id)
    return transferred("cuda", self, devices.Device.GPU)


def _place(self: Tensor) -> CPUPlace | CUDAPlace:
    """The device that holds the tensor."""
    return place_of(devices.device_of(self._data))


attach("place", property(_place))
