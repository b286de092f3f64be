"""Whether the device gains from half precision. All of `amp` is switched by this."""

from __future__ import annotations

import warnings

from oarlock.backends import devices
from oarlock.foundation import dtypes, settings
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.tensor.devices import Device, resolved


def is_float16_supported(device: Device = None) -> bool:
    """Whether mixed precision in float16 takes effect: on a GPU, or on a CPU that emulates it."""
    return _gains(resolved("is_float16_supported", device))


def is_bfloat16_supported(device: Device = None) -> bool:
    """Whether mixed precision in bfloat16 takes effect: on a GPU, or on a CPU that emulates it."""
    return _gains(resolved("is_bfloat16_supported", device))


def _gains(device: devices.Device) -> bool:
    return device is devices.Device.GPU or settings.emulates_amp()


def may_take_effect() -> bool:
    """Whether it would for any tensor. A model can be on the GPU while the default is the CPU."""
    return devices.gpu_is_started() or settings.emulates_amp()


def warn_of_no_effect(op: str) -> None:
    # Python shows a warning once for each place that it is attributed to, so that place is here.
    warnings.warn(f"{op} has no effect on a CPU, where training stays in float32", stacklevel=1)


def half_dtype(op: str, dtype: DTypeLike) -> NumpyDType:
    name = str(dtype).lower().removeprefix("paddle.")
    if name not in ("float16", "bfloat16"):
        raise invalid(op, "'float16' or 'bfloat16' for dtype", repr(dtype))
    return dtypes.numpy_dtype(name, op)
