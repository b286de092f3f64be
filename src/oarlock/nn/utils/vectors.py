"""A model's parameters as one vector."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops.joining import concat
from oarlock.ops.memory import contiguous
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.views import Span, narrowed, reshaped
from oarlock.tensor.arguments import shape_of

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of the parameters, flattened and end to end. Its gradient does not reach them."""
    # Flattening a filter itself would move it out of the memory order that convolutions read.
    vector = concat([contiguous(parameter.detach()).flatten() for parameter in parameters], 0)
    vector.stop_gradient = False
    return vector


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copy consecutive runs of `vec` into the parameters."""
    op, targets = "vector_to_parameters", list(parameters)
    if len(shape := shape_of(op, vec)) != 1:
        raise failed_assertion(op, "a vector", list(shape))
    sizes = [math.prod(shape_of(op, target)) for target in targets]
    if sum(sizes) > shape[0]:
        raise invalid(op, f"a vector of at least {sum(sizes)} elements", shape[0])
    for target in targets:
        require_dtype(op, "a vector", vec._data, frozenset({target._data.dtype}))
    starts = itertools.accumulate(sizes, initial=0)
    for target, start, size in zip(targets, starts, sizes, strict=False):
        run = narrowed(vec.detach(), 0, Span(start, size))
        overwrite(op, target, reshaped(run, target._data.shape), spare_graphs=True)
