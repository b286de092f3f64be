"""Elementwise math whose Paddle signature is more than its op's."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.known_values import is_tracing
from oarlock.core.operands import constant
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Symbolic, largest, smallest
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops import (
    activation,
    arithmetic,
    comparison,
    memory,
    powers,
    rounding,
    transcendental,
)
from oarlock.ops.shape_rules import require_dtype, shared_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor import derived
from oarlock.tensor.arguments import (
    Number,
    as_dtype,
    delivered,
    dtype_of,
    number,
    scalar,
    shape_of,
)
from oarlock.tensor.binding import attach, in_place_twin, method, operator, synonym
from oarlock.tensor.element_types import finfo

__all__ = [
    "add",
    "add_",
    "add_n",
    "clamp",
    "clip",
    "clip_",
    "deg2rad",
    "div",
    "div_",
    "divide",
    "divide_",
    "floor_mod",
    "floor_mod_",
    "fmax",
    "fmin",
    "heaviside",
    "lerp",
    "lerp_",
    "mod",
    "mod_",
    "mul",
    "nan_to_num",
    "nan_to_num_",
    "negative",
    "positive",
    "pow",
    "pow_",
    "rad2deg",
    "scale",
    "scale_",
    "sub",
    "sub_",
    "subtract",
    "subtract_",
    "true_divide",
]

_SCALE_ACTIVATIONS = {
    "relu": activation.relu,
    "sigmoid": transcendental.sigmoid,
    "tanh": transcendental.tanh,
}


@method
def add(
    x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x + alpha * y`, element by element."""
    return delivered("add", arithmetic.add(x, y if alpha == 1 else y * alpha), out)


