"""Writing and accumulating at positions, by function rather than by subscript."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import same
from oarlock.foundation.errors import failed_assertion, invalid, unmet_precondition, wrong_type
from oarlock.ops import gather as ops
from oarlock.ops import memory, scatter_reductions, views
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.size_checks import differ, exceeds
from oarlock.tensor.arguments import (
    Ints,
    Number,
    as_dtype,
    axis_and_size,
    delivered,
    dtype_of,
    integers,
    number,
    or_with_dim_first,
    shape_of,
    widened,
)
from oarlock.tensor.binding import in_place_twin, method
from oarlock.tensor.gathering import coordinates_in, index_vector, indices_along
from oarlock.tensor.indexing import write_at

__all__ = [
    "index_add",
    "index_add_",
    "index_fill",
    "index_fill_",
    "index_put",
    "index_put_",
    "masked_scatter",
    "masked_scatter_",
    "put_along_axis",
    "put_along_axis_",
    "scatter",
    "scatter_",
    "scatter_add",
    "scatter_add_",
    "scatter_nd",
    "scatter_nd_add",
    "scatter_reduce",
]

_REDUCTIONS = ("assign", "add", "mul", "multiply", "mean", "amax", "amin")


@method
@beside_inputs
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Number,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` put where `take_along_axis` would read.

    `reduce` is "assign", or "add", "mul", "mean", "amax" or "amin" to combine all that meet at one
    place, with what is there if `include_self`.
    """
    op = "put_along_axis"
    if reduce not in _REDUCTIONS:
        raise invalid(op, f"a reduction among {', '.join(_REDUCTIONS)}", repr(reduce))
    index, dtype = indices_along(op, arr, indices, axis, broadcast), arr._data.dtype
    if not isinstance(values, Tensor):
        values = memory.full((), number(op, "values", values), dtype)
    elif not broadcast and values.ndim == indices.ndim:
        if any(exceeds(op, *sizes) for sizes in zip(indices.shape, values.shape, strict=True)):
            needs = f"values that cover the indices, {list(indices.shape)}"
            raise unmet_precondition(op, needs, list(values.shape))
        values = views.select(values, tuple(views.Span(0, size) for size in indices.shape))
    if reduce == "assign":
        return ops.put_at(arr, index, values)
    if not include_self:
        arr = ops.put_at(arr, index, memory.full((), _neutral(reduce, dtype), dtype))
    if reduce in ("mul", "multiply"):
        return scatter_reductions.multiply_at(arr, index, values)
    if reduce in ("amax", "amin"):
        return scatter_reductions.extreme_at(arr, index, values, reduce == "amax")
    if reduce == "add":
        return ops.add_at(arr, index, values)
    return _mean_at(arr, index, values, include_self)


def _neutral(reduce: str, dtype: dtypes.NumpyDType) -> float:
    """The number that leaves a reduction as it is."""
    if reduce not in ("amax", "amin"):
        return int(reduce in ("mul", "multiply"))
    if dtype in dtypes.INTEGER:
        return np.iinfo(dtype).min if reduce == "amax" else np.iinfo(dtype).max
    return -math.inf if reduce == "amax" else math.inf


