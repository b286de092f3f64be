"""`paddle.device`'s functions, at the path that programs ported from PyTorch use."""

import typing as _typing

from oarlock.backends import devices as _devices
from oarlock.compat.served.device import gpus as _gpus
from oarlock.compat.served.device.choosing import current_device as current_device
from oarlock.compat.served.device.choosing import device as device
from oarlock.compat.served.device.choosing import is_bf16_supported as is_bf16_supported
from oarlock.compat.served.device.choosing import manual_seed as manual_seed
from oarlock.compat.served.device.choosing import set_default_device as _set_device
from oarlock.compat.served.device.gpus import *
from oarlock.compat.served.device.streams import *
from oarlock.foundation import exports as _exports
from oarlock.tensor.devices import Device as _Device

manual_seed_all = manual_seed


def is_initialized() -> bool:
    """Whether a GPU is in use."""
    return _devices.gpu_is_started()


def set_device(device: _Device) -> None:
    """Choose the device of new tensors. A number is that of a GPU."""
    _set_device(device)


def mem_get_info(device: _Device = None) -> tuple[int, int]:
    """The GPU's free and total bytes, as its driver counts them."""
    return _gpus.gpu_named("mem_get_info", device).usage.free_and_total()


if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
