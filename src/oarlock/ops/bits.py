"""Shifts and divisors of integers."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.declare import primitive
from oarlock.core.op import Api, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import INTEGER, Array
from oarlock.ops.elementwise import elementwise
from oarlock.ops.shape_rules import broadcast_shapes


@elementwise(
    np.left_shift, grads=None, operand_dtypes=INTEGER, api=Api(operator="lshift", function=False)
)
def left_shift(x: Operand, y: Operand) -> Tensor:
    """The bits of `x`, moved up by `y` places. A negative or too large `y` moves them all out."""


@elementwise(
    np.right_shift, grads=None, operand_dtypes=INTEGER, api=Api(operator="rshift", function=False)
)
def right_shift(x: Operand, y: Operand) -> Tensor:
    """The bits of `x`, moved down by `y` places. Copies of the sign bit follow them."""


def _infer_unsigned_shift(x: Typed, y: Typed) -> TensorType:
    return TensorType(broadcast_shapes("bitwise_right_shift", x.shape, y.shape), x.dtype)


def _unsigned_shift_kernel(x: Array, y: Array) -> Any:
    unsigned = f"u{x.itemsize}"
    return np.right_shift(x.view(unsigned), y.view(unsigned)).view(x.dtype)


@primitive(
    infer=_infer_unsigned_shift, kernel=_unsigned_shift_kernel, grads=None, operand_dtypes=INTEGER
)
def unsigned_right_shift(x: Operand, y: Operand) -> Tensor:
    """The bits of `x`, moved down by `y` places. Zeros follow them."""


@elementwise(np.gcd, grads=None, operand_dtypes=INTEGER, api=Api(in_place=True))
def gcd(x: Operand, y: Operand) -> Tensor:
    """The greatest common divisor of each pair of elements."""


@elementwise(np.lcm, grads=None, operand_dtypes=INTEGER, api=Api(in_place=True))
def lcm(x: Operand, y: Operand) -> Tensor:
    """The least common multiple of each pair of elements."""
