"""Naming the current device, and its random generator."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from typing import Any

from oarlock import tensor
from oarlock.backends import devices as seam
from oarlock.foundation.errors import invalid
from oarlock.tensor import devices
from oarlock.tensor.residence import Device

__all__ = [
    "current_device",
    "device",
    "device_guard",
    "get_default_device",
    "get_rng_state",
    "is_bf16_supported",
    "manual_seed",
    "set_default_device",
    "set_rng_state",
]


class device_guard:
    """In this block, new tensors are made on `device`."""

    def __init__(self, device: devices.Device) -> None:
        self._device = None if device is None else devices.resolved("device_guard", device)
        self._blocks = ExitStack()

    def __enter__(self) -> None:
        if self._device is not None:
            self._blocks.enter_context(seam.using(self._device))

    def __exit__(self, *exception: object) -> None:
        self._blocks.close()


class device(device_guard):
    """`device_guard`, under PyTorch's name."""

    def __init__(self, device: devices.Device = None) -> None:
        super().__init__(device)


def current_device() -> int:
    """The index of the current device: 0 for the CPU."""
    return Device().index or 0


def get_default_device() -> Device:
    """The device that new tensors are made on."""
    return Device()


def set_default_device(device: devices.Device) -> None:
    """Choose the device of new tensors."""
    seam.set_default(devices.resolved("set_default_device", device))


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the device computes in bfloat16. A GPU does, and the CPU uses float32."""
    return seam.current() is seam.Device.GPU


def manual_seed(seed: int) -> None:
    """Restart the device's random generator."""
    tensor.seed(seed)


def get_rng_state(device: devices.Device = None) -> Mapping[str, Any]:
    """The state of the device's random generator."""
    return tensor.get_rng_state(device)[0]


def set_rng_state(new_state: Mapping[str, Any], device: devices.Device = None) -> None:
    """Put the device's random generator back in a state that `get_rng_state` returned."""
    tensor.set_rng_state([new_state], device)
