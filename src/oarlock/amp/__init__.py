"""Automatic mixed precision. As in Paddle, it has no effect on a CPU."""

from oarlock.amp.casting import (
    auto_cast,
    autocast,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
)
from oarlock.amp.decorating import decorate
from oarlock.amp.scaling import GradScaler
from oarlock.amp.support import is_bfloat16_supported, is_float16_supported

__all__ = [
    "GradScaler",
    "auto_cast",
    "autocast",
    "decorate",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
]
