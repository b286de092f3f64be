"""Half-precision arrays are computed in float32."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from oarlock.backends import devices
from oarlock.foundation.dtypes import FLOAT32, HALF, Array, NumpyDType

F = TypeVar("F", bound=Callable[..., Any])
Convert: TypeAlias = "Callable[[Array, NumpyDType], Array]"


def widening_halves(kernel: F, convert: Convert = lambda x, dtype: x.astype(dtype)) -> F:
    """Let `kernel` take the half dtypes, if its first argument has one, and return them."""

    def converted(value: Any, old: NumpyDType, new: NumpyDType) -> Any:
        is_array = devices.is_array(value) or isinstance(value, np.generic)
        return convert(value, new) if is_array and value.dtype == old else value

    @functools.wraps(kernel)
    def widened(*arguments: Any) -> Any:
        half = arguments[0].dtype
        if half not in HALF:
            return kernel(*arguments)
        results = kernel(*(converted(argument, half, FLOAT32) for argument in arguments))
        if isinstance(results, tuple):
            return tuple(converted(result, FLOAT32, half) for result in results)
        return converted(results, FLOAT32, half)

    return cast(F, widened)
