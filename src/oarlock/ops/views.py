"""Ops whose result shares memory with their input, and reads and writes through chains of them."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, TypeAlias

from numpy import ndarray

from oarlock.backends import copies
from oarlock.core.declare import primitive
from oarlock.core.graph import SymbolicShape
from oarlock.core.mode import current_mode
from oarlock.core.op import Fusion, TensorType, Typed
from oarlock.core.patches import Patch
from oarlock.core.possible_views import note_possible_view
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.core.views import (
    Path,
    Step,
    counts_as_row_major,
    follow,
    logical_strides,
    row_major_strides,
)
from oarlock.foundation import dtypes
from oarlock.foundation.assumptions import assuming_distinct
from oarlock.foundation.dims import Shape, largest, smallest
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, out_of_range, unsupported
from oarlock.ops.gather import add_at
from oarlock.ops.memory import contiguous, count, zeros
from oarlock.ops.shape_rules import remembered, require_broadcasts_to, require_sizes, shared_dtype


def _reshaped_type(old: Shape, dtype: NumpyDType, shape: Shape) -> TensorType:
    require_sizes("reshape", shape)
    if math.prod(shape) != math.prod(old):
        raise invalid("reshape", f"a shape with as many elements as {list(old)}", list(shape))
    return TensorType(shape, dtype)


_remembered_type = functools.lru_cache(maxsize=256)(_reshaped_type)


def _infer_reshape(x: Typed, shape: Shape) -> TensorType:
    # The checks take longer than the view. A trace's sizes may be symbols, which cannot be keys.
    return (_remembered_type if type(x) is ndarray else _reshaped_type)(x.shape, x.dtype, shape)


def _reshaped_strides(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """The strides of a reshape that moves no data, or None if there is no such reshape.

    With symbolic sizes, it must move none whatever they are.
    """
    if type(old) is SymbolicShape:
        return assuming_distinct(_strides_at_these_sizes, old, strides, new)
    return _strides_at_these_sizes(old, strides, new)


def _strides_at_these_sizes(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    if strides == row_major_strides(old) or 0 in old:
        return row_major_strides(new)
    # Split the old axes into runs that are evenly spaced in memory. New axes may not straddle two.
    runs: list[tuple[int, int]] = []
    for size, stride in zip(reversed(old), reversed(strides), strict=True):
        if size == 1:
            continue
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0] * size, runs[-1][1])
        else:
            runs.append((size, stride))
    result, run, covered = [], 0, 1
    for size in reversed(new):
        result.append(runs[run][1] * covered if run < len(runs) else 1)
        covered *= size
        if run < len(runs) and size != 1 and covered == runs[run][0]:
            run, covered = run + 1, 1
    return tuple(reversed(result)) if run == len(runs) else None


def _reshape_kernel(x: Array, shape: Shape) -> Array:
    # The keyword takes longer than the view, and row-major memory never needs a copy.
    return x.reshape(shape) if x.flags.c_contiguous else x.reshape(shape, copy=False)


@primitive(
    infer=_infer_reshape,
    kernel=_reshape_kernel,
    grads={"x": lambda grad, x_shape: reshaped(grad, x_shape)},
    fusion=Fusion.VIEW,
    view_strides=_reshaped_strides,  # type: ignore[arg-type]
)
def reshape(x: Tensor, shape: Shape) -> Tensor:
    """A view in another shape, of a tensor whose logical strides allow one. See `reshaped`."""


def reshaped(x: Tensor, shape: Shape) -> Tensor:
    """`x` in another shape: a view where Paddle gives one, and otherwise a copy."""
    if counts_as_row_major(x):
        return reshape(x, shape)
    old, strides = x._data.shape, logical_strides(x)
    if _reshaped_strides(old, strides, shape) is not None:
        return reshape(x, shape)
    copy = contiguous(x)
    if type(old) is SymbolicShape:
        note_possible_view(
            "reshape", x, copy, lambda: _strides_at_these_sizes(old, strides, shape) is not None
        )
    return reshape(copy, shape)


@remembered
def _infer_transpose(x: Typed, perm: tuple[int, ...]) -> TensorType:
    if sorted(perm) != list(range(x.ndim)):
        raise invalid("transpose", f"a permutation of the {x.ndim} axes", list(perm))
    return TensorType(tuple(x.shape[axis] for axis in perm), x.dtype)


def inverse_permutation(perm: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


@primitive(
    infer=_infer_transpose,
    kernel=lambda x, perm: x.transpose(perm),
    grads={"x": lambda grad, perm: transpose(grad, inverse_permutation(perm))},
    fusion=Fusion.VIEW,
    view_strides=lambda shape, strides, perm: tuple(strides[axis] for axis in perm),
)
def transpose(x: Tensor, perm: tuple[int, ...]) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`."""


class Span(NamedTuple):
    """`length` positions along an axis, from `start`, `step` apart. A slice spelled out."""

    start: int
    length: int
    step: int = 1


# One entry per axis: a position, which drops the axis; a Span; or None for all of it.
Selection: TypeAlias = tuple[int | Span | None, ...]


def _infer_select(x: Typed, selection: Selection) -> TensorType:
    if len(selection) != x.ndim:
        raise invalid("select", f"an entry for each of {x.ndim} axes", len(selection))
    shape = []
    for size, entry in zip(x.shape, selection, strict=True):
        if entry is None:
            shape.append(size)
        elif isinstance(entry, Span):
            start, length, step = entry
            last = start + (length - 1) * step
            if not step or length < 0 or (length and not (0 <= start < size and 0 <= last < size)):
                raise out_of_range("select", f"a span within an axis of size {size}", entry)
            shape.append(length)
        elif not 0 <= entry < size:
            raise out_of_range("select", f"a position within an axis of size {size}", entry)
    return TensorType(tuple(shape), x.dtype)


