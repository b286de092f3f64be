"""Questions about accelerators, of which there are none."""

from __future__ import annotations

from typing import Any, NoReturn

from oarlock.foundation.errors import invalid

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


def device_count() -> int:
    """The number of accelerators: 0."""
    return 0


def is_available() -> bool:
    """Whether there is an accelerator: never."""
    return False


def is_current_stream_capturing() -> bool:
    """Whether a CUDA graph is being recorded: never."""
    return False


def get_available_device() -> list[str]:
    """The accelerators, or their types: an empty list."""
    return []


get_all_custom_device_type = get_all_device_type = get_available_device
get_available_custom_device = get_available_device


def empty_cache() -> None:
    """Release the idle memory of every accelerator."""


def _needing_gpu(name: str) -> Any:
    def function(device: Any = None) -> NoReturn:
        """A question for a GPU. It is an error, as in a CPU build of Paddle."""
        raise invalid(f"device.{name}", "a GPU", "the CPU, the only device that Oarlock runs on")

    function.__name__ = function.__qualname__ = name
    return function


get_device_capability = _needing_gpu("get_device_capability")
get_device_name = _needing_gpu("get_device_name")
get_device_properties = _needing_gpu("get_device_properties")
max_memory_allocated = _needing_gpu("max_memory_allocated")
max_memory_reserved = _needing_gpu("max_memory_reserved")
memory_allocated = _needing_gpu("memory_allocated")
memory_reserved = _needing_gpu("memory_reserved")
reset_max_memory_allocated = _needing_gpu("reset_max_memory_allocated")
reset_max_memory_reserved = _needing_gpu("reset_max_memory_reserved")
reset_peak_memory_stats = _needing_gpu("reset_peak_memory_stats")
