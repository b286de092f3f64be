"""Ops on the sign, the exponent and the spacing of floating-point numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.declare import primitive
from oarlock.core.op import Api, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import BOOL, FLOATING, INT32, REAL
from oarlock.ops.comparison import where
from oarlock.ops.elementwise import elementwise
from oarlock.ops.memory import zeros
from oarlock.ops.rounding import sign
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype


@elementwise(np.signbit, grads=None, result_dtype=BOOL, operand_dtypes=REAL, api=Api())
def signbit(x: Operand) -> Tensor:
    """Which elements have their sign bit set, as -0.0 does."""


@elementwise(
    lambda x, y: np.where(np.signbit(y), -np.abs(x), np.abs(x)),
    grads={
        "x": lambda grad, x, y: where(signbit(y), -grad, grad) * sign(x),
        "y": lambda y_shape, y_dtype: zeros(y_shape, y_dtype),
    },
    operand_dtypes=REAL,
    api=Api(in_place=True),
)
def copysign(x: Operand, y: Operand) -> Tensor:
    """The magnitude of `x` with the sign of `y`."""


@elementwise(
    np.hypot,
    grads={
        "x": lambda grad, x, out: grad * (x / where(out == 0, 1, out)),
        "y": lambda grad, y, out: grad * (y / where(out == 0, 1, out)),
    },
    operand_dtypes=FLOATING,
    api=Api(in_place=True),
)
def hypot(x: Operand, y: Operand) -> Tensor:
    """`sqrt(x**2 + y**2)`, without overflow. At the origin its gradient is zero."""


def _infer_nextafter(x: Typed, y: Typed) -> TensorType:
    return TensorType(broadcast_shapes("nextafter", x.shape, y.shape), x.dtype)


# Not `elementwise`, which would take the step for a half dtype in float32.
@primitive(
    infer=_infer_nextafter, kernel=np.nextafter, grads=None, operand_dtypes=FLOATING, api=Api()
)
def nextafter(x: Operand, y: Operand) -> Tensor:
    """The number next to `x` in the direction of `y`."""


def _infer_binary_exponent(x: Typed) -> TensorType:
    require_dtype("frexp", "a tensor", x, FLOATING)
    return TensorType(x.shape, INT32)


def _binary_exponent_kernel(x: Any) -> Any:
    return np.frexp(x)[1]


@primitive(infer=_infer_binary_exponent, kernel=_binary_exponent_kernel, grads=None)
def binary_exponent(x: Tensor) -> Tensor:
    """The power of two that brings each magnitude within [0.5, 1) if divided out; else zero."""
