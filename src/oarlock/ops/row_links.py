"""Ops over *links*, which pair rows of two matrices: a sparse matrix, given entry by entry."""

from __future__ import annotations

from oarlock.backends.cpu import row_links as kernels
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype, require_shape, require_sizes, shared_dtype


def _check_links(op: str, x: Typed, first: Typed, second: Typed) -> None:
    if (x.ndim, first.ndim) != (2, 1):
        got = f"shapes {list(x.shape)} and {list(first.shape)}"
        raise invalid(op, "a matrix and lists of rows", got)
    require_shape(op, "a second list of rows", second, first.shape)
    for rows in (first, second):
        require_dtype(op, "rows", rows, frozenset({dtypes.INT64}))


def _infer_mix(x: Typed, weights: Typed, targets: Typed, sources: Typed, size: int) -> TensorType:
    _check_links("mix_rows", x, targets, sources)
    require_shape("mix_rows", "weights", weights, targets.shape)
    require_sizes("mix_rows", (size,))
    return TensorType((size, x.shape[1]), shared_dtype("mix_rows", dtypes.FLOATING, x, weights))


@primitive(
    infer=_infer_mix,
    kernel=kernels.mix_rows,
    grads={
        "x": lambda grad, x_shape, weights, targets, sources: mix_rows(
            grad, weights, sources, targets, x_shape[0]
        ),
        "weights": lambda grad, x, targets, sources: row_products(grad, x, targets, sources),
        ("targets", "sources"): None,
    },
)
def mix_rows(x: Tensor, weights: Tensor, targets: Tensor, sources: Tensor, size: int) -> Tensor:
    """`size` rows of zeros, with each `weights[k] * x[sources[k]]` added to row `targets[k]`."""


def _infer_products(x: Typed, y: Typed, x_rows: Typed, y_rows: Typed) -> TensorType:
    _check_links("row_products", x, x_rows, y_rows)
    require_shape("row_products", "a second matrix", y, (*y.shape[:1], x.shape[1]))
    return TensorType(x_rows.shape, shared_dtype("row_products", dtypes.FLOATING, x, y))


@primitive(
    infer=_infer_products,
    kernel=kernels.row_products,
    grads={
        "x": lambda grad, x_shape, y, x_rows, y_rows: mix_rows(y, grad, x_rows, y_rows, x_shape[0]),
        "y": lambda grad, x, y_shape, x_rows, y_rows: mix_rows(x, grad, y_rows, x_rows, y_shape[0]),
        ("x_rows", "y_rows"): None,
    },
)
def row_products(x: Tensor, y: Tensor, x_rows: Tensor, y_rows: Tensor) -> Tensor:
    """The dot product of each `x[x_rows[k]]` with `y[y_rows[k]]`."""


def _infer_largest(x: Typed, targets: Typed, sources: Typed, size: int) -> TensorType:
    _check_links("largest_rows", x, targets, sources)
    require_dtype("largest_rows", "a matrix", x, dtypes.FLOATING)
    require_sizes("largest_rows", (size,))
    return TensorType((size, x.shape[1]), dtypes.INT64)


@primitive(infer=_infer_largest, kernel=kernels.largest_rows, grads=None)
def largest_rows(x: Tensor, targets: Tensor, sources: Tensor, size: int) -> Tensor:
    """For each target and column, the first linked row in which `x` is largest; -1 if none."""
