"""Normalisations as standard nodes. The cases that those lack go through the ops' bodies."""

from __future__ import annotations

import math

from oarlock.foundation.dims import same
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, NumpyDType
from oarlock.onnx.mappings.layouts import channels_back, channels_first
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


def _vector(g: Translator, given: Wire | None, size: int, default: int, dtype: NumpyDType) -> Wire:
    if given is not None and given.dtype != dtype:
        raise Unexportable
    return g.op("full", (size,), default, dtype) if given is None else given


@maps("batch_norm")
def _batch_norm(
    g: Translator,
    x: Wire,
    weight: Wire | None,
    bias: Wire | None,
    mean: Wire | None,
    variance: Wire | None,
    axis: int,
    epsilon: float,
) -> tuple[Wire, Wire, Wire]:
    if mean is None or variance is None or x.ndim < 2:
        raise Unexportable
    given = ((weight, 1), (bias, 0), (mean, 0), (variance, 1))
    vectors = [_vector(g, each, x.shape[axis], default, x.dtype) for each, default in given]
    y = g.node("BatchNormalization", channels_first(g, x, axis), *vectors, epsilon=epsilon * 1.0)
    return channels_back(g, y, axis, x.ndim), mean, variance


@maps("layer_norm")
def _layer_norm(
    g: Translator, x: Wire, weight: Wire | None, bias: Wire | None, axis: int, epsilon: float
) -> Wire:
    if x.dtype == FLOAT64 or (x.dtype != FLOAT32 and g.opset < 17):
        raise Unexportable
    shape = x.shape[axis:]
    scale, shift = (
        g.op("reshape", _vector(g, each, math.prod(shape), default, x.dtype), shape)
        for each, default in ((weight, 1), (bias, 0))
    )
    if g.opset >= 17:
        return g.node("LayerNormalization", x, scale, shift, axis=axis, epsilon=epsilon * 1.0)
    # The very nodes that runtimes look for, and fuse. They count axes from the end.
    axes = list(range(axis - x.ndim, 0) if g.opset >= 11 else range(axis, x.ndim))
    centred = x - g.node("ReduceMean", x, axes=axes)
    variance = g.node("ReduceMean", g.node("Pow", centred, g.wire(2, x.dtype)), axes=axes)
    return centred / g.node("Sqrt", variance + epsilon) * scale + shift


@maps("group_norm")
def _group_norm(
    g: Translator,
    x: Wire,
    weight: Wire | None,
    bias: Wire | None,
    groups: int,
    axis: int,
    epsilon: float,
) -> Wire:
    if axis != 1 or x.ndim < 3 or x.dtype != FLOAT32:
        raise Unexportable
    batch, channels, *image = x.shape
    if same(groups, channels):
        vectors = _vector(g, weight, groups, 1, x.dtype), _vector(g, bias, groups, 0, x.dtype)
        return g.node("InstanceNormalization", x, *vectors, epsilon=epsilon * 1.0)
    grouped = g.op("reshape", x, (batch, groups, channels // groups * math.prod(image)))
    y = g.op("reshape", g.op("group_norm", grouped, None, None, groups, 1, epsilon), x.shape)
    along_channels = (channels, *(1 for _ in image))
    y = y if weight is None else y * g.op("reshape", weight, along_channels)
    return y if bias is None else y + g.op("reshape", bias, along_channels)
