"""Half-precision arrays are computed in float32."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from oarlock.backends import devices
from oarlock.foundation.dtypes import FLOAT32, HALF

F = TypeVar("F", bound=Callable[..., Any])


def widening_halves(kernel: F) -> F:
    """Let `kernel` take the half dtypes, if its first argument has one, and return them."""

    @functools.wraps(kernel)
    def widened(*arguments: Any) -> Any:
        half = arguments[0].dtype
        if half not in HALF:
            return kernel(*arguments)
        results = kernel(*(_converted(argument, half, FLOAT32) for argument in arguments))
        if isinstance(results, tuple):
            return tuple(_converted(result, FLOAT32, half) for result in results)
        return _converted(results, FLOAT32, half)

    return cast(F, widened)


def _converted(value: Any, old: Any, new: Any) -> Any:
    is_array = devices.is_array(value) or isinstance(value, np.generic)
    return value.astype(new) if is_array and value.dtype == old else value
