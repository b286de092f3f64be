"""Whether the device gains from half precision. All of `amp` is switched by this."""

from __future__ import annotations

import warnings

from oarlock.foundation import dtypes, settings
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.tensor.devices import Device, require_cpu


def is_float16_supported(device: Device = None) -> bool:
    """Whether mixed precision in float16 takes effect. On a CPU, only if it is emulated."""
    require_cpu("is_float16_supported", device)
    return settings.emulates_amp()


def is_bfloat16_supported(device: Device = None) -> bool:
    """Whether mixed precision in bfloat16 takes effect. On a CPU, only if it is emulated."""
    require_cpu("is_bfloat16_supported", device)
    return settings.emulates_amp()


def is_supported(dtype: NumpyDType) -> bool:
    return is_float16_supported() if dtype == dtypes.FLOAT16 else is_bfloat16_supported()


def warn_of_no_effect(op: str) -> None:
    # Python shows a warning once for each place that it is attributed to, so that place is here.
    warnings.warn(f"{op} has no effect on a CPU, where training stays in float32", stacklevel=1)


def half_dtype(op: str, dtype: DTypeLike) -> NumpyDType:
    name = str(dtype).lower().removeprefix("paddle.")
    if name not in ("float16", "bfloat16"):
        raise invalid(op, "'float16' or 'bfloat16' for dtype", repr(dtype))
    return dtypes.numpy_dtype(name, op)
