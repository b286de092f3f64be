"""Truth values: logic, closeness and choice."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.mutation import apply_in_place
from oarlock.core.tensor import Operand, Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.dtypes import BOOL, FLOAT64
from oarlock.foundation.errors import invalid
from oarlock.foundation.promotion import widest
from oarlock.ops import comparison, memory
from oarlock.ops.size_checks import differ
from oarlock.tensor import derived
from oarlock.tensor.arguments import (
    Number,
    as_dtype,
    delivered,
    dtype_of,
    number,
    shape_of,
)
from oarlock.tensor.binding import in_place_twin, method, retyping_twin, synonym
from oarlock.tensor.search import nonzero

__all__ = [
    "allclose",
    "eq",
    "equal_",
    "equal_all",
    "ge",
    "greater",
    "greater_equal_",
    "greater_than_",
    "gt",
    "isclose",
    "isneginf",
    "isposinf",
    "le",
    "less",
    "less_",
    "less_equal_",
    "less_than_",
    "logical_and",
    "logical_and_",
    "logical_not",
    "logical_not_",
    "logical_or",
    "logical_or_",
    "logical_xor",
    "logical_xor_",
    "lt",
    "masked_fill",
    "masked_fill_",
    "ne",
    "not_equal_",
    "where",
    "where_",
]

_COMPARABLE: Any = (Tensor, int, float, complex, Symbolic, np.ndarray, np.generic)


@method
def __eq__(self: Tensor, other: Any) -> Tensor:
    # Python then finds that a tensor is not None, or a list.
    return comparison.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented


@method
def __ne__(self: Tensor, other: Any) -> Tensor:
    return comparison.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented


def _truth(op: str, x: Tensor) -> Tensor:
    return x if dtype_of(op, x) == BOOL else memory.cast(x, BOOL)


@method
def logical_and(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Where both `x` and `y` are not zero."""
    return delivered("logical_and", _truth("logical_and", x) & _truth("logical_and", y), out)


@method
def logical_or(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Where `x` or `y` is not zero."""
    return delivered("logical_or", _truth("logical_or", x) | _truth("logical_or", y), out)


@method
def logical_xor(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Where exactly one of `x` and `y` is not zero."""
    return delivered("logical_xor", _truth("logical_xor", x) ^ _truth("logical_xor", y), out)


@method
def logical_not(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Where `x` is zero."""
    return delivered("logical_not", ~_truth("logical_not", x), out)


@method
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Which elements are positive infinity."""
    return comparison.isinf(x) & (x > 0)


@method
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Which elements are negative infinity."""
    return comparison.isinf(x) & (x < 0)


@method
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Where `x` is within `atol + rtol * abs(y)` of `y`."""
    if differ("isclose", shape_of("isclose", x), shape_of("isclose", y)):
        raise invalid("isclose", "tensors of one shape", f"{list(x.shape)} and {list(y.shape)}")
    wide_x, wide_y = (as_dtype(each, widest(each._data.dtype, FLOAT64)) for each in (x, y))
    distance = abs(wide_x - wide_y)
    close = (x == y) | (comparison.isfinite(distance) & (distance <= atol + rtol * abs(wide_y)))
    return close | (comparison.isnan(x) & comparison.isnan(y)) if equal_nan else close


@method
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `isclose` holds everywhere, as a 0-d tensor."""
    return isclose(x, y, rtol, atol, equal_nan).all()


@method
@beside_inputs
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` and `y` have the same shape and elements, as a 0-d tensor."""
    if shape_of("equal_all", x) != shape_of("equal_all", y):
        return memory.full((), False, BOOL)
    return comparison.equal(x, y).all()


@method
def where(
    condition: Tensor,
    x: Operand | None = None,
    y: Operand | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """`x` where `condition` holds and `y` elsewhere. With neither, the positions where it holds."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True, out=out)
    if x is None or y is None:
        raise invalid("where", "both x and y, or neither", "one of them")
    return delivered("where", comparison.where(condition, x, y), out)


@method
def where_(
    condition: Tensor, x: Tensor | None = None, y: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`where`, written into `x`."""
    if not isinstance(x, Tensor) or not isinstance(y, Tensor):
        raise invalid("where_", "Tensors for x and y", f"{type(x).__name__} and {type(y).__name__}")
    return apply_in_place("where_", lambda x: comparison.where(condition, x, y), x)


@method
@beside_inputs
def masked_fill(x: Tensor, mask: Tensor, value: Number, name: str | None = None) -> Tensor:
    """`x` with `value` where `mask` is not zero."""
    dtype = dtype_of("masked_fill", x)
    if not isinstance(value, Tensor):
        value = memory.full((), number("masked_fill", "the value", value), dtype)
    return comparison.where(_truth("masked_fill", mask), as_dtype(value, dtype), x)


masked_fill_ = in_place_twin(masked_fill)
equal_ = retyping_twin(derived.equal)
not_equal_ = retyping_twin(derived.not_equal)
less_than_ = retyping_twin(derived.less_than)
less_equal_ = retyping_twin(derived.less_equal)
greater_than_ = retyping_twin(derived.greater_than)
greater_equal_ = retyping_twin(derived.greater_equal)
logical_and_ = retyping_twin(logical_and)
logical_or_ = retyping_twin(logical_or)
logical_xor_ = retyping_twin(logical_xor)
logical_not_ = retyping_twin(logical_not)

eq = synonym("eq", derived.equal)
ne = synonym("ne", derived.not_equal)
lt = synonym("lt", derived.less_than)
le = synonym("le", derived.less_equal)
gt = synonym("gt", derived.greater_than)
ge = synonym("ge", derived.greater_equal)
less = synonym("less", derived.less_than)
greater = synonym("greater", derived.greater_than)
less_ = synonym("less_", less_than_)
