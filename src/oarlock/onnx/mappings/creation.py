"""Ops that make, copy or convert tensors."""

from __future__ import annotations

from typing import Any

from oarlock.foundation.dims import Dim, Shape, same
from oarlock.foundation.dtypes import BOOL, FLOAT32, FLOAT64, INT64, NumpyDType
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


@maps("without_derivative")
def _unchanged(g: Translator, x: Wire, *_: Any) -> Wire:
    return x


@maps("cast")
def _cast(g: Translator, x: Wire, dtype: NumpyDType) -> Wire:
    return g.cast(x, dtype)


@maps("broadcast")
def _broadcast(g: Translator, x: Wire, shape: Shape) -> Wire:
    return x if same(x.shape, tuple(shape)) else g.node("Expand", x, shape)


@maps("full")
def _full(g: Translator, shape: Shape, value: Any, dtype: NumpyDType) -> Wire:
    element = g.wire(value, dtype)
    return g.node("Expand", element, shape) if shape else element


@maps("listed")
def _listed(g: Translator, values: tuple[Any, ...], shape: Shape, dtype: NumpyDType) -> Wire:
    return g.node("Reshape", g.wire(values, dtype), shape)


@maps("count")
def _count(g: Translator, length: int, start: Any, step: Any, dtype: NumpyDType) -> Wire:
    numbers = g.node("Range", g.wire(0), length, 1)
    if not all(isinstance(each, int | Dim) for each in (start, step)):
        numbers = g.cast(numbers, FLOAT64)
    numbers = numbers if same(step, 1) else numbers * step
    return numbers if same(start, 0) else numbers + start


@maps("empty_rows")
def _empty_rows(g: Translator, count: Wire) -> Wire:
    rows = g.node("Reshape", g.cast(count, INT64), [1])
    return g.node(
        "Expand", g.wire(False, BOOL), g.node("Concat", g.where(rows < 0, 0, rows), [0], axis=0)
    )


@maps("random_normal")
def _random_normal(g: Translator, shape: Shape, dtype: NumpyDType) -> Wire:
    return g.node("RandomNormalLike", g.op("full", shape, 0, FLOAT32))


@maps("random_uniform")
def _random_uniform(
    g: Translator, shape: Shape, dtype: NumpyDType, low: float, high: float, seed: int | None
) -> Wire:
    if seed is not None:
        raise Unexportable("a runtime cannot repeat the draws of a seed")
    like = g.op("full", shape, 0, FLOAT32)
    return g.node("RandomUniformLike", like, low=low * 1.0, high=high * 1.0)
