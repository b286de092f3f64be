"""Where tensors live, which is always the CPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias, overload

from oarlock.core.tensor import Tensor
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


class CUDAPlace:
    """A GPU. Making one is an error, as it is in a CPU build of Paddle."""

    def __init__(self, device_id: int = 0) -> None:
        raise _other_device("CUDAPlace", f"gpu:{device_id}")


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


Device: TypeAlias = "CPUPlace | str | None"


def require_cpu(op: str, device: Device) -> None:
    if not (device is None or isinstance(device, CPUPlace) or str(device).lower() == "cpu"):
        raise _other_device(op, device)


def _other_device(op: str, device: Device) -> ValueError:
    return invalid(op, "the device 'cpu', the only one that Oarlock runs on", repr(device))


def set_device(device: CPUPlace | str) -> CPUPlace:
    """Choose the device of new tensors."""
    require_cpu("set_device", device)
    return CPUPlace()


@overload
def get_device(input: None = None) -> str: ...
@overload
def get_device(input: Tensor) -> int: ...
def get_device(input: Tensor | None = None) -> str | int:
    """The name of the device that new tensors are made on, or a tensor's GPU number: -1."""
    if not isinstance(input, Tensor | None):
        raise wrong_type("get_device", "a Tensor or None", type(input).__name__)
    return "cpu" if input is None else -1


@method
def cpu(self: Tensor) -> Tensor:
    """This tensor, which is on the CPU already."""
    return self


@method
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """An error, as in a CPU build of Paddle."""
    raise _other_device("cuda", f"gpu:{device_id or 0}")


def _place(self: Tensor) -> CPUPlace:
    """The device that holds the tensor."""
    return CPUPlace()


attach("place", property(_place))
