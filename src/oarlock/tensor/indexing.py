"""`x[index]` and `x[index] = value`.

Integers, slices, None and the ellipsis select a view. Index tensors then pick from that view.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends import devices
from oarlock.core import mutation
from oarlock.core.known_values import is_tracing, known_contents
from oarlock.core.mode import current_mode
from oarlock.core.possible_views import note_possible_view
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import beside
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Shape, Symbolic, if_negative, largest, smallest
from oarlock.foundation.errors import invalid, out_of_range
from oarlock.ops import gather, memory, views
from oarlock.ops.shape_rules import broadcast_shapes, require_broadcasts_to
from oarlock.ops.size_checks import check_early, differ
from oarlock.ops.views import Span
from oarlock.tensor.arguments import (
    as_dtype,
    extent,
    integer,
    scalar,
)
from oarlock.tensor.assembly import assembled
from oarlock.tensor.binding import method

__all__: list[str] = []


class Picks(NamedTuple):
    """Index tensors, and the axis that each one indexes."""

    indices: Sequence[Tensor]
    axes: Sequence[int]

    @property
    def position(self) -> int:
        """Where the indices' shape goes in a result: in their place if they are neighbours."""
        axes = self.axes
        if len(axes) > 1:
            # In a trace a 0-d tensor stands for an integer, which has dropped its axis by now.
            pairs = list(zip(axes, self.indices, strict=True))
            dropped = [axis for axis, index in pairs if not index.ndim]
            axes = [a - sum(d < a for d in dropped) for a, index in pairs if index.ndim] or [0]
        return axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0

    def leading(self, x: Tensor) -> Tensor:
        """`x` with the indexed axes first, as `take_at` and `put_at` want them."""
        if self.axes[-1] == len(self.axes) - 1:
            return x
        others = [axis for axis in range(x.ndim) if axis not in self.axes]
        return views.transpose(x, (*self.axes, *others))

    def take(self, x: Tensor) -> Tensor:
        """A copy of the picked elements."""
        taken = gather.take_at(self.leading(x), self.indices)
        if not self.position:
            return taken
        picked = taken.ndim - (x.ndim - len(self.axes))
        moved = views.transpose(taken, _swap(picked, self.position, taken.ndim))
        if current_mode().interceptor is not None:
            return memory.contiguous(moved)
        # Nothing else holds this memory, so it needs no copy to stop being a view.
        return wrap(moved._data, moved._edge)

    def aligned(self, op: str, x: Tensor, value: Tensor) -> Tensor:
        """A value shaped like the result of `take`, arranged to be written into `leading(x)`."""
        picked = broadcast_shapes(op, *(index._data.shape for index in self.indices))
        rest = [size for axis, size in enumerate(x.shape) if axis not in self.axes]
        shape = (*rest[: self.position], *picked, *rest[self.position :])
        value = _fitted(op, value, shape)
        if not self.position or not value.ndim:
            return value
        value = views.reshaped(value, (1,) * (len(shape) - value.ndim) + value._data.shape)
        return views.transpose(value, _swap(self.position, len(picked), len(shape)))


def _swap(first: int, second: int, ndim: int) -> tuple[int, ...]:
    """The permutation that swaps the `first` leading axes with the `second` that follow."""
    return (*range(first, first + second), *range(first), *range(first + second, ndim))


def _fitted(op: str, value: Tensor, shape: Shape) -> Tensor:
    """`value` without the extra leading axes of size 1 that an assignment may have."""
    extra = value.ndim - len(shape)
    if extra > 0 and all(size == 1 for size in value.shape[:extra]):
        value = views.reshaped(value, value._data.shape[extra:])
    check_early(require_broadcasts_to, op, "a value", value._data.shape, shape)
    return value


@method
def __getitem__(self: Tensor, index: Any) -> Tensor:
    view, picks = _resolve(self, index)
    if not picks.axes:
        return view
    taken = picks.take(view)
    if not any(index.ndim for index in picks.indices):
        note_possible_view("indexing by a 0-d tensor", view, taken, lambda: True)
    return taken


@method
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    write_at("__setitem__", self, index, value)


def write_at(op: str, x: Tensor, index: Any, value: Any, *, accumulate: bool = False) -> Tensor:
    """Write `value` into `x[index]`, or add it there once for each repeat. Returns `x`."""
    dtype = x._data.dtype
    if isinstance(value, Tensor):
        value = as_dtype(value, dtype)
    elif isinstance(value, int | float | complex | Symbolic):
        value = scalar(op, "the value", value, dtype)
    else:
        value = beside(op, assembled(op, value, dtype), x)
    view, picks = _resolve(x, index)
    if picks.axes:
        arguments = (picks.leading(view), picks.indices, picks.aligned(op, view, value))
        mutation.update_in_place(op, OPS["add_at" if accumulate else "put_at"], arguments)
    else:
        value = _fitted(op, value, view._data.shape)
        mutation.write(op, view, view + value if accumulate else value)
    return x


