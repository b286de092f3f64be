"""Fitting a call to an operator's schema, so that mappings need not know each opset's form.

Over the versions, attributes have become inputs, and operators have gained options and dtypes.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx

from oarlock.foundation import dtypes
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.dtypes import NumpyDType
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.wires import Wire

OLDEST, NEWEST = 9, 23

# Inputs that had another name as attributes.
_OLD_NAMES = {"constant_value": "value", "K": "k"}
_TYPE_NAMES = {"float32": "float", "float64": "double"}
# What a plain number becomes, if no other input decides.
_DEFAULTS = (dtypes.INT64, dtypes.FLOAT32, dtypes.BOOL)


class Form(NamedTuple):
    """A call as one opset spells it."""

    opset: int
    # Each input as it was given, with the dtype that it must have. None is one that is left out.
    inputs: list[tuple[Any, NumpyDType] | None]
    attributes: dict[str, Any]
    output_dtypes: list[NumpyDType]


class _Signature(NamedTuple):
    # Names and type variables. The last input may repeat.
    inputs: dict[str, str]
    outputs: list[str]
    attributes: frozenset[str]
    allowed: dict[str, list[str]]


def fit(kind: str, opset: int, inputs: Sequence[Any], options: Mapping[str, Any]) -> Form:
    """The call in the first opset, from `opset` on, that has it."""
    for version in range(opset, NEWEST + 1):
        signature = _signature(kind, version)
        if signature and (form := _fitted(signature, version, inputs, options)):
            return form
    given = sorted({str(each.dtype) for each in inputs if isinstance(each, Wire)})
    if any(map(is_variable, options.values())):
        raise Unexportable(f"ONNX's {kind} takes only fixed sizes")
    raise Unexportable(f"ONNX's {kind} does not take {' and '.join(given)}")


def is_variable(value: Any) -> bool:
    """Whether a value, or any of a list of them, is known only when the model runs."""
    if isinstance(value, list | tuple):
        return any(map(is_variable, value))
    return isinstance(value, Wire | Symbolic)


@functools.cache
def _signature(kind: str, opset: int) -> _Signature | None:
    try:
        schema = onnx.defs.get_schema(kind, opset)
    except onnx.defs.SchemaError:
        return None
    return _Signature(
        {each.name: each.type_str for each in schema.inputs},
        [each.type_str for each in schema.outputs],
        frozenset(schema.attributes),
        {each.type_param_str: list(each.allowed_type_strs) for each in schema.type_constraints},
    )


def _fitted(
    signature: _Signature, opset: int, given: Sequence[Any], options: Mapping[str, Any]
) -> Form | None:
    names, variables = list(signature.inputs), list(signature.inputs.values())
    inputs, attributes = dict(enumerate(given)), {}
    for name, value in options.items():
        if name in names:
            inputs[names.index(name)] = value
        elif (old := _OLD_NAMES.get(name, name)) in signature.attributes and not is_variable(value):
            attributes[old] = value
        else:
            return None
    variables += variables[-1:] * (len(given) - len(variables))

    def allows(variable: str, dtype: NumpyDType) -> bool:
        name = f"tensor({_TYPE_NAMES.get(dtype.name, dtype.name)})"
        return name in signature.allowed.get(variable, [variable])

    bound = {variables[at]: x.dtype for at, x in inputs.items() if isinstance(x, Wire)}
    if not all(allows(variable, dtype) for variable, dtype in bound.items()):
        return None

    def dtype_of(variable: str) -> NumpyDType:
        if variable in bound:
            return bound[variable]
        return next(dtype for dtype in _DEFAULTS if allows(variable, dtype))

    typed = [
        None if inputs.get(at) is None else (inputs[at], dtype_of(variables[at]))
        for at in range(max(inputs) + 1)
    ]
    return Form(opset, typed, attributes, list(map(dtype_of, signature.outputs)))