@method
def subtract(
    x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x - alpha * y`, element by element."""
    return delivered("subtract", arithmetic.subtract(x, y if alpha == 1 else y * alpha), out)


@method
def divide(
    x: Tensor,
    y: Operand,
    name: str | None = None,
    *,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x / y`, element by element, rounded if `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise invalid("divide", "a rounding_mode of 'floor', 'trunc' or None", repr(rounding_mode))
    if rounding_mode is None:
        return delivered("divide", arithmetic.divide(x, y), out)
    quotient = rounding.floor_divide(x, y)
    if rounding_mode == "trunc":
        was_rounded_away = (quotient < 0) & (rounding.remainder(x, y) != 0)
        quotient = comparison.where(was_rounded_away, quotient + 1, quotient)
    return delivered("divide", quotient, out)


@method
def true_divide(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input / other`, element by element."""
    return divide(input, other, out=out)


@method
def negative(x: Tensor, name: str | None = None) -> Tensor:
    """The same as `neg`."""
    return arithmetic.neg(x)


def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`x` itself, which must hold numbers."""
    shape_of("positive", x)
    require_dtype("positive", "a tensor", x._data, dtypes.NUMERIC)
    return x


def _power(x: Operand, y: Operand) -> Tensor:
    if isinstance(y, int | float) and isinstance(x, Tensor) and x._data.dtype in dtypes.FLOATING:
        return arithmetic.square(x) if y == 2 else powers.fixed_power(x, y)
    return powers.pow(x, y)


@method
def pow(x: Tensor, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`x` to the power of `y`, element by element."""
    return delivered("pow", _power(x, y), out)


@method
def scale(
    x: Tensor,
    scale: Number = 1.0,
    bias: Number = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`; then the activation."""
    dtype = dtype_of("scale", x)
    factor, offset = _operand("scale", scale, dtype), _operand("bias", bias, dtype)
    scaled = arithmetic.scale(x, factor, offset) if bias_after_scale else (x + offset) * factor
    if act is None:
        return scaled
    if act not in _SCALE_ACTIVATIONS:
        raise invalid("scale", f"an act among {list(_SCALE_ACTIVATIONS)}", repr(act))
    return _SCALE_ACTIVATIONS[act](scaled)


def _operand(what: str, value: Number, dtype: NumpyDType) -> Any:
    is_narrow = dtype == dtypes.FLOAT16  # Its range is too small to round the numbers first.
    if type(value) is float or type(value) is int:
        return value if is_narrow else constant(value, dtype)
    if is_narrow and not (isinstance(value, Tensor) and is_tracing()):
        return number("scale", what, value)
    return scalar("scale", what, value, dtype)


@method
def clip(
    x: Tensor,
    min: Number | None = None,
    max: Number | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Each element brought within [min, max]. A missing bound is no bound."""
    dtype = dtype_of("clip", x)
    low, high = _bound(min, -math.inf, x), _bound(max, math.inf, x)
    if not isinstance(low, Tensor | Symbolic) and not isinstance(high, Tensor | Symbolic):
        if low > high:
            raise invalid("clip", "min to be at most max", f"{low} and {high}")
        if dtype in dtypes.FLOATING:  # Spares the op its promotion.
            low, high = constant(low, dtype), constant(high, dtype)
    return delivered("clip", arithmetic.clip(x, low, high), out)


def _bound(bound: Number | None, missing: float, x: Tensor) -> Any:
    dtype = x._data.dtype
    if isinstance(bound, Tensor):
        return as_dtype(bound.reshape(()) if bound.size == 1 else bound, dtype)
    value = missing if bound is None else number("clip", "a bound", bound)
    if dtype in dtypes.INTEGER and (bound is None or isinstance(value, int | Dim)):
        limits = np.iinfo(dtype)
        return smallest(largest(value, limits.min), limits.max)
    return value


@method
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Each angle, from radians to degrees."""
    return arithmetic.multiply(x, 180 / math.pi)


@method
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Each angle, from degrees to radians."""
    return arithmetic.multiply(x, math.pi / 180)


@method
def heaviside(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """1 where `x` is positive, `y` where it is zero, and 0 elsewhere."""
    step = comparison.where(comparison.greater_than(x, 0), rounding.sign(x), 0)
    return comparison.where(x == 0, y, step)


@method
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The larger of each pair of elements, passing over a NaN."""
    return comparison.where(comparison.greater_equal(x, y) | comparison.isnan(y), x, y)


@method
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The smaller of each pair of elements, passing over a NaN."""
    return comparison.where(comparison.less_equal(x, y) | comparison.isnan(y), x, y)


@method
def lerp(x: Tensor, y: Tensor, weight: Number, name: str | None = None) -> Tensor:
    """The point `weight` of the way from `x` to `y`."""
    return x + arithmetic.subtract(y, x) * weight


@method
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with NaN and the infinities replaced, by default with zero and the dtype's limits."""
    if dtype_of("nan_to_num", x) in dtypes.EXACT:
        return memory.clone(x)
    limits = finfo(x.dtype)
    x = comparison.where(x == math.inf, limits.max if posinf is None else posinf, x)
    x = comparison.where(x == -math.inf, limits.min if neginf is None else neginf, x)
    return comparison.where(comparison.isnan(x), nan, x)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape and dtype. 0-d tensors may join others of one element."""
    tensors = inputs if isinstance(inputs, Sequence) else [inputs]
    if not tensors:
        raise invalid("add_n", "at least one tensor", "none")
    first, *others = tensors
    shapes = [shape_of("add_n", each) for each in tensors]
    shape = max(shapes, key=len)
    for each in shapes:
        if differ("add_n", each or (1,) * len(shape), shape):
            raise invalid("add_n", f"tensors of shape {list(shape)}", list(each))
    for other in others:
        shared_dtype("add_n", dtypes.NUMERIC, first._data, other._data)
    return functools.reduce(arithmetic.add, others, first) if others else memory.clone(first)


@method
def __pos__(self: Tensor) -> Tensor:
    return self


add_ = in_place_twin(add)
subtract_ = in_place_twin(subtract)
divide_ = in_place_twin(divide)
pow_ = in_place_twin(pow)
scale_ = in_place_twin(scale)
clip_ = in_place_twin(clip)
lerp_ = in_place_twin(lerp)
nan_to_num_ = in_place_twin(nan_to_num)

clamp = synonym("clamp", clip)
div = synonym("div", divide)
div_ = synonym("div_", divide_)
floor_mod = synonym("floor_mod", derived.remainder)
floor_mod_ = synonym("floor_mod_", derived.remainder_)
mod = synonym("mod", derived.remainder)
mod_ = synonym("mod_", derived.remainder_)
mul = synonym("mul", derived.multiply)
sub = synonym("sub", subtract)
sub_ = synonym("sub_", subtract_)

attach("add_n", add_n)
attach("clamp_", clip_)
attach("mul_", derived.multiply_)
operator("pow", _power)
