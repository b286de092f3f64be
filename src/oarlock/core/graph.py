"""The graph IR: pure op calls on SSA values, with a printer and a verifier."""

from __future__ import annotations

import enum
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.core.op import Op
from oarlock.foundation.assumptions import assuming_valid
from oarlock.foundation.dims import Guard, Symbolic
from oarlock.foundation.dtypes import BOOL, Array, NumpyDType
from oarlock.foundation.errors import invalid


class SymbolicShape(tuple[Any, ...]):
    """Tuples compare their items before their lengths, which would add needless guards."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and len(self) == len(other) and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


@dataclass(eq=False, slots=True)
class Value:
    """What a Tensor holds in place of an array while tracing."""

    number: int
    shape: tuple[Any, ...]
    dtype: NumpyDType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"%{self.number}"

    def declaration(self) -> str:
        return f"{self}: {self.dtype}{list(self.shape)}"


@dataclass(eq=False, slots=True)
class Instruction:
    """One op call. Gradients follow the op's rules; a graph has no other grad mode."""

    op: Op
    # The op's arguments, with values for tensors. Attributes may hold symbolic sizes.
    arguments: list[Any]
    results: tuple[Value | None, ...]

    @property
    def operands(self) -> list[Value]:
        return self.op.tensors_among(self.arguments)

    @property
    def has_effects(self) -> bool:
        return bool(self.op.effects)

    def __str__(self) -> str:
        return _assignment(self.results, self.op.name, self.arguments)


class RegionKind(enum.Enum):
    # Operands: a 0-d bool, then the inputs of both graphs. Runs the first if true, else the second.
    COND = "cond"
    # Operands: the loop's state, then more inputs. The one graph maps all of these to the next
    # state, for as long as the state's first value, a 0-d bool, is true. Results: the last state.
    WHILE = "while"
    # Operands: the data of each result, the sources of their gradient, then more inputs. The one
    # graph maps (result gradients, results, those inputs) to a gradient for each source.
    CUSTOM_GRADIENT = "custom_gradient"


@dataclass(eq=False, slots=True)
class Region:
    """An instruction that holds graphs. They see outer sizes, but outer values only as inputs."""

    kind: RegionKind
    operands: list[Value]
    graphs: tuple[Graph, ...]
    results: tuple[Value, ...]

    @property
    def has_effects(self) -> bool:
        return any(step.has_effects for graph in self.graphs for step in graph.instructions)

    def __str__(self) -> str:
        bodies = (textwrap.indent(str(graph), "  ") for graph in self.graphs)
        return "\n".join([_assignment(self.results, self.kind.value, self.operands), *bodies])


def _assignment(results: Sequence[Value | None], name: str, arguments: Sequence[Any]) -> str:
    declared = ", ".join(value.declaration() if value else "_" for value in results)
    return f"{declared} = {name}({', '.join(map(str, arguments))})"


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    # On the host, whichever device runs the graph.
    constants: dict[Value, Array] = field(default_factory=dict)
    instructions: list[Instruction | Region] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # What the trace assumed about the symbolic sizes. Only the outermost graph has any.
    guards: list[Guard] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"guard {guard}" for guard in self.guards]
        lines += [f"{value.declaration()} = constant" for value in self.constants]
        lines += map(str, self.instructions)
        lines.append(f"return {', '.join(map(str, self.outputs))}")
        header = f"graph({', '.join(value.declaration() for value in self.inputs)}):"
        return header + "\n" + textwrap.indent("\n".join(lines), "  ")

    def verify(self) -> None:
        """Raise unless each value is defined once, before use, with the type its op infers."""
        defined = {*self.inputs, *self.constants}

        def require_defined(values: Sequence[Value]) -> None:
            for value in values:
                if value not in defined:
                    raise invalid("graph", "values to be defined before use", value)

        for instruction in self.instructions:
            require_defined(instruction.operands)
            if isinstance(instruction, Region):
                _verify_region(instruction)
            else:
                _verify_types(instruction)
            for value in filter(None, instruction.results):
                if value in defined:
                    raise invalid("graph", "each value to be defined once", instruction)
                defined.add(value)
        require_defined(self.outputs)


def _verify_types(instruction: Instruction) -> None:
    op = instruction.op
    types = op.as_tuple(assuming_valid(op.infer, *instruction.arguments))
    if len(types) != len(instruction.results):
        raise invalid("graph", f"{op.name} to give {len(types)} result(s)", instruction)
    for value, inferred in zip(instruction.results, types, strict=True):
        if value is None and inferred is None:
            continue
        if value is None or inferred is None or not _has_type(value, *inferred):
            raise invalid("graph", f"{op.name} to give {inferred}", instruction)


def _verify_region(region: Region) -> None:
    """Sizes may differ between branches and iterations, so they are checked as it runs."""
    kind, operands, results, graphs = region.kind, region.operands, region.results, region.graphs
    if len(graphs) != (2 if kind is RegionKind.COND else 1):
        raise invalid("graph", f"the right number of graphs in a {kind.value}", len(graphs))
    count, first = len(results), graphs[0]
    pairs: list[tuple[Sequence[Value], Sequence[Value]]]
    if kind is RegionKind.COND:
        pairs = [(g.inputs, operands[1:]) for g in graphs] + [(g.outputs, results) for g in graphs]
    elif kind is RegionKind.WHILE:
        pairs = [(first.inputs, operands), (first.outputs, results), (operands[:count], results)]
    else:
        rest = count + len(first.outputs)
        pairs = [(operands[:rest], [*results, *first.outputs])]
        pairs.append((first.inputs, [*results, *results, *operands[rest:]]))
    if kind is not RegionKind.CUSTOM_GRADIENT:
        condition = operands[:1] if kind is RegionKind.COND else results[:1]
        pairs.append((condition, [Value(0, (), BOOL)]))
    for some, others in pairs:
        if [(x.dtype, x.ndim) for x in some] != [(x.dtype, x.ndim) for x in others]:
            got = " and ".join(str([x.declaration() for x in side]) for side in (some, others))
            raise invalid("graph", f"matching types in a {kind.value}", got)
    for graph in graphs:
        graph.verify()


def _has_type(value: Value, shape: tuple[Any, ...], dtype: NumpyDType) -> bool:
    return (value.dtype, value.ndim) == (dtype, len(shape)) and all(
        size is None or size == actual for size, actual in zip(shape, value.shape, strict=True)
    )


def map_sizes(function: Callable[[Symbolic], Any], attribute: Any) -> Any:
    """An attribute, or a tuple of them, with `function` applied to each symbolic size."""
    if isinstance(attribute, Symbolic):
        return function(attribute)
    if isinstance(attribute, tuple):
        items = [map_sizes(function, item) for item in attribute]
        return getattr(attribute, "_make", tuple)(items)
    return attribute
