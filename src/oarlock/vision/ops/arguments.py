"""Reading the arguments that detection operators share."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor import to_tensor
from oarlock.tensor.arguments import number, shape_of


def layout(op: str, what: str, x: Tensor, *sizes: int | str) -> Shape:
    """The shape of `x`, which must be `sizes`. A size given as a word may be anything."""
    shape = shape_of(op, x)
    pairs = zip(shape, sizes, strict=False)
    wanted = tuple(size if isinstance(given, str) else given for size, given in pairs)
    if len(shape) != len(sizes) or differ(op, shape, wanted):
        raise invalid(op, f"{what} of shape [{', '.join(map(str, sizes))}]", list(shape))
    return shape


def floating(op: str, what: str, x: Tensor, *sizes: int | str) -> Shape:
    """`layout`, for a tensor that must be of a floating dtype."""
    shape = layout(op, what, x, *sizes)
    require_dtype(op, what, x._data, dtypes.FLOATING)
    return shape


def real(op: str, what: str, value: Any) -> float:
    return float(number(op, what, value))


def reals(op: str, what: str, values: Any, count: int | None = None) -> list[float]:
    """One number or several, as a list."""
    if not isinstance(values, list | tuple | np.ndarray):
        values = [values]
    if count is not None and len(values) != count:
        raise invalid(op, f"{count} numbers for {what}", list(values))
    return [real(op, what, value) for value in values]


@beside_inputs
def constant_like(x: Tensor, values: Any) -> Tensor:
    return to_tensor(np.asarray(values, x._data.dtype), x.dtype)
