"""Looking up a vector for each id."""

from __future__ import annotations

from oarlock.core.mode import recording_as
from oarlock.core.mutation import update_in_place
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops import embedding as ops
from oarlock.ops.comparison import where
from oarlock.ops.graph_marks import with_gradient_of
from oarlock.ops.memory import full
from oarlock.tensor.arguments import accepts_aliases, as_dtype, integer, shape_of
from oarlock.tensor.norms import norm

__all__ = ["embedding"]

# Keeps a rescaled row's norm just under the limit, as in Paddle.
_NORM_SLACK = 1e-7


@accepts_aliases(input="x")
@beside_inputs
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The row of `weight` for each id in `x`. The id `padding_idx` gives zeros and no gradient.

    `max_norm` first shortens the rows that are used, in `weight` itself. `scale_grad_by_freq`
    divides each row's gradient by how often it is used. A `sparse` gradient is stored densely.
    """
    ids_shape, table_shape = shape_of("embedding", x), shape_of("embedding", weight)
    if len(table_shape) != 2:
        raise invalid("embedding", "a weight with two dimensions", f"shape {list(table_shape)}")
    padding = padding_row("embedding", padding_idx, table_shape[0])
    if sparse:
        vars(weight)["_has_sparse_gradient"] = True  # For `Adam(lazy_mode=True)`.
    if max_norm:
        _limit_norms(weight, x, max_norm, norm_type)
    vectors = ops.embedding(weight, x, padding)
    if not scale_grad_by_freq:
        return vectors
    once = full((*ids_shape, 1), 1, dtypes.FLOAT32)
    uses = ops.embedding(ops.embedding_grad(once, x, table_shape[0], None), x, None)
    return with_gradient_of(vectors, vectors * as_dtype(1 / uses, weight._data.dtype))


def padding_row(op: str, padding_idx: int | None, rows: int) -> int | None:
    """`padding_idx`, counted from the front."""
    if padding_idx is None:
        return None
    row = integer(op, "'padding_idx'", padding_idx)
    if not -rows <= row < rows:
        raise invalid(op, f"a padding_idx in [{-rows}, {rows})", row)
    return row % rows


def _limit_norms(weight: Tensor, ids: Tensor, max_norm: float, norm_type: float) -> None:
    with recording_as(False):
        rows = ops.embedding(weight, ids, None)
        norms = norm(rows, norm_type, -1, keepdim=True)
        limited = rows * where(norms > max_norm, max_norm / (norms + _NORM_SLACK), 1)
        update_in_place("embedding", OPS["put_at"], (weight, [ids], limited), spare_graphs=True)
