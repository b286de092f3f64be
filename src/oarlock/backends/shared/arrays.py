"""For array code that serves both devices: what NumPy's dispatch on an array's type cannot do."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BFLOAT16, Array


def library_of(x: Array) -> Any:
    """NumPy or CuPy, to make arrays beside `x`: `library_of(x).zeros(shape, x.dtype)`."""
    return np if type(x) is np.ndarray else devices.namespace(devices.device_of(x))


def restrided(x: Array, shape: Shape, strides: Shape) -> Array:
    """A view from the first element of `x`, with strides in bytes."""
    as_strided = library_of(x).lib.stride_tricks.as_strided
    # NumPy's function cannot describe bfloat16, so the elements travel as integers.
    plain = x.view(np.int16) if x.dtype == BFLOAT16 else x
    view: Array = as_strided(plain, shape, strides).view(x.dtype)
    return view
