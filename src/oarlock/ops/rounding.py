"""Step functions, whose gradient is zero, and what division leaves over."""

from __future__ import annotations

import numpy as np

from oarlock.core.op import Api
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import FLOATING, INTEGER, NUMERIC, REAL, Array
from oarlock.foundation.errors import invalid
from oarlock.ops.elementwise import elementwise
from oarlock.ops.memory import zeros

_API = Api(in_place=True, out=True)
_FLAT = {"x": lambda x_shape, x_dtype: zeros(x_shape, x_dtype)}


@elementwise(np.sign, grads=_FLAT, operand_dtypes=NUMERIC, api=Api(out=True))
def sign(x: Operand) -> Tensor:
    """-1, 0 or 1, by the sign of each element. A complex one is divided by its magnitude."""


@elementwise(np.floor, grads=_FLAT, operand_dtypes=REAL, api=_API)
def floor(x: Operand) -> Tensor:
    """Each element rounded down."""


@elementwise(np.ceil, grads=_FLAT, operand_dtypes=REAL, api=_API)
def ceil(x: Operand) -> Tensor:
    """Each element rounded up."""


@elementwise(np.trunc, grads=_FLAT, operand_dtypes=REAL)
def trunc(x: Operand) -> Tensor:
    """Each element rounded towards zero."""


@elementwise(np.rint, grads=_FLAT, operand_dtypes=FLOATING)
def rint(x: Operand) -> Tensor:
    """Each element rounded to the nearest whole number, and a half to the even one."""


def _check_divisor(x: Array, y: Array) -> None:
    if y.dtype in INTEGER and x.size and not y.all():
        raise invalid("integer division", "divisors that are not zero", 0)


@elementwise(
    np.floor_divide,
    grads=None,
    check=_check_divisor,
    operand_dtypes=REAL,
    api=Api(operator="floordiv", in_place=True, out=True),
)
def floor_divide(x: Operand, y: Operand) -> Tensor:
    """`x` over `y`, rounded down."""


@elementwise(
    np.remainder,
    grads={"x": lambda grad: grad, "y": lambda grad, x, y: -grad * floor_divide(x, y)},
    check=_check_divisor,
    operand_dtypes=REAL,
    api=Api(operator="mod", in_place=True, out=True),
)
def remainder(x: Operand, y: Operand) -> Tensor:
    """What `floor_divide` leaves of `x`. It has the sign of `y`."""
