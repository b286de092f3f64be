"""Ops that copy, convert, repeat or fill."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid

kernel_for("contiguous")(copies.row_major_copy)
kernel_for("cast")(copies.cast)


@kernel_for(
    "clone", "stop_gradient", "with_gradient_of", "without_derivative", takes_host_scalars=True
)
def clone(x: Array, *ignored_by_the_kernel: Any) -> Array:
    return copies.clone(x)


@kernel_for("broadcast")
def broadcast(x: Array, shape: Shape) -> Any:
    return cupy.broadcast_to(copies.clone(x), shape)


@kernel_for("full")
def full(shape: Shape, value: complex, dtype: NumpyDType) -> Array:
    try:
        return copies.full(shape, np.array(value, dtype))
    except (OverflowError, TypeError, ValueError):
        raise invalid(
            "full", f"a value and a size that fit {dtype}", f"{value!r} and {list(shape)}"
        ) from None
