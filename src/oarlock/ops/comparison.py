"""Ops that make, combine and choose by truth values."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.core.declare import primitive
from oarlock.core.op import Api, ComplexGrads, Fusion, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.dtypes import BOOL, EXACT, REAL
from oarlock.foundation.errors import invalid
from oarlock.ops.elementwise import elementwise
from oarlock.ops.shape_rules import broadcast_shapes

_ORDERED = REAL | {BOOL}


@elementwise(np.equal, grads=None, result_dtype=BOOL, api=Api(out=True))
def equal(x: Operand, y: Operand) -> Tensor:
    """Where `x` equals `y`."""


@elementwise(np.not_equal, grads=None, result_dtype=BOOL, api=Api(out=True))
def not_equal(x: Operand, y: Operand) -> Tensor:
    """Where `x` differs from `y`."""


@elementwise(
    np.less,
    grads=None,
    result_dtype=BOOL,
    operand_dtypes=_ORDERED,
    api=Api(operator="lt", out=True),
)
def less_than(x: Operand, y: Operand) -> Tensor:
    """Where `x` is below `y`."""


@elementwise(
    np.less_equal,
    grads=None,
    result_dtype=BOOL,
    operand_dtypes=_ORDERED,
    api=Api(operator="le", out=True),
)
def less_equal(x: Operand, y: Operand) -> Tensor:
    """Where `x` is at most `y`."""


@elementwise(
    np.greater,
    grads=None,
    result_dtype=BOOL,
    operand_dtypes=_ORDERED,
    api=Api(operator="gt", out=True),
)
def greater_than(x: Operand, y: Operand) -> Tensor:
    """Where `x` is above `y`."""


@elementwise(
    np.greater_equal,
    grads=None,
    result_dtype=BOOL,
    operand_dtypes=_ORDERED,
    api=Api(operator="ge", out=True),
)
def greater_equal(x: Operand, y: Operand) -> Tensor:
    """Where `x` is at least `y`."""


@elementwise(np.isnan, grads=None, result_dtype=BOOL, api=Api())
def isnan(x: Operand) -> Tensor:
    """Which elements are NaN."""


@elementwise(np.isinf, grads=None, result_dtype=BOOL, api=Api())
def isinf(x: Operand) -> Tensor:
    """Which elements are infinite."""


@elementwise(np.isfinite, grads=None, result_dtype=BOOL, api=Api())
def isfinite(x: Operand) -> Tensor:
    """Which elements are neither infinite nor NaN."""


@elementwise(
    np.bitwise_and,
    grads=None,
    operand_dtypes=EXACT,
    api=Api(operator="and", in_place=True, function=False),
)
def bitwise_and(x: Operand, y: Operand) -> Tensor:
    """The bits that are set in both of `x` and `y`."""


@elementwise(
    np.bitwise_or,
    grads=None,
    operand_dtypes=EXACT,
    api=Api(operator="or", in_place=True, function=False),
)
def bitwise_or(x: Operand, y: Operand) -> Tensor:
    """The bits that are set in either of `x` and `y`."""


@elementwise(
    np.bitwise_xor,
    grads=None,
    operand_dtypes=EXACT,
    api=Api(operator="xor", in_place=True, function=False),
)
def bitwise_xor(x: Operand, y: Operand) -> Tensor:
    """The bits that are set in exactly one of `x` and `y`."""


@elementwise(
    np.invert,
    grads=None,
    operand_dtypes=EXACT,
    api=Api(operator="invert", in_place=True, function=False),
)
def bitwise_not(x: Operand) -> Tensor:
    """Each element with every bit flipped."""


def _infer_where(condition: Typed, x: Typed, y: Typed) -> TensorType:
    if condition.dtype != BOOL:
        raise invalid("where", "a condition of dtype bool", condition.dtype)
    return TensorType(broadcast_shapes("where", condition.shape, x.shape, y.shape), x.dtype)


def _choose(condition: Any, x: Any, y: Any) -> Any:
    return np.where(condition, x, y)


@primitive(
    infer=_infer_where,
    kernel=map_kernel(_choose),
    grads={
        "condition": None,
        "x": lambda grad, condition: where(condition, grad, 0),
        "y": lambda grad, condition: where(condition, 0, grad),
    },
    fusion=Fusion.ELEMENTWISE,
    scalar=_choose,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def where(condition: Tensor, x: Operand, y: Operand) -> Tensor:
    """`x` where `condition` holds, and `y` elsewhere."""
