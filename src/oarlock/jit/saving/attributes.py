"""Op attributes as JSON. What a file may put in one is decided by the op's annotation.

Shape rules and kernels assume those types, so nothing else gets past this module.
"""

from __future__ import annotations

import functools
import math
import typing
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal

import numpy as np

from oarlock.backends.shared.resampling import Grid
from oarlock.core.op import Fusion, Kind, Op
from oarlock.core.registry import OPS
from oarlock.core.views import Step
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.windows import AdaptivePool, Pool, Window
from oarlock.jit.saving import fields
from oarlock.jit.saving.fields import FormatError, expect, malformed, tagged
from oarlock.jit.saving.sizes import SizeReader, SizeWriter, require_small_product
from oarlock.ops.views import Span

# The named tuples that attributes may hold. Their names and fields are part of the format.
RECORDS = (AdaptivePool, Grid, Pool, Span, Step, Window)

_NOT_FINITE = {"inf": math.inf, "-inf": -math.inf, "nan": math.nan}


@functools.cache
def attribute_types(op: Op) -> dict[str, Any]:
    """The type of each parameter that holds no tensor."""
    annotations = op.declaration.__annotations__
    names = [name for name, kind in op.parameters.items() if kind is Kind.ATTRIBUTE]
    holder = SimpleNamespace(__annotations__={name: annotations[name] for name in names})
    return typing.get_type_hints(holder, op.declaration.__globals__, {"NumpyDType": np.dtype})


@functools.cache
def field_types(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)


def write_attribute(value: Any, sizes: SizeWriter) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Symbolic):
        return sizes.reference(value)
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, complex):
        return {"complex": write_attribute((value.real, value.imag), sizes)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if isinstance(value, tuple | list):
        items = [write_attribute(item, sizes) for item in value]
        return {type(value).__name__: items} if type(value) in RECORDS else items
    if value is None or isinstance(value, int | float | str):
        return value
    raise malformed("attributes made of numbers, strings and tuples", value)


def read_attribute(wanted: Any, data: Any, sizes: SizeReader) -> Any:
    origin, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if origin in (UnionType, typing.Union):
        return _read_any_of(arguments, data, sizes)
    if origin is tuple:
        count = len(expect(list, "a tuple", data))
        types = arguments[:1] * count if arguments[-1] is ... else arguments
        return _read_items(types, data, sizes)
    if origin is Literal and data in arguments:
        return data
    if wanted in RECORDS:
        items = tagged(wanted.__name__, data)
        if wanted is Step:
            return _read_step(items, sizes)
        return wanted(*_read_items(tuple(field_types(wanted).values()), items, sizes))
    if wanted is np.dtype:
        return fields.dtype_named(tagged("dtype", data))
    if wanted in (int, float, complex):
        return _read_number(wanted, data, sizes)
    if wanted in (bool, str, NoneType) and type(data) is wanted:
        return data
    # Programs pass 0 and 1 for flags, and ops take them as they come.
    if wanted is bool and type(data) is int:
        return bool(data)
    raise malformed(f"an attribute of type {getattr(wanted, '__name__', wanted)}", data)


def _read_any_of(choices: tuple[Any, ...], data: Any, sizes: SizeReader) -> Any:
    failures = []
    for choice in choices:
        try:
            return read_attribute(choice, data, sizes)
        except FormatError as error:
            failures.append(str(error))
    raise FormatError("; or ".join(failures))


def _read_items(types: tuple[Any, ...], data: Any, sizes: SizeReader) -> tuple[Any, ...]:
    pairs = zip(types, fields.items("a tuple", data, len(types)), strict=True)
    items = tuple(read_attribute(wanted, item, sizes) for wanted, item in pairs)
    require_small_product(items)
    return items


def _read_step(data: Any, sizes: SizeReader) -> Step:
    name, attributes = fields.items("a Step", data, 2)
    op = fields.named("an op", name, OPS)
    if op.fusion is not Fusion.VIEW:
        raise malformed("a view op in a Step", name)
    return Step(name, _read_items(tuple(attribute_types(op).values()), attributes, sizes))


def _read_number(wanted: type, data: Any, sizes: SizeReader) -> Any:
    """As in annotations, a narrower kind of number will do for a wider one."""
    tag = next(iter(data), None) if isinstance(data, dict) else None
    if wanted is int:
        return sizes.size(int(data) if isinstance(data, bool) else data)
    if tag == "size":
        return sizes.symbolic(data)
    if tag == "float":
        return fields.named("a float", tagged(tag, data), _NOT_FINITE)
    if tag == "complex" and wanted is complex:
        parts = _read_items((float, float), tagged(tag, data), sizes)
        if all(type(part) is float for part in parts):
            return complex(*parts)
    if not isinstance(data, int | float):
        raise malformed("a number", data)
    return data
