"""Reading and writing at positions."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.foundation.assumptions import assuming_valid
from oarlock.foundation.dims import Shape, largest, smallest
from oarlock.foundation.dtypes import BOOL, INT32, INT64
from oarlock.foundation.windows import Window
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire
from oarlock.ops.shape_rules import broadcast_shapes


def _coordinates(g: Translator, indices: Sequence[Wire]) -> tuple[Wire, Shape]:
    """Broadcast index tensors, stacked along a new last axis, and the shape that they share."""
    shape = assuming_valid(broadcast_shapes, "take_at", *(index.shape for index in indices))
    spread = (g.cast(g.op("broadcast", index, shape), INT64) for index in indices)
    return g.node("Concat", *(g.unsqueeze(x, len(shape)) for x in spread), axis=len(shape)), shape


@maps("take_at")
def _take_at(g: Translator, x: Wire, indices: Sequence[Wire]) -> Wire:
    if len(indices) > 1:
        return g.node("GatherND", x, _coordinates(g, indices)[0])
    array = indices[0].array
    may_count_back = array is None or (array < 0).any()
    return g.node("Gather", x, g.cast(indices[0], INT64), since=11 if may_count_back else 0)


@maps("put_at")
def _put_at(
    g: Translator, x: Wire, indices: Sequence[Wire], value: Wire, reduction: str | None = None
) -> Wire:
    coordinates, shape = _coordinates(g, indices)
    updates = g.op("broadcast", value, (*shape, *x.shape[len(indices) :]))
    since = 18 if reduction in ("max", "min") else 0
    return g.node("ScatterND", x, coordinates, updates, reduction=reduction, since=since)


@maps("add_at")
def _add_at(g: Translator, x: Wire, indices: Sequence[Wire], value: Wire) -> Wire:
    return _put_at(g, x, indices, value, "add")


@maps("multiply_at")
def _multiply_at(g: Translator, x: Wire, indices: Sequence[Wire], value: Wire) -> Wire:
    return _put_at(g, x, indices, value, "mul")


@maps("extreme_at")
def _extreme_at(
    g: Translator, x: Wire, indices: Sequence[Wire], value: Wire, largest: bool
) -> Wire:
    return _put_at(g, x, indices, value, "max" if largest else "min")


@maps("nonzero")
def _nonzero(g: Translator, x: Wire) -> Wire:
    if not x.ndim:
        found = _nonzero(g, g.op("reshape", x, (1,)))
        return g.node("Slice", found, starts=[0], ends=[0], axes=[1])
    return g.node("Transpose", g.node("NonZero", g.cast(x, BOOL)), perm=[1, 0])


@maps("embedding")
def _embedding(g: Translator, table: Wire, ids: Wire, padding: int | None) -> Wire:
    index = ids if ids.dtype == INT32 else g.cast(ids, INT64)
    rows = g.node("Gather", table, index)
    if padding is None or (table.array is not None and not table.array[padding].any()):
        return rows
    return g.where(g.unsqueeze(g.node("Equal", index, padding), ids.ndim), 0, rows)


@maps("take_labelled")
def _take_labelled(
    g: Translator, x: Wire, label: Wire, axis: int, ignore_index: int | None, caller: str
) -> Wire:
    index = g.cast(g.op("reshape", label, (*x.shape[:axis], 1, *x.shape[axis + 1 :])), INT64)
    if ignore_index is None:
        taken = g.node("GatherElements", x, index, axis=axis)
    else:
        ignored = g.node("Equal", index, ignore_index)
        taken = g.node("GatherElements", x, g.where(ignored, 0, index), axis=axis)
        taken = g.where(ignored, 0, taken)
    return taken if label.ndim == x.ndim else g.node("Squeeze", taken, axes=[axis])


@maps("put_labelled")
def _put_labelled(
    g: Translator,
    value: Wire,
    label: Wire,
    shape: Shape,
    axis: int,
    ignore_index: int | None,
    caller: str,
) -> Wire:
    kept = (*shape[:axis], 1, *shape[axis + 1 :])
    index = g.cast(g.op("reshape", label, kept), INT64)
    classes = g.unsqueeze(g.op("count", shape[axis], 0, 1, INT64), *range(1, len(shape) - axis))
    chosen = g.node("Equal", index, classes)
    if ignore_index is not None:
        chosen &= ~g.node("Equal", index, ignore_index)
    return g.where(chosen, g.op("reshape", value, kept), 0)


@maps("blend_rows")
def _blend_rows(g: Translator, table: Wire, index: Wire, weight: Wire) -> Wire:
    index = g.cast(index, INT64)
    counts = (index > -1) & (index < table.shape[0])
    terms = g.node("Gather", table, g.where(counts, index, 0)) * g.unsqueeze(weight, 2)
    return g.node("ReduceSum", g.where(g.unsqueeze(counts, 2), terms, 0), axes=[0], keepdims=0)


def _runs(g: Translator, count: int, spacing: int, length: int, step: int) -> Wire:
    """[count, length] positions. Rows start `spacing` apart, and advance by `step`."""
    starts = g.op("reshape", g.op("count", count, 0, spacing, INT64), (count, 1))
    return g.op("add", starts, g.op("count", length, 0, step, INT64))


@maps("diagonal")
def _diagonal(g: Translator, x: Wire, offset: int) -> Wire:
    *batch, rows, columns = x.shape
    row, column = largest(-offset, 0), largest(offset, 0)
    length = largest(smallest(rows - row, columns - column), 0)
    places = g.op("count", length, row * columns + column, columns + 1, INT64)
    return g.node("Gather", g.op("reshape", x, (*batch, rows * columns)), places, axis=len(batch))


@maps("windows")
def _windows(g: Translator, x: Wire, size: int, step: int) -> Wire:
    places = _runs(g, (x.shape[-1] - size) // step + 1, step, size, 1)
    return g.node("Gather", x, places, axis=x.ndim - 1)


@maps("take_patches")
def _take_patches(g: Translator, x: Wire, size: Shape, window: Window) -> Wire:
    positions = window.positions(x.shape[2:], size)
    patches = g.node("Pad", x, pads=[0, 0, *window.pad_before, 0, 0, *window.pad_after])
    for axis in (1, 0):
        places = _runs(g, size[axis], window.dilation[axis], positions[axis], window.stride[axis])
        patches = g.node("Gather", patches, places, axis=2 + axis)
    return g.node("Transpose", patches, perm=[0, 1, 2, 4, 3, 5])
