"""For array code that serves both devices: what NumPy's dispatch on an array's type cannot do."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.foundation.dtypes import Array


def library_of(x: Array) -> Any:
    """NumPy or CuPy, to make arrays beside `x`: `library_of(x).zeros(shape, x.dtype)`."""
    return np if type(x) is np.ndarray else devices.namespace(devices.device_of(x))
