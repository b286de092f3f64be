"""The slow path of a generated forward: checking inputs and promoting operands to one dtype."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core.op import Kind, Op
from oarlock.core.registry import OPS
from oarlock.core.saved import Constant
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import array_on, device_among
from oarlock.foundation import dtypes, promotion
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.dtypes import COMPLEX, EXACT, FLOATING, INTEGER, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type

_PLAIN_NUMBERS = (float, int)
# The normal numbers of float16.
_FLOAT16_LEAST, _FLOAT16_MOST = 2.0**-14, 65504.0


class ForeignOperand(TypeError):
    """An operand is of a type that ops do not know. An operator then lets that type try."""


class BeyondFloat16(Exception):
    """A number would overflow or vanish in float16, though the op's result may not."""


def not_a_tensor(op: Op, parameter: str, value: object) -> ValueError:
    # A ValueError, as in Paddle.
    return invalid(op.name, f"a Tensor for {parameter!r}", type(value).__name__)


def check_tensors(op: Op, parameter: str, values: Any) -> None:
    if not isinstance(values, list | tuple):
        raise wrong_type(op.name, f"a list of Tensors for {parameter!r}", type(values).__name__)
    for value in values:
        if not isinstance(value, Tensor):
            raise not_a_tensor(op, parameter, value)


def constant(number: complex, dtype: NumpyDType) -> Tensor:
    """A shared 0-d tensor, which must not be handed to the user or written to."""
    # 0.0 and -0.0 are equal as keys, so a zero's sign goes into the key too.
    if number:
        return _constant(number, dtype)
    return _constant(number, dtype, math.copysign(1, number.real))


@functools.lru_cache(maxsize=512)
def _constant(number: complex, dtype: NumpyDType, _zero_sign: float = 1) -> Tensor:
    return Constant(np.array(number, dtype))


@functools.lru_cache(maxsize=512)
def _nonzero_operand(number: Any, dtype: NumpyDType) -> Tensor:
    if dtype == dtypes.FLOAT16 and (
        abs(number) < _FLOAT16_LEAST or _FLOAT16_MOST < abs(number) < math.inf
    ):
        raise BeyondFloat16
    return _constant(number, dtype)


def in_float32(op: Op, *arguments: Any) -> Tensor:
    """The op on float16 tensors, computed in float32 and rounded once, at the end."""
    widened = [
        _converted(op, _tensor_or_number(op, x), dtypes.FLOAT32) if kind is Kind.OPERAND else x
        for x, kind in zip(arguments, op.parameters.values(), strict=True)
    ]
    result: Tensor = op.forward(*widened)
    return _converted(op, result, dtypes.FLOAT16) if result._data.dtype in FLOATING else result


def promote_pair(op: Op, x: Any, y: Any) -> tuple[Tensor, ...]:
    """`promote`, with a shortcut for a floating tensor and a Python number."""
    if type(y) in _PLAIN_NUMBERS and isinstance(x, Tensor):
        dtype = x._data.dtype
        if dtype in op.floating_operand_dtypes:
            return x, _nonzero_operand(y, dtype) if y else constant(y, dtype)
    elif type(x) in _PLAIN_NUMBERS and isinstance(y, Tensor):
        return promote_pair(op, y, x)[::-1]
    return promote(op, x, y)


def promote(op: Op, *operands: Any) -> tuple[Tensor, ...]:
    """The operands as Tensors of one dtype that the op accepts."""
    values = [_tensor_or_number(op, operand) for operand in operands]
    dtype = _common_dtype(op, values)
    if dtype not in op.operand_dtypes:
        if (
            dtype in EXACT
            and INTEGER.isdisjoint(op.operand_dtypes)
            and op.operand_dtypes >= FLOATING
        ):
            dtype = dtypes.default_float()
        else:
            raise wrong_type(op.name, f"one of {dtypes.describe(op.operand_dtypes)}", dtype)
    if devices.gpu_is_started():
        return _converted_beside_tensors(op, operands, values, dtype)
    return tuple(_converted(op, value, dtype) for value in values)


def _converted_beside_tensors(
    op: Op, operands: tuple[Any, ...], values: list[Any], dtype: NumpyDType
) -> tuple[Tensor, ...]:
    """A NumPy operand has no device of its own, so it goes to that of the others."""
    device = device_among(operands)
    return tuple(
        _converted(op, wrap(array_on(op.name, value._data, device)), dtype)
        if isinstance(operand, np.ndarray) and operand.ndim
        else _converted(op, value, dtype)
        for operand, value in zip(operands, values, strict=True)
    )


def _tensor_or_number(op: Op, operand: Any) -> Any:
    if isinstance(operand, np.generic) or (isinstance(operand, np.ndarray) and not operand.ndim):
        operand = operand.item()
    if isinstance(operand, Tensor | int | float | complex | Symbolic):
        return operand
    if isinstance(operand, np.ndarray):
        return wrap(operand.astype(dtypes.numpy_dtype(operand.dtype, op.name)))
    raise ForeignOperand(*wrong_type(op.name, "a Tensor or a number", type(operand).__name__).args)


def _common_dtype(op: Op, values: list[Tensor | complex]) -> NumpyDType:
    values = [
        v._data.dtype.type(0).item() if isinstance(v, Tensor) and v._is_number else v
        for v in values
    ]
    tensors = [value._data for value in values if isinstance(value, Tensor)]
    numbers = [promotion.dtype_of_number(v) for v in values if not isinstance(v, Tensor)]
    with_axes = [data.dtype for data in tensors if data.shape]
    scalars = [data.dtype for data in tensors if not data.shape]
    dtype: NumpyDType
    if with_axes:
        dtype = functools.reduce(functools.partial(promotion.promote_tensors, op.name), with_axes)
        if scalars:
            dtype = promotion.promote_scalar(dtype, functools.reduce(promotion.widest, scalars))
    else:
        dtype = functools.reduce(promotion.widest, scalars or numbers)
    for number in numbers:
        if dtype not in COMPLEX:
            dtype = promotion.promote_scalar(dtype, number)
    return dtype


def _converted(op: Op, value: Any, dtype: NumpyDType) -> Any:
    if isinstance(value, Tensor):
        return value if value._data.dtype == dtype else OPS["cast"].forward(value, dtype)
    if isinstance(value, Symbolic):
        if dtype == dtypes.FLOAT16:  # A size soon outgrows it.
            raise BeyondFloat16
        return OPS["full"].forward((), value, dtype)
    try:
        return _nonzero_operand(value, dtype) if value else constant(value, dtype)
    except OverflowError:
        raise invalid(op.name, f"a number that fits in {dtype}", value) from None
