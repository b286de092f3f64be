"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import tensor as T
from oarlock.core.known_values import is_tracing, known_contents
from oarlock.core.tensor import Tensor
from oarlock.jit.paddle_exports.mappings.creation import constant
from oarlock.jit.paddle_exports.mappings.table import as_int, as_ints, map_plainly, maps
from oarlock.nn import functional as F

# Paddle writes a bound that was left out as the extreme of an int32, or of an int64.
_FAR = 2**31 - 1

map_plainly(T, 1, "nonzero")
map_plainly(T, 2, "gather_nd index_sample masked_select")
map_plainly(T, 3, "scatter_nd_add")

maps("gather")(lambda x, index, axis: T.gather(x, index, as_int(axis)))
maps("index_put")(lambda x, at, value, *, accumulate: T.index_put(x, tuple(at), value, accumulate))
maps("index_select")(lambda x, index, *, axis: T.index_select(x, index, axis))
maps("one_hot")(lambda x, count: F.one_hot(x, as_int(count)))
maps("scatter")(lambda x, index, rows, *, overwrite: T.scatter(x, index, rows, overwrite))
maps("searchsorted")(lambda x, y, *, out_int32, right: T.searchsorted(x, y, out_int32, right))
maps("take_along_axis")(lambda x, index, *, axis: T.take_along_axis(x, index, axis, False))


@maps("embedding")
def _embedding(ids: Tensor, weight: Tensor, *, padding_idx: int, sparse: bool) -> Tensor:
    """`sparse` chooses only how the gradient is stored."""
    return F.embedding(ids, weight, None if padding_idx == -1 else padding_idx)


@maps("put_along_axis")
def _put_along_axis(
    x: Tensor, index: Tensor, values: Tensor, *, axis: int, reduce: str, include_self: bool
) -> Tensor:
    return T.put_along_axis(x, index, values, axis, reduce, include_self, False)


@maps("slice")
def _slice(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    *,
    axes: list[int],
    infer_flags: list[int],
    decrease_axis: list[int],
) -> Tensor:
    """`infer_flags` says only which bounds Paddle's shape rule knew."""
    if len(axes) == 1 and decrease_axis == axes and not _is_known(starts):
        # A loop's counter, which a graph can take as a position but not as a bound.
        return x[(*[slice(None)] * (axes[0] % x.ndim), starts.reshape([]))]
    return x[tuple(_key(x, axes, starts, ends, None, decrease_axis))]


@maps("strided_slice")
def _strided_slice(
    x: Tensor, starts: Tensor, ends: Tensor, steps: Tensor, *, axes: list[int]
) -> Tensor:
    return x[tuple(_key(x, axes, starts, ends, steps, ()))]


@maps("set_value_with_tensor")
def _set_value_with_tensor(
    x: Tensor,
    value: Tensor,
    starts: Tensor,
    ends: Tensor,
    steps: Tensor,
    *,
    axes: list[int],
    decrease_axes: list[int],
    none_axes: list[int],
) -> Tensor:
    key = _key(x, axes, starts, ends, steps, decrease_axes)
    for axis in sorted(none_axes, reverse=True):
        key.insert(axis, None)
    result = x.clone()
    result[tuple(key)] = value
    return result


@maps("set_value")
def _set_value(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    steps: Tensor,
    *,
    axes: list[int],
    decrease_axes: list[int],
    none_axes: list[int],
    shape: list[int],
    values: list[float],
) -> Tensor:
    value = constant(values, shape if len(values) != 1 else [], x.dtype)
    return _set_value_with_tensor(
        x, value, starts, ends, steps, axes=axes, decrease_axes=decrease_axes, none_axes=none_axes
    )


def _is_known(operand: Tensor | list[Tensor]) -> bool:
    return not is_tracing() or isinstance(operand, list) or known_contents(operand) is not None


def _key(
    x: Tensor,
    axes: list[int],
    starts: Tensor,
    ends: Tensor,
    steps: Tensor | None,
    dropped: Sequence[int],
) -> list[Any]:
    """The subscript, with an entry for each axis of `x`."""
    key: list[Any] = [slice(None)] * x.ndim
    strides = [1] * len(axes) if steps is None else as_ints(steps)
    for axis, start, end, step in zip(axes, as_ints(starts), as_ints(ends), strides, strict=True):
        if axis in dropped:
            key[axis] = start
        else:
            key[axis] = slice(_bound(start, step < 0), _bound(end, step > 0), step)
    return key


def _bound(bound: int, is_upper: bool) -> int | None:
    """None keeps a needless minimum out of the symbolic size of the slice."""
    is_far = type(bound) is int and (bound if is_upper else -bound) >= _FAR
    return None if is_far else bound
