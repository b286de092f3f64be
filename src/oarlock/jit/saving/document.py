"""A program's weights and methods as one JSON value."""

from __future__ import annotations

import typing
from collections.abc import Mapping
from typing import Any

from oarlock.foundation.dtypes import Array
from oarlock.jit.saving import fields
from oarlock.jit.saving.arrays import ArrayWriter, read_arrays
from oarlock.jit.saving.contents import Contents, Method, Role, Trace, Weight
from oarlock.jit.saving.fields import FormatError, expect, malformed, members
from oarlock.jit.saving.graphs import read_graph, write_graph


def encode(contents: Contents) -> tuple[dict[str, Any], bytes]:
    """The JSON value and the safetensors. Raises for a program that `decode` would refuse."""
    writer = ArrayWriter()
    writer.arrays |= {weight.keys[0]: weight.array for weight in contents.weights}
    weights = [
        {"keys": list(each.keys), "name": each.name, "role": each.role, "trainable": each.trainable}
        for each in contents.weights
    ]
    methods = {name: _write_method(method, writer) for name, method in contents.methods.items()}
    _read_contents(weights, methods, writer.arrays)
    return {"arrays": writer.table(), "weights": weights, "methods": methods}, writer.to_bytes()


def decode(document: Any, blob: bytes) -> Contents:
    """What `encode` was given, verified."""
    arrays, weights, methods = members("a program", document, "arrays", "weights", "methods")
    return _read_contents(weights, methods, read_arrays(arrays, blob))


def _write_method(method: Method, arrays: ArrayWriter) -> dict[str, Any]:
    def write(trace: Trace) -> dict[str, Any]:
        graph = write_graph(trace.graph, arrays)
        return {"weights": list(trace.weights), "updated": list(trace.updated), "graph": graph}

    evaluating = write(method.evaluating)
    training = method.training if isinstance(method.training, str) else write(method.training)
    # By their text, in which 0.0 and -0.0 differ.
    differing = None if repr(training) == repr(evaluating) else training
    return {"inputs": list(method.input_names), "eval": evaluating, "train": differing}


def _read_contents(weights: Any, methods: Any, arrays: Mapping[str, Array]) -> Contents:
    contents = Contents(
        [_read_weight(each, arrays) for each in expect(list, "weights", weights)], {}
    )
    keys = [key for weight in contents.weights for key in weight.keys]
    if len(set(keys)) != len(keys):
        raise malformed("weights with distinct keys", keys)
    by_key = {weight.keys[0]: weight for weight in contents.weights}
    constants = {key: array for key, array in arrays.items() if key not in by_key}
    for name, method in expect(dict, "the methods", methods).items():
        # Version 1 has no names for the inputs.
        method = {"inputs": []} | expect(dict, "a method", method)
        inputs, evaluating, training = members("a method", method, "inputs", "eval", "train")
        trace = _read_trace(evaluating, by_key, constants)
        if training is not None and not isinstance(training, str):
            training = _read_trace(training, by_key, constants)
        names = tuple(expect(str, "a name", each) for each in expect(list, "inputs", inputs))
        if names and not len(set(names)) == len(names) == trace.argument_count:
            raise malformed("a distinct name for each input", names)
        contents.methods[name] = Method(trace, trace if training is None else training, names)
    return contents


def _read_weight(data: Any, arrays: Mapping[str, Array]) -> Weight:
    keys, name, role, trainable = members("a weight", data, "keys", "name", "role", "trainable")
    for key in expect(list, "a weight's keys", keys) or [None]:
        fields.at_most(
            fields.MOST_KEY_PARTS, "parts in a key", expect(str, "a key", key).count(".") + 1
        )
    if role not in typing.get_args(Role):
        raise malformed("the role of a weight", role)
    array = fields.named("an array", keys[0], arrays)
    expect(bool, "trainable", trainable)
    return Weight(tuple(keys), expect(str, "a name", name), role, trainable, array)


def _read_trace(data: Any, weights: Mapping[str, Weight], constants: Mapping[str, Array]) -> Trace:
    keys, positions, body = members("a trace", data, "weights", "updated", "graph")
    graph = read_graph(body, constants)
    trace = Trace(
        graph, tuple(expect(list, "keys", keys)), tuple(expect(list, "inputs", positions))
    )
    if trace.argument_count < 0 or trace.result_count < 0:
        raise FormatError("a graph has too few inputs for its weights, or outputs for its updates")
    for key, value in zip(keys, graph.inputs[trace.argument_count :], strict=True):
        array = fields.named("a weight", key, weights).array
        if value.dtype != array.dtype or not _is_static(value.shape) or value.shape != array.shape:
            got = f"{array.dtype}{list(array.shape)}"
            raise FormatError(
                f"a graph takes {value.declaration()} for {key!r:.100}, which is {got}"
            )
    for position, new in zip(positions, graph.outputs[trace.result_count :], strict=True):
        old = fields.numbered("an input", position, graph.inputs)
        if (old.dtype, old.ndim) != (new.dtype, new.ndim):
            raise FormatError(f"a graph updates {old.declaration()} with {new.declaration()}")
    return trace


def _is_static(shape: tuple[Any, ...]) -> bool:
    return all(isinstance(size, int) for size in shape)
