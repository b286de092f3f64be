"""Pooling. ONNX counts windows in another way under `ceil_mode`, so that becomes padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes

from oarlock.foundation.dims import Shape, largest, same
from oarlock.foundation.dtypes import INT64
from oarlock.foundation.windows import AdaptivePool, Pool
from oarlock.onnx.mappings.layouts import channels_back, channels_first
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


@maps("max_pool2d")
def _max_pool2d(
    g: Translator, x: Wire, pool: Pool | AdaptivePool, channels_last: bool
) -> list[Wire]:
    axis = 3 if channels_last else 1
    x = channels_first(g, x, axis)
    pool = _simplest(pool, x.shape[2:])
    if isinstance(pool, AdaptivePool):
        results = [_adaptive(g, x, pool, "Max")]
    elif _is_plain(pool, after := _padding_after(pool, x.shape[2:])):
        options = {**_geometry(pool), "pads": [*pool.pad_before, *after]}
        places = g.nodes("MaxPool", [x], 2, **options)[1]
        # The node with one output is faster, and is all that is left unless positions are used.
        results = [g.node("MaxPool", x, **options), g.node("Mod", places, math.prod(x.shape[2:]))]
    else:
        lowest = float(ml_dtypes.finfo(x.dtype).min)  # type: ignore[no-untyped-call]
        padded = _padded(g, x, pool.pad_before, after, lowest)
        results = [g.node("MaxPool", padded, **_geometry(pool))]
    return [channels_back(g, each, axis) for each in results]


@maps("avg_pool2d")
def _avg_pool2d(
    g: Translator, x: Wire, pool: Pool | AdaptivePool, exclusive: bool, channels_last: bool
) -> Wire:
    axis = 3 if channels_last else 1
    x = channels_first(g, x, axis)
    pool = _simplest(pool, x.shape[2:])
    if isinstance(pool, AdaptivePool):
        return channels_back(g, _adaptive(g, x, pool, "Average"), axis)
    before, after = pool.pad_before, _padding_after(pool, x.shape[2:])
    if _is_plain(pool, after) and (exclusive or same(after, pool.pad_after)):
        options = {**_geometry(pool), "pads": [*before, *after]}
        y = g.node("AveragePool", x, count_include_pad=int(not exclusive), **options)
        return channels_back(g, y, axis)
    # Average over all of each window, then divide by the share of it that counts.
    counted = g.op("full", (1, 1, *x.shape[2:]), 1, x.dtype)
    if exclusive:
        counted = _padded(g, counted, before, after)
    else:
        beyond = [own - declared for own, declared in zip(after, pool.pad_after, strict=True)]
        counted = _padded(g, _padded(g, counted, before, pool.pad_after, 1.0), (0, 0), beyond)
    share = g.node("AveragePool", counted, **_geometry(pool))
    means = g.node("AveragePool", _padded(g, x, before, after), **_geometry(pool))
    return channels_back(g, means / g.where(share > 0, share, 1), axis)


def _simplest(pool: Pool | AdaptivePool, image: Shape) -> Pool | AdaptivePool:
    """A window over all of the image as a global pool, and even parts as sliding windows."""
    if isinstance(pool, Pool):
        is_global = same((pool.size, pool.pad_before, pool.pad_after), (image, (0, 0), (0, 0)))
        return AdaptivePool((1, 1)) if is_global and is_variable(image) else pool
    if same(pool.output, (1, 1)) or is_variable([image, pool.output]):
        return pool
    (height, spare_rows), (width, spare_columns) = map(divmod, image, pool.output)
    return pool if spare_rows or spare_columns else Pool((height, width), (height, width))


def _padding_after(pool: Pool, image: Shape) -> tuple[int, ...]:
    """What gives as many windows as ours, if their count is rounded down."""

    def along(axis: int) -> int:
        declared, stride = pool.pad_after[axis], pool.stride[axis]
        if is_variable(image[axis]):
            return declared + (stride - 1 if pool.ceil_mode else 0)
        reach = (pool.positions(axis, image[axis]) - 1) * stride + pool.size[axis]
        needed: int = largest(reach - pool.pad_before[axis] - image[axis], declared)
        return needed

    return along(0), along(1)


def _is_plain(pool: Pool, after: Shape) -> bool:
    """Whether the padding can be an attribute: fixed, and with no window wholly inside it."""
    if is_variable([pool, after]):
        return False
    return all(
        max(sides) < size for size, *sides in zip(pool.size, pool.pad_before, after, strict=True)
    )


def _geometry(pool: Pool) -> dict[str, Any]:
    return {"kernel_shape": pool.size, "strides": pool.stride}


def _padded(
    g: Translator, x: Wire, before: Shape, after: Sequence[int], value: float = 0.0
) -> Wire:
    return g.node("Pad", x, pads=[0, 0, *before, 0, 0, *after], constant_value=value)


def _adaptive(g: Translator, x: Wire, pool: AdaptivePool, kind: str) -> Wire:
    if same(pool.output, (1, 1)):
        return g.node(f"Global{kind}Pool", x)
    for axis, length, parts in zip((2, 3), x.shape[2:], pool.output, strict=True):
        if same(length, parts):
            continue
        # Gather every window at the greatest width. A narrower one repeats its last element.
        part = g.unsqueeze(g.op("count", parts, 0, 1, INT64), 1)
        start, stop = part * length / parts, (part * length + (length + parts - 1)) / parts
        places = start + g.op("count", (length + 2 * parts - 2) // parts, 0, 1, INT64)
        inside = places < stop
        windows = g.node("Gather", x, g.where(inside, places, stop - 1), axis=axis)
        if kind == "Max":
            x = g.node("ReduceMax", windows, axes=[axis + 1], keepdims=0)
            continue
        widths = g.cast(stop - start, x.dtype)
        if axis == 2:
            inside, widths = g.unsqueeze(inside, 2), g.unsqueeze(widths, 2)
        x = g.node("ReduceSum", g.where(inside, windows, 0) / widths, axes=[axis + 1], keepdims=0)
    return x
