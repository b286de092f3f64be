"""Questions about GPUs and their memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from oarlock.backends import devices
from oarlock.foundation.errors import invalid
from oarlock.tensor.devices import Device, gpu_index, resolved

if TYPE_CHECKING:
    from oarlock.backends.cuda.backend import Gpu

__all__ = [
    "device_count",
    "empty_cache",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_available",
    "is_current_stream_capturing",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "reset_peak_memory_stats",
]


class DeviceProperties(NamedTuple):
    """What `get_device_properties` tells of a GPU. `total_memory` is in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def gpu_named(op: str, device: Device) -> Gpu:
    """The GPU that an argument names, where None means this process's."""
    if not devices.gpu_count():
        raise invalid(f"device.{op}", "a GPU", "only the CPU")
    if resolved(op, "gpu" if device is None else device) is not devices.Device.GPU:
        raise invalid(f"device.{op}", "a GPU", repr(device))
    return devices.gpu()


def device_count() -> int:
    """The number of GPUs that can be used."""
    return devices.gpu_count()


def is_available() -> bool:
    """Whether a GPU can be used."""
    return devices.gpu_count() > 0


def is_current_stream_capturing() -> bool:
    """Whether a CUDA graph is being recorded: never while the program's own code runs."""
    return False


def get_available_device() -> list[str]:
    """The name of each GPU."""
    return [f"gpu:{index}" for index in range(devices.gpu_count())]


def get_all_device_type() -> list[str]:
    """The types of the accelerators that can be used."""
    return ["gpu"] if is_available() else []


def get_available_custom_device() -> list[str]:
    """The plug-in devices, or their types: an empty list."""
    return []


get_all_custom_device_type = get_available_custom_device


def get_device_properties(device: Device = None) -> DeviceProperties:
    """The name, compute capability and size of any of the machine's GPUs."""
    if not devices.gpu_count():
        raise invalid("device.get_device_properties", "a GPU", "only the CPU")
    index = gpu_index("get_device_properties", "gpu" if device is None else device)
    return DeviceProperties(*devices.gpu_properties(index))


def get_device_name(device: Device = None) -> str:
    """A GPU's model."""
    return get_device_properties(device).name


def get_device_capability(device: Device = None) -> tuple[int, int]:
    """A GPU's compute capability."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def empty_cache() -> None:
    """Give the GPU's idle memory back to its driver."""
    if devices.gpu_is_started():
        devices.gpu().usage.release_idle()


def memory_allocated(device: Device = None) -> int:
    """The bytes of GPU memory that are in use."""
    return gpu_named("memory_allocated", device).usage.allocated()


def memory_reserved(device: Device = None) -> int:
    """The bytes of GPU memory that are in use or kept for reuse."""
    return gpu_named("memory_reserved", device).usage.reserved()


def max_memory_allocated(device: Device = None) -> int:
    """The peak of `memory_allocated` since the start or the last reset."""
    return gpu_named("max_memory_allocated", device).usage.most_allocated


def max_memory_reserved(device: Device = None) -> int:
    """The peak of `memory_reserved` since the start or the last reset."""
    return gpu_named("max_memory_reserved", device).usage.most_reserved


def reset_max_memory_allocated(device: Device = None) -> None:
    """Start the peak of `memory_allocated` again from its present value."""
    usage = gpu_named("reset_max_memory_allocated", device).usage
    usage.most_allocated = usage.allocated()


def reset_max_memory_reserved(device: Device = None) -> None:
    """Start the peak of `memory_reserved` again from its present value."""
    usage = gpu_named("reset_max_memory_reserved", device).usage
    usage.most_reserved = usage.reserved()


def reset_peak_memory_stats(device: Device = None) -> None:
    """Start both peaks again."""
    reset_max_memory_allocated(device)
    reset_max_memory_reserved(device)
