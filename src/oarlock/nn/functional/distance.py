"""How far apart, or how alike, vectors are."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.ops import reduction
from oarlock.ops.arithmetic import maximum
from oarlock.ops.comparison import where
from oarlock.ops.memory import broadcast
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype
from oarlock.tensor.arguments import accepts_aliases, as_dtype, axis_of, shape_of, widened
from oarlock.tensor.norms import norm

__all__ = ["cosine_similarity", "pairwise_distance"]


@accepts_aliases(dim="axis")
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `axis`, after broadcasting.

    The product of their lengths counts as at least `eps`.
    """
    op = "cosine_similarity"
    shape = broadcast_shapes(op, shape_of(op, x1), shape_of(op, x2))
    axes = (axis_of(op, axis, len(shape)),) if shape else ()
    for x in (x1, x2):
        require_dtype(op, "tensors", x._data, dtypes.FLOATING)
    dtype = x2._data.dtype if x1._data.dtype in dtypes.HALF else None
    x1, x2 = widened(x1), widened(x2)

    def length(x: Tensor) -> Tensor:
        # Along the other axes, broadcasting can wait until the vectors are summed.
        own = (1,) * (len(shape) - x.ndim) + x._data.shape
        spread = tuple(shape[a] if a in axes else size for a, size in enumerate(own))
        squares = reduction.sum(broadcast(x.square(), spread), axes, False)
        is_zero = squares == 0
        return where(is_zero, 0, where(is_zero, 1, squares).sqrt())

    cosine = reduction.sum(x1 * x2, axes, False) / maximum(length(x1) * length(x2), eps)
    return cosine if dtype is None else as_dtype(cosine, dtype)


@accepts_aliases(x1="x", x2="y", eps="epsilon")
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-6,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `p`-norm of `x - y + epsilon` along the last axis."""
    shape_of("pairwise_distance", x)
    return norm(x - y + epsilon, p, -1, keepdim)
