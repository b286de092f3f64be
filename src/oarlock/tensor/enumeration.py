"""Tensors that list something: powers, a closed range, positions in a triangle, combinations."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Unpack

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import gather, joining, memory, views
from oarlock.tensor.arguments import (
    Int,
    Number,
    as_dtype,
    dtype_or,
    integer,
    number,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.creation import linspace, meshgrid, progression
from oarlock.tensor.manipulation import stack
from oarlock.tensor.placement import Placement, placed, shows_placement_but

__all__ = ["cartesian_prod", "combinations", "logspace", "range", "tril_indices", "triu_indices"]


def logspace(
    start: Number,
    stop: Number,
    num: Int,
    base: Number = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    chosen = dtype_or("logspace", dtype, dtypes.default_float())
    numbers = [number("logspace", "start, stop and base", value) for value in (start, stop, base)]
    first, last, radix = map(math.trunc, numbers) if chosen in dtypes.EXACT else numbers
    exponents = linspace(first, last, num, dtypes.FLOAT64)
    return as_dtype(memory.full((), radix, dtypes.FLOAT64) ** exponents, chosen)


@shows_placement_but("pin_memory")
def range(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    dtype: DTypeLike | None = None,
    *,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """`arange`, but including `end`, and by default in the default floating dtype."""
    chosen = dtype_or("range", dtype, dtypes.default_float())
    return placed("range", progression("range", start, end, step, chosen, closed=True), **placement)


def _triangle(op: str, row: int, col: int | None, offset: int, dtype: DTypeLike) -> Tensor:
    sizes = [integer(op, "a size", size) for size in (row, row if col is None else col)]
    if any(map(is_negative, sizes)):
        raise wrong_type(op, "sizes that are not negative", sizes)
    rows, columns = (memory.count(size, 0, 1, dtypes.INT64) for size in sizes)
    edge = rows.unsqueeze(1) + integer(op, "the offset", offset)
    positions = gather.nonzero(columns <= edge if op == "tril_indices" else columns >= edge)
    return as_dtype(memory.contiguous(positions.T), dtypes.numpy_dtype(dtype, op))


def tril_indices(row: int, col: int, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows, and below them the columns, of the elements that `tril` keeps."""
    return _triangle("tril_indices", row, col, offset, dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """The rows, and below them the columns, of the elements that `triu` keeps."""
    return _triangle("triu_indices", row, col, offset, dtype)


@method
@beside_inputs
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """Every choice of `r` elements of a vector, one to a row, in `itertools`' order."""
    shape, r = shape_of("combinations", x), integer("combinations", "r", r)
    if len(shape) != 1:
        raise wrong_type("combinations", "a vector", f"shape {list(shape)}")
    if r < 0:
        raise invalid("combinations", "an r that is not negative", r)
    if r == 0:
        return memory.full((0,), 0, x._data.dtype)
    positions = memory.count(shape[0], 0, 1, dtypes.INT64)
    choices = positions.unsqueeze(1)
    for _ in builtins.range(r - 1):
        last = choices[:, -1:]
        extensions = gather.nonzero(last <= positions if with_replacement else last < positions)
        choices = joining.concat([choices[extensions[:, 0]], extensions[:, 1:]], 1)
    return gather.take_at(x, [choices])


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Every way to take one element from each vector, one to a row. One vector stays as it is."""
    shapes = [shape_of("cartesian_prod", vector) for vector in x]
    if not shapes or any(len(shape) != 1 for shape in shapes):
        raise invalid("cartesian_prod", "vectors", [list(shape) for shape in shapes])
    if len(x) == 1:
        return x[0]
    count = math.prod(length for (length,) in shapes)
    return views.reshaped(stack(meshgrid(*x), -1), (count, len(x)))
