"""Distances between tensors and between their rows."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops import arithmetic, comparison, gather, graph_marks, matmul, memory, views
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import as_dtype, axis_and_size, number, shape_of, widened
from oarlock.tensor.binding import in_place_twin, method
from oarlock.tensor.reduction import as_rows

__all__ = ["cdist", "dist", "pdist", "renorm", "renorm_"]

_AUTOMATIC = "use_mm_for_euclid_dist_if_necessary"
_BY_PRODUCT = "use_mm_for_euclid_dist"
_COMPUTE_MODES = (_AUTOMATIC, _BY_PRODUCT, "donot_use_mm_for_euclid_dist")
# With more rows than this on a side, a matrix product beats forming every difference.
_MOST_ROWS_TO_SUBTRACT = 25


@method
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The `p`-norm of all the elements of `x - y`."""
    return arithmetic.subtract(x, y).flatten().norm(number("dist", "p", p), 0)


def _euclidean_by_product(x: Tensor, y: Tensor) -> Tensor:
    # The terms cancel. Measuring from the points' own centre keeps them as small as can be.
    centre = graph_marks.stop_gradient(y).mean(-2, keepdim=True)
    centre = comparison.where(comparison.isfinite(centre), centre, 0)
    x, y = x - centre, y - centre
    lengths = x.square().sum(-1, keepdim=True) + y.square().sum(-1).unsqueeze(-2)
    squares = lengths - matmul.matmul(x * 2, y, False, True)
    is_zero = squares <= 0
    return comparison.where(is_zero, 0, comparison.where(is_zero, 1, squares).sqrt())


@method
def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """The `p`-norm distance from each row of `x` to each row of `y`. Leading axes broadcast.

    For `p=2` and more than 25 rows it uses a matrix product, which is less accurate for points that
    nearly meet. "use_mm_for_euclid_dist" always does, and "donot_use_mm_for_euclid_dist" never.
    """
    left, right, p = shape_of("cdist", x), shape_of("cdist", y), number("cdist", "p", p)
    for points in (x, y):
        require_dtype("cdist", "tensors", points._data, dtypes.FLOATING)
    if compute_mode not in _COMPUTE_MODES:
        raise invalid("cdist", f"a compute_mode among {_COMPUTE_MODES}", repr(compute_mode))
    if min(len(left), len(right)) < 2 or differ("cdist", left[-1:], right[-1:]):
        got = f"{list(left)} and {list(right)}"
        raise failed_assertion("cdist", "shapes [..., m, k] and [..., n, k]", got)
    if p < 0:
        raise failed_assertion("cdist", "a p that is not negative", p)
    if p == 2 and (
        compute_mode == _BY_PRODUCT
        or (compute_mode == _AUTOMATIC and largest(left[-2], right[-2]) > _MOST_ROWS_TO_SUBTRACT)
    ):
        return as_dtype(_euclidean_by_product(widened(x), widened(y)), x._data.dtype)
    return (x.unsqueeze(-2) - y.unsqueeze(-3)).norm(p, -1)


@beside_inputs
def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
    shape = shape_of("pdist", x)
    if len(shape) != 2:
        raise failed_assertion("pdist", "a matrix", list(shape))
    rows = memory.count(shape[0], 0, 1, dtypes.INT64)
    pairs = gather.nonzero(rows.unsqueeze(1) < rows)
    pairs = views.reshaped(pairs, (shape[0] * (shape[0] - 1) // 2, 2))
    differences = gather.take_at(x, [pairs[:, 0]]) - gather.take_at(x, [pairs[:, 1]])
    return differences.norm(number("pdist", "p", p), -1)


@method
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """`x` with each slice along `axis` scaled down, if need be, to a `p`-norm of `max_norm`."""
    axis, size = axis_and_size("renorm", x, axis)
    wide = widened(x)
    norms = as_rows(wide, tuple(other for other in range(x.ndim) if other != axis)).norm(p, -1)
    is_over = norms > max_norm
    factors = comparison.where(is_over, max_norm / comparison.where(is_over, norms, 1), 1)
    factors = views.reshaped(factors, (size, *[1] * (x.ndim - axis - 1)))
    return as_dtype(wide * factors, x._data.dtype)


renorm_ = in_place_twin(renorm)
