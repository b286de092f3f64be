"""Raising to a power that is a number."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock.backends.cuda.elementwise import map_kernel
from oarlock.backends.cuda.loops.functions import POWERS
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import Array


def _cheap_kernel(exponent: float) -> Callable[..., Array]:
    return map_kernel(lambda x: np.power(x, exponent))


_CHEAP = {exponent: _cheap_kernel(exponent) for exponent in POWERS}
# Any other exponent is an argument, so that one which changes at each step compiles once.
_general = map_kernel(np.power, lambda x, exponent: x.dtype)


@kernel_for("fixed_power")
def fixed_power(x: Array, exponent: float) -> Array:
    if exponent in _CHEAP:
        return _CHEAP[exponent](x)
    return _general(x, np.array(exponent, computed_as(x.dtype)))
