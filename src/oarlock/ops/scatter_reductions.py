"""Combining values into positions that tensors give, by product or by extreme."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.cpu import copies, picking
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.ops.comparison import where
from oarlock.ops.gather import add_at, checked_index, infer_scatter, take_at
from oarlock.ops.memory import cast, full, zeros
from oarlock.ops.shape_rules import require_dtype


def _infer(op: str, x: Typed, indices: Sequence[Typed], value: Typed) -> TensorType:
    require_dtype(op, "a tensor", x, dtypes.REAL)
    return infer_scatter(op, x, indices, value)


def _combine(ufunc: np.ufunc, x: Array, indices: Sequence[Array], value: Array) -> Array:
    result = copies.row_major_copy(x)
    picking.combine(ufunc, result, checked_index(f"{ufunc.__name__}_at", x.shape, indices), value)
    return result


def _multiplicand_grad(
    grad: Tensor, indices: Sequence[Tensor], value: Tensor, x_shape: Shape, x_dtype: NumpyDType
) -> Tensor:
    return grad * multiply_at(full(x_shape, 1, x_dtype), indices, value)


def _factor_grad(grad: Tensor, x: Tensor, indices: Sequence[Tensor], value: Tensor) -> Tensor:
    """The product of the other factors at each place. Zeros are kept out of the division."""

    def among_others(share: Tensor) -> Tensor:
        totals = add_at(zeros(x._data.shape, share._data.dtype), indices, share)
        return take_at(totals, indices) - share

    is_zero = value == 0
    nonzero = where(is_zero, 1, value)
    others = take_at(grad * multiply_at(x, indices, nonzero), indices) / nonzero
    # A lone zero stays a factor, so that the second derivative sees it.
    count, lone = among_others(cast(is_zero, dtypes.INT64)), among_others(where(is_zero, value, 0))
    return others * where(count == 0, 1, where(count == 1, lone, 0))


@primitive(
    infer=lambda *arguments: _infer("multiply_at", *arguments),
    kernel=lambda *arguments: _combine(np.multiply, *arguments),
    grads={"x": _multiplicand_grad, "indices": None, "value": _factor_grad},
)
def multiply_at(x: Tensor, indices: Sequence[Tensor], value: Tensor) -> Tensor:
    """`x` multiplied by `value` where `take_at` would read, once for each repeat."""


def _extreme_grads(
    grad: Tensor, x: Tensor, indices: Sequence[Tensor], value: Tensor, out: Tensor
) -> tuple[Tensor, Tensor]:
    dtype = grad._data.dtype
    x_won, value_won = cast(x == out, dtype), cast(value == take_at(out, indices), dtype)
    share = grad / add_at(x_won, indices, value_won)
    return share * x_won, take_at(share, indices) * value_won


@primitive(
    infer=lambda x, indices, value, largest: _infer("extreme_at", x, indices, value),
    kernel=lambda x, indices, value, largest: _combine(
        np.maximum if largest else np.minimum, x, indices, value
    ),
    grads={("x", "value"): _extreme_grads, "indices": None},
)
def extreme_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, largest: bool) -> Tensor:
    """The largest or smallest of `x` and the values sent to each place. Ties share the gradient."""
