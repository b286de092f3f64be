"""Views, joins and padding."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.views import Path
from oarlock.foundation.dims import Shape, if_negative, same
from oarlock.foundation.dtypes import FLOAT32, INT64
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire
from oarlock.ops.views import Selection, Span

_BEFORE_ALL, _AFTER_ALL = -(2**63), 2**63 - 1


@maps("reshape")
def _reshape(g: Translator, x: Wire, shape: Shape) -> Wire:
    """With a constant shape where there is one. In ONNX, 0 keeps a size and -1 takes the rest."""
    if x.origin[:1] == ("reshape",):
        x = x.origin[1]
    if same(x.shape, tuple(shape)):
        return x
    if any(same(size, 0) for size in shape):
        return g.op("full", shape, 0, x.dtype)
    if sum(map(is_variable, shape)) <= 1:
        return g.node("Reshape", x, [-1 if is_variable(size) else size for size in shape])
    kept = [
        0 if is_variable(size) and axis < x.ndim and same(size, x.shape[axis]) else size
        for axis, size in enumerate(shape)
    ]
    if not is_variable(kept):
        return g.node("Reshape", x, kept)
    # A size that data decides is often zero, which must not be taken for "keep".
    allows_zero = g.opset >= 14 or any(map(g.data_decides, shape))
    return g.node("Reshape", x, shape, allowzero=1 if allows_zero else None)


@maps("transpose")
def _transpose(g: Translator, x: Wire, perm: Shape) -> Wire:
    if x.origin[:1] == ("transpose",):
        _, x, first = x.origin
        perm = tuple(first[axis] for axis in perm)
    return x if list(perm) == sorted(perm) else g.node("Transpose", x, perm=perm)


@maps("select")
def _select(g: Translator, x: Wire, selection: Selection) -> Wire:
    spans = [
        (*_bounds(entry, size), axis, entry.step)
        for axis, (entry, size) in enumerate(zip(selection, x.shape, strict=False))
        if isinstance(entry, Span) and not same(entry, (0, size, 1))
    ]
    if spans:
        starts, ends, axes, steps = zip(*spans, strict=True)
        strides = None if all(same(step, 1) for step in steps) else steps
        x = g.node("Slice", x, starts=starts, ends=ends, axes=axes, steps=strides)
    for axis, entry in reversed(list(enumerate(selection))):
        if entry is not None and not isinstance(entry, Span):
            x = g.node("Gather", x, entry, axis=axis)
    return x


def _bounds(span: Span, size: int) -> tuple[int, int]:
    start, length, step = span
    stop = start + length * step
    if not is_variable(step) and step > 0:
        return start, _AFTER_ALL if same(stop, size) else stop
    # ONNX would count a negative bound from the end.
    stop = if_negative(stop, _BEFORE_ALL, stop)
    return if_negative(length - 1, 0, start), if_negative(length - 1, 0, stop)


@maps("concat")
def _concat(g: Translator, parts: Sequence[Wire], axis: int) -> Wire:
    parts = [part for part in parts if not same(part.shape[axis], 0)] or parts[:1]
    return g.node("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


@maps("read_view")
def _read_view(g: Translator, x: Wire, path: Path) -> Wire:
    for step in path:
        x = g.op(step.op, x, *step.attributes)
    return x


@maps("write_view")
def _write_view(g: Translator, x: Wire, value: Wire, path: Path) -> Wire:
    if not path:
        return g.op("broadcast", value, x.shape)
    if (padded := _as_padding(g, x, value, path)) is not None:
        return padded
    size = math.prod(x.shape)
    places = _read_view(g, g.op("reshape", g.op("count", size, 0, 1, INT64), x.shape), path)
    return g.op("reshape", g.op("put_at", g.op("reshape", x, (size,)), [places], value), x.shape)


def _as_padding(g: Translator, x: Wire, value: Wire, path: Path) -> Wire | None:
    """A write of one block into a tensor that holds one number, which is how we pad."""
    fill = (x.origin[1] if x.origin[:1] == ("broadcast",) else x).array
    if fill is None or not fill.size or (fill != fill.flat[0]).any():
        return None
    if [step.op for step in path] != ["select"] or x.dtype != FLOAT32:
        return None
    entries = zip(path[0].attributes[0], x.shape, strict=True)
    spans = [Span(0, size) if entry is None else entry for entry, size in entries]
    if not all(isinstance(span, Span) and same(span.step, 1) for span in spans):
        return None
    after = [size - span.start - span.length for span, size in zip(spans, x.shape, strict=True)]
    block = g.op("broadcast", value, tuple(span.length for span in spans))
    pads = [*(span.start for span in spans), *after]
    return g.node("Pad", block, pads=pads, constant_value=float(fill.flat[0]))


@maps("add_borders")
def _add_borders(g: Translator, x: Wire, before: Shape, after: Shape, style: str) -> Wire:
    if style != "circular":
        mode = "edge" if style == "replicate" else style
        return g.node("Pad", x, pads=[*before, *after], mode=mode)
    for axis, (size, first, last) in enumerate(zip(x.shape, before, after, strict=True)):
        if not same((first, last), (0, 0)):
            places = g.op("count", first + size + last, -first, 1, INT64)
            x = g.node("Gather", x, g.node("Mod", places, size), axis=axis)
    return x
