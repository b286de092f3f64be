"""Raising to a power."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from oarlock.backends.cpu.copies import LARGE
from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, Fusion, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOAT32, FLOATING, INTEGER, NUMERIC, Array
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.transcendental import log


def _check_exponent(x: Array, y: Array) -> None:
    if y.dtype in INTEGER and y.size and y.min() < 0:
        raise invalid("pow", "an exponent that is not negative, for integers", y.min())


def _base_grad(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # x ** 0 is constant, but at x = 0 the formula would make its slope 0 * inf.
    return grad * y * pow(x, where((x == 0) & (y == 0), 0, y - 1))


@elementwise(
    np.power,
    grads={"x": _base_grad, "y": lambda grad, x, out: grad * out * log(where(x == 0, 1, x))},
    check=_check_exponent,
    operand_dtypes=NUMERIC,
    autocast=Autocast.FULL,
    complex_grads=ComplexGrads.HOLOMORPHIC,
)
def pow(x: Operand, y: Operand) -> Tensor:
    """`x` to the power of `y`, element by element."""


def _infer_fixed_power(x: Typed, exponent: float) -> TensorType:
    require_dtype("fixed_power", "a tensor", x, FLOATING)
    return TensorType(x.shape, x.dtype)


def _fixed_power_grad(grad: Tensor, x: Tensor, exponent: float) -> Tensor:
    if exponent == 0:
        return zeros(x._data.shape, x._data.dtype)
    return grad * exponent * fixed_power(x, exponent - 1)


_any_power_kernel = map_kernel(np.power, 2)


@functools.lru_cache(maxsize=256)
def _power_kernel(exponent: float) -> Callable[[Array], Array]:
    """A loop can raise only to a power that is part of its rule."""
    return map_kernel(lambda x: np.power(x, exponent), 1)


def _fixed_power_kernel(x: Array, exponent: float) -> Array:
    if x.size >= LARGE and x.dtype == FLOAT32:
        return _power_kernel(float(exponent))(x)
    return _any_power_kernel(x, np.array(exponent, x.dtype))


@primitive(
    infer=_infer_fixed_power,
    kernel=_fixed_power_kernel,
    grads={"x": _fixed_power_grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=np.power,
    fuses_rules=True,
    autocast=Autocast.FULL,
)
def fixed_power(x: Tensor, exponent: float) -> Tensor:
    """`pow` for an exponent that is a number, which makes the gradient far cheaper."""
