"""Looking up rows of a table, and its adjoint. The row `padding`, if any, counts as zeros."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu import copies, picking
from oarlock.backends.shared.precision import widening_halves
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.labels import require_below
from oarlock.ops.shape_rules import require_dtype, require_shape, require_sizes


def _infer_embedding(table: Typed, ids: Typed, padding: int | None) -> TensorType:
    if table.ndim != 2:
        raise invalid("embedding", "a weight with two dimensions", f"shape {list(table.shape)}")
    require_dtype("embedding", "ids", ids, dtypes.INTEGER)
    require_dtype("embedding", "a weight", table, dtypes.INEXACT)
    return TensorType((*ids.shape, table.shape[1]), table.dtype)


def _embedding_kernel(table: Array, ids: Array, padding: int | None) -> Array:
    require_below("embedding", "ids", ids, len(table))
    flat = ids.reshape(-1)
    is_large = ids.size * table.shape[1] >= copies.HUGE
    rows: Array = picking.take(table, [flat]) if is_large else table[flat]
    if padding is not None:
        rows[flat == padding] = 0
    return rows.reshape(*ids.shape, table.shape[1])


@primitive(
    infer=_infer_embedding,
    kernel=_embedding_kernel,
    grads={
        "table": lambda grad, ids, table_shape, padding: embedding_grad(
            grad, ids, table_shape[0], padding
        ),
        "ids": None,
    },
)
def embedding(table: Tensor, ids: Tensor, padding: int | None) -> Tensor:
    """The row of `table` for each id. Unlike an index, an id cannot be negative."""


def _infer_embedding_grad(
    upstream: Typed, ids: Typed, rows: int, padding: int | None
) -> TensorType:
    op, width = "embedding_grad", upstream.shape[-1] if upstream.ndim else 1
    require_shape(op, "a gradient", upstream, (*ids.shape, width))
    require_dtype(op, "ids", ids, dtypes.INTEGER)
    require_dtype(op, "a gradient", upstream, dtypes.INEXACT)
    require_sizes(op, (rows,))
    return TensorType((rows, width), upstream.dtype)


@widening_halves
def _embedding_grad_kernel(upstream: Array, ids: Array, rows: int, padding: int | None) -> Array:
    require_below("embedding_grad", "ids", ids, rows)
    ids = ids.reshape(-1)
    upstream = upstream.reshape(ids.size, upstream.shape[-1])
    totals = copies.full((rows, upstream.shape[1]), np.zeros((), upstream.dtype))
    picking.combine(np.add, totals, [ids], upstream)
    if padding is not None and 0 <= padding < rows:
        totals[padding] = 0
    return totals


@primitive(
    infer=_infer_embedding_grad,
    kernel=_embedding_grad_kernel,
    grads={"upstream": lambda grad, ids, padding: embedding(grad, ids, padding), "ids": None},
)
def embedding_grad(upstream: Tensor, ids: Tensor, rows: int, padding: int | None) -> Tensor:
    """A table of `rows` rows, each the sum of the vectors of `upstream` that have its id."""
