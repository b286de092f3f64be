"""Chains, powers and exponentials of matrices."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import invalid
from oarlock.linalg.solving import require_square
from oarlock.ops import linear_systems as ops
from oarlock.ops.matrix_rules import LAPACK_DTYPES, identity, transposed
from oarlock.ops.memory import broadcast, clone
from oarlock.tensor.arguments import Int, integer, shape_of
from oarlock.tensor.binding import method
from oarlock.tensor.creation import to_tensor

__all__ = ["matrix_exp", "matrix_power", "matrix_transpose", "multi_dot"]


@method
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view with the last two axes swapped."""
    if len(shape_of("matrix_transpose", x)) < 2:
        raise invalid("matrix_transpose", "a tensor with at least 2 dimensions", list(x.shape))
    return transposed(x)


@method
@beside_inputs
def matrix_power(x: Tensor, n: Int, name: str | None = None) -> Tensor:
    """The product of `n` copies of each square matrix, or of its inverse if `n` is negative."""
    require_square("matrix_power", x)
    count, shape = int(integer("matrix_power", "n", n)), x._data.shape
    if count == 0:
        return clone(broadcast(identity(shape[-1], shape[-1], x._data.dtype), shape))
    if count == 1:
        return clone(x)
    result = base = ops.inverse(x, True) if count < 0 else x
    for digit in f"{abs(count):b}"[1:]:
        result = result @ result
        if digit == "1":
            result = result @ base
    return result


@beside_inputs
def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """The exponential of each square matrix, or of a 0-d tensor."""
    x = x if isinstance(x, Tensor) else to_tensor(x)
    if x._data.dtype not in LAPACK_DTYPES:
        raise invalid("matrix_exp", "float32, float64 or complex matrices", x._data.dtype)
    return ops.matrix_exp(x) if x.ndim else x.exp()


@method
def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of several matrices, in the cheapest order. The first and last may be vectors."""
    shapes = [shape_of("multi_dot", each) for each in x]
    ranks = [len(shape) for shape in shapes]
    if len(ranks) < 2 or {*ranks[1:-1]} - {2} or {ranks[0], ranks[-1]} - {1, 2}:
        needs = "two or more matrices, of which the first and last may be vectors"
        raise invalid("multi_dot", needs, [list(shape) for shape in shapes])
    sizes = [
        shapes[0][0] if ranks[0] == 2 else 1,
        *(shape[0] for shape in shapes[1:]),
        shapes[-1][1] if ranks[-1] == 2 else 1,
    ]
    if not all(type(size) is int for size in sizes):  # Comparing open sizes would add guards.
        return functools.reduce(operator.matmul, x)
    splits = _cheapest_splits(sizes)

    def product(start: int, stop: int) -> Tensor:
        if stop - start == 1:
            return x[start]
        return product(start, splits[start, stop]) @ product(splits[start, stop], stop)

    return product(0, len(x))


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of a chain whose matrix `i` is `sizes[i]` by `sizes[i + 1]`."""
    costs = dict.fromkeys(itertools.pairwise(range(len(sizes))), 0)
    splits = {}
    for length in range(2, len(sizes)):
        for start, stop in enumerate(range(length, len(sizes))):
            costs[start, stop], splits[start, stop] = min(
                (
                    costs[start, cut] + costs[cut, stop] + sizes[start] * sizes[cut] * sizes[stop],
                    cut,
                )
                for cut in range(start + 1, stop)
            )
    return splits