def _select_kernel(x: Array, selection: Selection) -> Array:
    index: list[Any] = []
    for entry in selection:
        if isinstance(entry, Span):
            stop = entry.start + entry.length * entry.step
            index.append(
                slice(entry.start, stop if stop >= 0 else None, entry.step)
                if entry.length
                else slice(0)
            )
        else:
            index.append(slice(None) if entry is None else entry)
    # The ellipsis makes NumPy return a 0-d view rather than a scalar.
    view: Array = x[(*index, ...)]
    return view


def _selected_strides(shape: Shape, strides: Shape, selection: Selection) -> Shape:
    return tuple(
        stride if entry is None else stride * entry.step
        for stride, entry in zip(strides, selection, strict=True)
        if entry is None or isinstance(entry, Span)
    )


@beside_inputs
def embed(grad: Tensor, shape: Shape, path: Path) -> Tensor:
    """Zeros of `shape` with `grad` at the end of `path`: the gradient of any view."""
    if not _may_overlap(path):
        return write_view(zeros(shape, grad._data.dtype), grad, path)
    size = math.prod(shape)
    positions = read_view(reshape(count(size, 0, 1, dtypes.INT64), shape), path)
    return reshape(add_at(zeros((size,), grad._data.dtype), [positions], grad), shape)


def _may_overlap(path: Path) -> bool:
    return any(OPS[step.op].may_overlap for step in path)


def _select_grad(grad: Tensor, x_shape: Shape, selection: Selection) -> Tensor | Patch:
    path, mode = (Step("select", (selection,)),), current_mode()
    is_plain = not mode.recording and mode.interceptor is None
    return Patch(grad, x_shape, path) if is_plain else embed(grad, x_shape, path)


@primitive(
    infer=_infer_select,
    kernel=_select_kernel,
    grads={"x": _select_grad},
    fusion=Fusion.VIEW,
    view_strides=_selected_strides,
)
def select(x: Tensor, selection: Selection) -> Tensor:
    """A view of evenly spaced positions along each axis."""


def narrowed(x: Tensor, axis: int, entry: int | Span) -> Tensor:
    """A view of one position, or one span, along one axis."""
    return select(x, tuple(entry if other == axis else None for other in range(x.ndim)))


def reversed_along(x: Tensor, axis: int) -> Tensor:
    """A view that runs backwards along `axis`."""
    size = x._data.shape[axis]
    return narrowed(x, axis, Span(size - 1, size, -1))


def _infer_diagonal(x: Typed, offset: int) -> TensorType:
    if x.ndim < 2:
        raise invalid("diagonal", "a tensor with at least 2 dimensions", list(x.shape))
    *batch, rows, columns = x.shape
    length = smallest(rows + smallest(offset, 0), columns - largest(offset, 0))
    return TensorType((*batch, largest(length, 0)), x.dtype)


def _diagonal_kernel(x: Array, offset: int) -> Array:
    view = x.diagonal(offset, -2, -1)
    view.flags.writeable = x.flags.writeable
    return view


@primitive(
    infer=_infer_diagonal,
    kernel=_diagonal_kernel,
    grads={"x": lambda grad, x_shape, offset: embed(grad, x_shape, (Step("diagonal", (offset,)),))},
    fusion=Fusion.VIEW,
    view_strides=lambda shape, strides, offset: (*strides[:-2], strides[-2] + strides[-1]),
)
def diagonal(x: Tensor, offset: int) -> Tensor:
    """A view of the diagonal of the last two axes that lies `offset` above the main one."""


class _Stop(NamedTuple):
    """The type of a tensor part of the way along a path."""

    shape: Shape
    dtype: NumpyDType

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _infer_read_view(x: Typed, path: Path) -> TensorType:
    for step in path:
        x = _Stop(*OPS[step.op].infer(x, *step.attributes))
    return TensorType(x.shape, x.dtype)


def _read_view_kernel(x: Array, path: Path) -> Array:
    try:
        view = follow(path, x)
    except ValueError:  # The memory is in an order that cannot express the path.
        view = follow(path, copies.row_major_copy(x))
    return copies.clone(view)


@primitive(
    infer=_infer_read_view,
    kernel=_read_view_kernel,
    grads={"x": lambda grad, x_shape, path: embed(grad, x_shape, path)},
    only_moves=True,
)
def read_view(x: Tensor, path: Path) -> Tensor:
    """A copy of the view of `x` that `path` leads to."""


def _infer_write_view(x: Typed, value: Typed, path: Path) -> TensorType:
    require_broadcasts_to("write_view", "a value", value.shape, _infer_read_view(x, path).shape)
    return TensorType(x.shape, shared_dtype("write_view", dtypes.ANY, x, value))


def _write_view_kernel(x: Array, value: Array, path: Path) -> Array:
    copies.copy_into(follow(path, x), value)
    return x


def _written_value_grad(grad: Tensor, path: Path) -> Tensor:
    if _may_overlap(path):
        raise unsupported("backward", "the gradient of a write through unfold or as_strided")
    return read_view(grad, path)


@primitive(
    infer=_infer_write_view,
    kernel=_write_view_kernel,
    grads={
        "x": lambda grad, x_dtype, path: write_view(grad, zeros((), x_dtype), path),
        "value": _written_value_grad,
    },
    overwrites=1,
    only_moves=True,
)
def write_view(x: Tensor, value: Tensor, path: Path) -> Tensor:
    """`x` with `value` broadcast into the view that `path` leads to."""