def _mean_at(x: Tensor, index: Sequence[Tensor], values: Tensor, include_self: bool) -> Tensor:
    dtype = x._data.dtype
    own = memory.full(x._data.shape, include_self, dtypes.INT64)
    counts = ops.add_at(own, index, memory.full((), 1, dtypes.INT64)).clip(1)
    totals = ops.add_at(widened(x), index, widened(values))
    if dtype in dtypes.EXACT:
        return as_dtype(as_dtype(totals, dtypes.INT64) // counts, dtype)
    return as_dtype(totals / as_dtype(counts, totals._data.dtype), dtype)


@method
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis` with no broadcasting, and "sum", "prod", "mean", "amax" or "amin"."""
    reduce = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


@method
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_reduce` with "sum"."""
    return scatter_reduce(input, dim, index, src, "sum")


def _scatter_along(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Number | None = None,
    reduce: str | None = None,
    out: Tensor | None = None,
    value: Number | None = None,
) -> Tensor:
    values = value if src is None else src
    if values is None or (src is not None and value is not None):
        raise wrong_type("scatter", "one of 'src' and 'value'", "both or neither")
    result = put_along_axis(input, index, values, dim, reduce or "assign", broadcast=False)
    return delivered("scatter", result, out)


@method
@or_with_dim_first(_scatter_along)
@beside_inputs
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x` with rows replaced by `updates`: by the last for each row, or else by their sum."""
    rows = [index_vector("scatter", index)]
    shape = rows[0]._data.shape + shape_of("scatter", x)[1:]
    given = shape_of("scatter", updates)
    if rows[0].ndim and given and not same(given[0], shape[0]):
        updates = updates[: shape[0]]
    if differ("scatter", updates._data.shape, shape):
        raise invalid("scatter", f"updates of shape {list(shape)}", list(updates.shape))
    if overwrite:
        return delivered("scatter", ops.put_at(x, rows, updates), out)
    cleared = ops.put_at(x, rows, memory.full((), 0, x._data.dtype))
    return delivered("scatter", ops.add_at(cleared, rows, updates), out)


@method
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added where `gather_nd` would read."""
    coordinates = coordinates_in("scatter_nd_add", x, index)
    shape = index._data.shape[:-1] + x._data.shape[len(coordinates) :]
    if differ("scatter_nd_add", shape_of("scatter_nd_add", updates), shape):
        raise invalid("scatter_nd_add", f"updates of shape {list(shape)}", list(updates.shape))
    return ops.add_at(x, coordinates, updates)


@method
@beside_inputs
def scatter_nd(index: Tensor, updates: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """`scatter_nd_add` into zeros of `shape`."""
    zeros = memory.zeros(integers("scatter_nd", "a size", shape), dtype_of("scatter_nd", updates))
    return scatter_nd_add(zeros, index, updates)


def _slabs_at(op: str, x: Tensor, index: Tensor, axis: int) -> tuple[slice | Tensor, ...]:
    """The subscript for the given positions along `axis`, which it keeps."""
    axis, _ = axis_and_size(op, x, axis)
    vector = index_vector(op, index)
    return (*[slice(None)] * axis, vector if vector.ndim else views.reshaped(vector, (1,)))


def _add_slabs(op: str, x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float) -> Tensor:
    subscript, shape = _slabs_at(op, x, index, axis), list(x.shape)
    shape[len(subscript) - 1] = math.prod(index.shape)
    if differ(op, shape_of(op, value), tuple(shape)):
        raise invalid(op, f"a value of shape {shape}", list(value.shape))
    _require_same_dtype(op, x, value)
    scaled = value if alpha == 1 else value * alpha
    return write_at(op, x, subscript, scaled, accumulate=True)


def _require_same_dtype(op: str, x: Tensor, value: Tensor) -> None:
    if dtype_of(op, value) != dtype_of(op, x):
        raise failed_assertion(op, f"a value of dtype {x._data.dtype}", value._data.dtype)


@method
@or_with_dim_first()
def index_add(
    x: Tensor,
    index: Tensor,
    axis: int,
    value: Tensor,
    alpha: float = 1,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`x` with `alpha * value` added where `index_select` would read. Repeats add up."""
    result = _add_slabs("index_add", memory.clone(x), index, axis, value, alpha)
    return delivered("index_add", result, out)


@method
@or_with_dim_first()
def index_add_(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """`index_add`, written into its first argument."""
    return _add_slabs("index_add_", x, index, axis, value, alpha)


@method
def index_fill(
    x: Tensor, index: Tensor, axis: int, value: Number, name: str | None = None
) -> Tensor:
    """`x` with one `value` wherever `index_select` would read."""
    return index_fill_(memory.clone(x), index, axis, value)


@method
def index_fill_(
    x: Tensor, index: Tensor, axis: int, value: Number, name: str | None = None
) -> Tensor:
    """`index_fill`, written into its first argument."""
    op = "index_fill"
    if not isinstance(value, Tensor):
        value = number(op, "the value", value)
    elif value.ndim:
        raise invalid(op, "a number or a 0-d tensor for the value", f"shape {list(value.shape)}")
    return write_at(op, x, _slabs_at(op, x, index, axis), value)


@method
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x` with `value` written at, or added to, `x[indices]`."""
    return index_put_(memory.clone(x), indices, value, accumulate)


@method
def index_put_(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """`index_put`, written into its first argument."""
    if not isinstance(indices, list | tuple):
        raise invalid("index_put", "a list of index tensors", type(indices).__name__)
    _require_same_dtype("index_put", x, value)
    return write_at("index_put", x, tuple(indices), value, accumulate=accumulate)


@method
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """`x` with the elements of `value`, one after another, where `mask` holds."""
    op = "masked_scatter"
    _require_same_dtype(op, x, value)
    if dtype_of(op, mask) != dtypes.BOOL:
        raise failed_assertion(op, "a mask of dtype bool", mask._data.dtype)
    shape = broadcast_shapes(op, x._data.shape, mask._data.shape)
    flat, flat_mask = (memory.broadcast(part, shape).flatten() for part in (x, mask))
    positions = ops.nonzero(flat_mask)[:, 0]
    (count,), available = positions.shape, math.prod(value.shape)
    if exceeds(op, count, available):
        raise failed_assertion(op, f"at least {count} values", available)
    used = views.narrowed(value.flatten(), 0, views.Span(0, count))
    return views.reshaped(ops.put_at(flat, [positions], used), shape)


masked_scatter_ = in_place_twin(masked_scatter)
put_along_axis_ = in_place_twin(put_along_axis)
scatter_ = in_place_twin(scatter)
scatter_add_ = in_place_twin(scatter_add)
