"""Weighted sums of a table's rows, and the two adjoints. Each one's gradients are the other two.

`index` and `weight` are [terms, results]. A term whose index is not a row's counts for nothing,
whatever its weight is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.shared.precision import widening_halves
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype, require_shape, require_sizes, shared_dtype

# How many elements of the table to gather at a time, so that they stay in the cache.
_BLOCK = 2**16


def _check(op: str, matrix: Typed, index: Typed) -> None:
    if matrix.ndim != 2 or index.ndim != 2:
        raise invalid(op, "two matrices", f"{list(matrix.shape)} and {list(index.shape)}")
    require_dtype(op, "an index", index, dtypes.INTEGER)


def _sparse(index: Array, weight: Array, rows: int) -> Any:
    """The [results, rows] matrix that does the blending."""
    from scipy.sparse import csr_array

    counts = (index >= 0) & (index < rows)
    starts = np.concatenate([[0], counts.sum(0).cumsum()])
    return csr_array((weight.T[counts.T], index.T[counts.T], starts), (index.shape[1], rows))


def _infer_blend_rows(table: Typed, index: Typed, weight: Typed) -> TensorType:
    _check("blend_rows", table, index)
    require_shape("blend_rows", "weights", weight, index.shape)
    dtype = shared_dtype("blend_rows", dtypes.FLOATING, table, weight)
    return TensorType((index.shape[1], table.shape[1]), dtype)


@widening_halves
def _blend_kernel(table: Array, index: Array, weight: Array) -> Array:
    blends: Array = _sparse(index, weight, len(table)) @ row_major(table)
    return blends


@primitive(
    infer=_infer_blend_rows,
    kernel=_blend_kernel,
    grads={
        "table": lambda grad, index, weight, table_shape: spread_rows(
            grad, index, weight, table_shape[0]
        ),
        "index": None,
        "weight": lambda grad, table, index: dot_rows(table, index, grad),
    },
)
def blend_rows(table: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """For each result, the sum over its terms of `weight * table[index]`."""


def _infer_spread_rows(blends: Typed, index: Typed, weight: Typed, rows: int) -> TensorType:
    op = "spread_rows"
    _check(op, blends, index)
    require_sizes(op, (rows,))
    require_shape(op, "weights", weight, index.shape)
    require_shape(op, "blends", blends, (index.shape[1], blends.shape[1]))
    return TensorType((rows, blends.shape[1]), shared_dtype(op, dtypes.FLOATING, blends, weight))


@widening_halves
def _spread_kernel(blends: Array, index: Array, weight: Array, rows: int) -> Array:
    table: Array = _sparse(index, weight, rows).T @ row_major(blends)
    return table


@primitive(
    infer=_infer_spread_rows,
    kernel=_spread_kernel,
    grads={
        "blends": lambda grad, index, weight: blend_rows(grad, index, weight),
        "index": None,
        "weight": lambda grad, blends, index: dot_rows(grad, index, blends),
    },
)
def spread_rows(blends: Tensor, index: Tensor, weight: Tensor, rows: int) -> Tensor:
    """The adjoint of `blend_rows` in its table, which has `rows` rows."""


def _infer_dot_rows(table: Typed, index: Typed, blends: Typed) -> TensorType:
    _check("dot_rows", table, index)
    require_shape("dot_rows", "blends", blends, (index.shape[1], table.shape[1]))
    return TensorType(index.shape, shared_dtype("dot_rows", dtypes.FLOATING, table, blends))


@widening_halves
def _dot_kernel(table: Array, index: Array, blends: Array) -> Array:
    dots = np.zeros(index.shape, table.dtype)
    if table.size:
        table, blends = row_major(table), row_major(blends)
        step = max(_BLOCK // max(len(index) * table.shape[1], 1), 1)
        for start in range(0, len(blends), step):
            block = slice(start, start + step)
            rows = table.take(index[:, block], 0, mode="clip")
            dots[:, block] = np.einsum("tpc,pc->tp", rows, blends[block])
        dots[(index < 0) | (index >= len(table))] = 0
    return dots


@primitive(
    infer=_infer_dot_rows,
    kernel=_dot_kernel,
    grads={
        "table": lambda grad, index, blends, table_shape: spread_rows(
            blends, index, grad, table_shape[0]
        ),
        "index": None,
        "blends": lambda grad, table, index: blend_rows(table, index, grad),
    },
)
def dot_rows(table: Tensor, index: Tensor, blends: Tensor) -> Tensor:
    """The adjoint of `blend_rows` in its weights: each term's row, dotted with its result's."""
