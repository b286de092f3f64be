"""Paddle 3's JSON form of a program, read without trusting it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType
from oarlock.jit.saving import fields
from oarlock.jit.saving.fields import FormatError, expect, malformed

NEWEST_VERSION = 4
# The number of an optional operand that was not given.
ABSENT = 0

_DIALECTS = {"0": "builtin.", "1": "", "2": "cf."}
_ELEMENTS = {
    "0.t_bool": dtypes.BOOL,
    "0.t_ui8": dtypes.UINT8,
    "0.t_i8": dtypes.INT8,
    "0.t_i16": dtypes.INT16,
    "0.t_i32": dtypes.INT32,
    "0.t_i64": dtypes.INT64,
    "0.t_f16": dtypes.FLOAT16,
    "0.t_bf16": dtypes.BFLOAT16,
    "0.t_f32": dtypes.FLOAT32,
    "0.t_f64": dtypes.FLOAT64,
    "0.t_c64": dtypes.COMPLEX64,
    "0.t_c128": dtypes.COMPLEX128,
}
# The GPU's dropout state of a recurrent layer is declared as a weight, but is not stored.
_SCRATCH_SUFFIX = "__non_persistable"
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
# These say where an op came from or where it ran, and nothing of what it computes.
_ANNOTATIONS = frozenset({"struct_name", "place", "op_callstack", "op_role", "chunk_id"})


class Declared(NamedTuple):
    """The type of a tensor. A size of -1 is open."""

    dtype: NumpyDType
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class Variable(NamedTuple):
    """An input, an output or a weight."""

    name: str
    number: int
    type: Declared
    trainable: bool = False


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    operands: tuple[int, ...]
    attributes: dict[str, Any]
    results: tuple[int, ...]
    blocks: tuple[Block, ...]
    # Whether the model set `stop_gradient` on the results, which would otherwise have a gradient.
    stops_gradient: bool


@dataclass(frozen=True, eq=False)
class Block:
    arguments: tuple[int, ...]
    operations: tuple[Operation, ...]
    results: tuple[int, ...]

    def walk(self) -> Iterator[Operation]:
        """The operations at every depth."""
        for operation in self.operations:
            yield operation
            for block in operation.blocks:
                yield from block.walk()


@dataclass(frozen=True, eq=False)
class Program:
    """Values go by number. Each is defined once, before any use."""

    version: int
    inputs: list[Variable]
    outputs: list[Variable]
    # By name, which is their order in the file of weights.
    weights: list[Variable]
    body: Block

    def op_counts(self) -> Counter[str]:
        return Counter(operation.name for operation in self.body.walk())


def read_program(text: bytes) -> Program:
    document = fields.parse(text)
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise FormatError("it is not a program that Paddle exported")
    if (version := fields.integer("a version", header.get("version"), 0)) > NEWEST_VERSION:
        raise FormatError(
            f"it has Paddle's format version {version}, and Oarlock reads up to version "
            f"{NEWEST_VERSION}, which Paddle 3.3 writes"
        )
    reader = _Reader()
    (region,) = fields.items("the regions", _member(_member(document, "program"), "regions"), 1)
    body = reader.block(region, is_outermost=True)
    outputs = [reader.outputs[column] for column in sorted(reader.outputs)]
    for kind, variables in (("inputs", reader.inputs), ("weights", reader.weights)):
        if len({each.name for each in variables}) != len(variables):
            raise malformed(f"{kind} with distinct names", [each.name for each in variables])
    weights = sorted(reader.weights, key=lambda weight: weight.name)
    body = Block((), body.operations, tuple(output.number for output in outputs))
    return Program(version, reader.inputs, outputs, weights, body)


class _Reader:
    def __init__(self) -> None:
        self.inputs: list[Variable] = []
        self.weights: list[Variable] = []
        self.outputs: dict[int, Variable] = {}
        self._defined = {ABSENT}
        # What each number that may be used here stands for.
        self._in_scope = {ABSENT: ABSENT}
        self._differentiable: set[int] = set()

    def block(self, region: Any, *, is_outermost: bool = False) -> Block:
        (data,) = fields.items("a region's blocks", _member(region, "blocks"), 1)
        outer_count = len(self._in_scope)
        arguments = tuple(self._define(_member(each, "#")) for each in _list(data, "args"))
        operations: list[Operation] = []
        for each in _list(data, "ops"):
            if _member(each, "#") == "p":
                self._parameter(each)
            elif (operation := self._operation(each)).name not in ("data", "feed", "fetch"):
                operations.append(operation)
            elif is_outermost:
                self._interface(operation, each["O"])
            else:
                raise malformed("inputs and outputs outside any branch or loop", operation.name)
        while len(self._in_scope) > outer_count:
            self._in_scope.popitem()
        has_yield = bool(operations) and operations[-1].name == "cf.yield"
        results = operations.pop().operands if has_yield else ()
        return Block(arguments, tuple(operations), results)

    def _parameter(self, data: dict[str, Any]) -> None:
        name = expect(str, "a name", fields.items("a parameter", _member(data, "A"), 4)[3])
        number = self._define(_member(result := _member(data, "O"), "%"))
        if name.endswith(_SCRATCH_SUFFIX):
            self._in_scope[number] = ABSENT
            return
        declared = _declared(name, result)
        if -1 in declared.shape:
            raise malformed(f"fixed sizes for the weight {name!r:.100}", declared.shape)
        # A program that was exported for inference alone has no such flags.
        _, is_frozen, trainable = fields.items("a parameter's flags", data.get("OA", [1, 1, 0]), 3)
        if trainable := bool(trainable) and not is_frozen and declared.dtype not in dtypes.EXACT:
            self._differentiable.add(number)
        self.weights.append(Variable(name, number, declared, trainable))

    def _operation(self, data: dict[str, Any]) -> Operation:
        dialect, _, name = expect(str, "an op's name", data["#"]).partition(".")
        attributes = {
            key: _attribute(_member(each, "AT"))
            for each in _list(data, "A")
            if (key := expect(str, "an attribute's name", _member(each, "N"))) not in _ANNOTATIONS
        }
        operands = tuple(self._use(_member(each, "%")) for each in _list(data, "I"))
        blocks = tuple(map(self.block, expect(list, "regions", data.get("regions", []))))
        results = tuple(self._define(_member(each, "%")) for each in _list(data, "O"))
        if not (is_marked := _is_marked_to_stop(data)):
            self._differentiable.update(results)
        return Operation(
            _DIALECTS.get(dialect, dialect + ".") + name,
            operands,
            attributes,
            results,
            blocks,
            is_marked and not self._differentiable.isdisjoint(operands),
        )

    def _interface(self, operation: Operation, results: list[Any]) -> None:
        """Note an input or an output."""
        name = expect(str, "a name", operation.attributes.get("name"))
        is_output = operation.name == "fetch"
        if (len(operation.operands), len(results)) != (
            is_output,
            1,
        ) or ABSENT in operation.operands:
            raise malformed(f"one tensor for {operation.name}", name)
        declared = _declared(name, results[0])
        if not is_output:
            self.inputs.append(Variable(name, operation.results[0], declared))
            return
        if (column := fields.integer("a column", operation.attributes.get("col"))) in self.outputs:
            raise malformed("outputs in distinct columns", column)
        self.outputs[column] = Variable(name, operation.operands[0], declared)
        del self._in_scope[operation.results[0]]

    def _define(self, data: Any) -> int:
        if (number := fields.integer("a value's number", data)) in self._defined:
            raise malformed("values with distinct numbers", number)
        self._defined.add(number)
        self._in_scope[number] = number
        return number

    def _use(self, data: Any) -> int:
        if (number := fields.integer("a value's number", data)) not in self._in_scope:
            raise malformed("a value that is defined before its use", number)
        return self._in_scope[number]


def _member(data: Any, name: str) -> Any:
    if name not in expect(dict, "a part of the program", data):
        raise malformed(f"an object with {name!r}", list(data))
    return data[name]


def _list(data: Any, name: str) -> list[Any]:
    return expect(list, repr(name), _member(data, name))


def _declared(name: str, value: Any) -> Declared:
    """For inputs, outputs and weights. The types that Paddle gives other values can be wrong."""
    if _member(data := _member(value, "TT"), "#") != "0.t_dtensor":
        raise FormatError(f"{name!r:.100} is not a dense tensor")
    element, sizes = fields.items("a tensor's type", _list(data, "D")[:2], 2)
    fields.at_most(fields.MOST_AXES, "axes", len(expect(list, "a shape", sizes)))
    # Paddle's shape rules may do arithmetic on the -1 of an open size.
    shape = tuple(max(fields.integer("a size", size), -1) for size in sizes)
    return Declared(fields.named("a dtype", _member(element, "#"), _ELEMENTS), shape)


def _is_marked_to_stop(operation: dict[str, Any]) -> bool:
    for each in expect(list, "the results' flags", operation.get("OA", [])):
        if _member(each, "N") == "stop_gradient":
            return all(expect(list, "flags", _attribute(_member(each, "AT"))))
    return False


def _attribute(data: Any) -> Any:
    """Plain numbers, strings and lists. Any other kind stays as it is, for its op to refuse."""
    kind = _member(data, "#")
    if kind == "0.a_array":
        return [_attribute(each) for each in _list(data, "D")]
    if "VD" in data:
        return fields.named("a number that is not finite", data["VD"], _NOT_FINITE)
    return data.get("D", data)
