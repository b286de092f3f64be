"""Estimating a weight's largest singular value by power iteration."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.ops.views import reshaped, transpose


def as_matrix(weight: Tensor, axis: int) -> Tensor:
    """`weight` with `axis` as its rows, and all other axes as its columns."""
    others = [other for other in range(weight.ndim) if other != axis]
    shape = weight._data.shape
    columns = math.prod(shape[other] for other in others)
    return reshaped(transpose(weight, (axis, *others)), (shape[axis], columns))


def iterated(
    matrix: Tensor, u: Tensor, v: Tensor, steps: int, unit: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Better guesses at the first left and right singular vectors. They carry no gradient."""
    with recording_as(False):
        for _ in range(steps):
            v = unit(u @ matrix)
            u = unit(matrix @ v)
    return u, v
