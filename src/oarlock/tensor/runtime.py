"""Answers for programs that ask which build and which mode they run under."""

from __future__ import annotations

import importlib

from oarlock.backends import devices
from oarlock.core.tensor import Tensor
from oarlock.foundation.left_out import STATIC_GRAPHS
from oarlock.tensor.binding import attach
from oarlock.tensor.devices import Device, resolved

__all__ = [
    "disable_signal_handler",
    "disable_static",
    "enable_static",
    "get_cudnn_version",
    "in_dynamic_mode",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_ipu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]


def in_dynamic_mode() -> bool:
    """Always true, while tracing too, so that programs take their eager path."""
    return True


def disable_static(place: Device = None) -> None:
    """Choose dynamic-graph mode, which is the only one, and a `place` for new tensors."""
    if place is not None:
        devices.set_default(resolved("disable_static", place))


def enable_static() -> None:
    """An error: there is no static-graph mode."""
    raise STATIC_GRAPHS.error("enable_static")


def disable_signal_handler() -> None:
    """Leave signals to the program. That is so already: Oarlock installs no handlers."""


def get_cudnn_version() -> int | None:
    """The version of cuDNN as one number, or None if no GPU can be used."""
    if not is_compiled_with_cuda():
        return None
    return int(importlib.import_module("cudnn").backend_version())


def is_compiled_with_distribute() -> bool:
    """Whether `paddle.distributed` is there: always."""
    return True


def is_compiled_with_cuda() -> bool:
    """Whether NVIDIA GPUs can be used: whether the `cuda` extra is installed and finds one."""
    return devices.gpu_count() > 0


def is_compiled_with_rocm() -> bool:
    """Whether AMD GPUs are supported: never."""
    return False


def is_compiled_with_xpu() -> bool:
    """Whether Kunlun accelerators are supported: never."""
    return False


def is_compiled_with_ipu() -> bool:
    """Whether Graphcore accelerators are supported: never."""
    return False


def is_compiled_with_cinn() -> bool:
    """Whether Paddle's CINN compiler is there: never."""
    return False


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether a plug-in device is supported: never."""
    return False


def _block(self: Tensor) -> None:
    """The part of a static graph that holds the tensor: none. Programs pass it to initializers."""


attach("block", property(_block))
