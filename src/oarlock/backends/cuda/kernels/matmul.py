"""Matrix products."""

from __future__ import annotations

from oarlock.backends.cuda.products import product
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import Array


@kernel_for("matmul")
def matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    return product(
        x.swapaxes(-1, -2) if transpose_x else x, y.swapaxes(-1, -2) if transpose_y else y
    )


@kernel_for("linear")
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return product(x, weight, bias) if x.ndim > 1 else product(x[None], weight, bias)[0]
