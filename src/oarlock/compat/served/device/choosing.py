"""Naming the current device, and its random generator."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from oarlock import tensor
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


class device_guard(nullcontext[None]):
    """In this block, new tensors are made on `device`, which must be the CPU."""

    def __init__(self, device: devices.Device) -> None:
        devices.require_cpu("device_guard", device)
        super().__init__()


class device(device_guard):
    """`device_guard`, under PyTorch's name."""

    def __init__(self, device: devices.Device = None) -> None:
        super().__init__(device)


def current_device() -> int:
    """The index of the current device: 0."""
    return 0


def get_default_device() -> Device:
    """The device that new tensors are made on."""
    return Device()


def set_default_device(device: devices.Device) -> None:
    """Choose the device of new tensors."""
    devices.require_cpu("set_default_device", device)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the device computes in bfloat16. False, as from Paddle: the CPU uses float32."""
    return False


def manual_seed(seed: int) -> None:
    """Restart the device's random generator."""
    tensor.seed(seed)


def get_rng_state(device: devices.Device = None) -> Mapping[str, Any]:
    """The state of the device's random generator."""
    return tensor.get_rng_state(device)[0]


def set_rng_state(new_state: Mapping[str, Any], device: devices.Device = None) -> None:
    """Put the device's random generator back in a state that `get_rng_state` returned."""
    tensor.set_rng_state([new_state], device)