def _resolve(x: Tensor, index: Any) -> tuple[Tensor, Picks]:
    """The view that the plain entries of `index` select, and what the others pick from it."""
    shape = x._data.shape
    selection: list[int | Span | None] = []
    view_shape: list[int] = []
    indices: list[Tensor] = []
    axes: list[int] = []
    for entry in _entries(index, len(shape)):
        axis = len(selection)
        if entry is None:
            view_shape.append(1)
        elif isinstance(entry, slice):
            span = span_of(entry, shape[axis])
            selection.append(span)
            view_shape.append(shape[axis] if span is None else span.length)
        elif isinstance(entry, Tensor):
            covered = shape[axis : axis + _axes_used(entry)]
            found = _positions(entry, covered) if entry._data.dtype == dtypes.BOOL else [entry]
            indices += [beside("index", each, x) for each in found]
            axes += range(len(view_shape), len(view_shape) + len(found))
            selection += [None] * len(covered)
            view_shape += covered or (1,)
        elif isinstance(entry, Dim) or isinstance(shape[axis], Dim):
            selection.append(_from_front(entry, shape[axis]))
        elif -shape[axis] <= entry < shape[axis]:
            selection.append(entry + shape[axis] if entry < 0 else entry)
        else:
            raise out_of_range("index", f"a position on axis {axis} of {list(shape)}", entry)
    # Picking copies, so it needs no view of the whole.
    is_whole = bool(axes) and all(entry is None for entry in selection)
    view = x if is_whole else views.select(x, tuple(selection))
    if view.ndim != len(view_shape):
        view = views.reshaped(view, tuple(view_shape))
    return view, Picks(indices, axes)


def _entries(index: Any, ndim: int) -> list[Any]:
    """The index as integers, slices, None and Tensors that between them cover every axis."""
    entries = [_entry(item) for item in (index if isinstance(index, tuple) else (index,))]
    unused = ndim - sum(map(_axes_used, entries))
    if unused < 0:
        raise out_of_range("index", f"entries for at most {ndim} axes", ndim - unused)
    ellipses = [position for position, entry in enumerate(entries) if entry is ...]
    if len(ellipses) > 1:
        raise invalid("index", "at most one ellipsis", len(ellipses))
    gap = ellipses[0] if ellipses else len(entries)
    entries[gap : gap + 1] = [slice(None)] * unused
    return entries


def _entry(item: Any) -> Any:
    if type(item) in (int, slice) or item is None or item is ... or isinstance(item, Dim):
        return item
    if isinstance(item, list | tuple | range | np.ndarray | np.generic | int):
        is_untyped = isinstance(item, list | tuple | range) and not len(item)
        item = assembled("index", item, dtypes.INT64 if is_untyped else None)
    if not isinstance(item, Tensor) or item._data.dtype not in dtypes.EXACT:
        got = f"{item._data.dtype} values" if isinstance(item, Tensor) else type(item).__name__
        raise invalid("index", "integers, slices, None, an ellipsis or masks", got)
    if item.ndim or item._data.dtype == dtypes.BOOL:
        return item
    contents = known_contents(item) if is_tracing() else devices.on_host(item._data)
    return item if contents is None else contents.item()


def _axes_used(entry: Any) -> int:
    if isinstance(entry, Tensor) and entry._data.dtype == dtypes.BOOL:
        return entry.ndim
    return 0 if entry is None or entry is ... else 1


def _positions(mask: Tensor, covered: Shape) -> list[Tensor]:
    """Where `mask` holds, along each of its axes. A 0-d mask indexes a new axis of size 1."""
    if differ("index", mask._data.shape, covered):
        raise out_of_range("index", f"a mask of shape {list(covered)}", list(mask.shape))
    rows = gather.nonzero(mask if covered else views.reshaped(mask, (1,)))
    return [views.narrowed(rows, 1, axis) for axis in range(len(covered) or 1)]


def span_of(bounds: slice, size: int) -> Span | None:
    """What a slice selects from an axis whose size may be symbolic; None for a bare colon."""
    start, stop = bounds.start, bounds.stop
    if start is None and stop is None and bounds.step is None:
        return None
    step = 1 if bounds.step is None else integer("slice", "the step", bounds.step)
    if step == 0:
        raise invalid("slice", "a step that is not zero", step)
    start = None if start is None else integer("slice", "a bound", extent(start))
    stop = None if stop is None else integer("slice", "a bound", extent(stop))
    if isinstance(size, Dim) or isinstance(start, Dim) or isinstance(stop, Dim):
        return _symbolic_span(start, stop, step, size)
    positions = range(size)[start:stop:step]
    return Span(positions.start, len(positions), positions.step)


def _symbolic_span(start: int | None, stop: int | None, step: int, size: int) -> Span:
    start = None if start is None else _from_front(start, size)
    stop = None if stop is None else _from_front(stop, size)
    if step > 0:
        first = 0 if start is None else largest(start, 0)
        covered = _overlap(start, stop, 0, size)
    else:
        first = size - 1 if start is None else smallest(start, size - 1)
        covered = _overlap(stop, start, -1, size - 1)
    return Span(first, (covered + abs(step) - 1) // abs(step), step)


def _from_front(position: int, size: int) -> int:
    counted: int = if_negative(position, position + size, position)
    return counted


def _overlap(low: int | None, high: int | None, least: int, most: int) -> int:
    """How much two ranges share. Written as one minimum, it stays short for symbolic sizes."""
    extent = most - least
    if low is not None:
        extent = smallest(extent, most - low)
    if high is not None:
        extent = smallest(extent, high - least)
        if low is not None:
            extent = smallest(extent, high - low)
    shared: int = largest(extent, 0)
    return shared
