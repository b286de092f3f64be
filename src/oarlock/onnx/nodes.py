"""An ONNX graph in memory, while it is being built."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.foundation.dtypes import Array, NumpyDType


class Unexportable(Exception):
    """ONNX cannot express an op with these arguments. The text says why, or is empty."""


@dataclass(eq=False, slots=True)
class Port:
    """One ONNX value: a graph's input, a node's output, or a constant."""

    dtype: NumpyDType
    array: Array | None = None
    # What to call it in the file, if that matters to anyone.
    name: str | None = None


@dataclass(eq=False, slots=True)
class Node:
    """An ONNX operator or, with no `kind`, a gap that is an error only if the outputs need it."""

    kind: str | None
    inputs: list[Port | None]
    outputs: list[Port]
    attributes: dict[str, Any]
    # The first opset, from the one that was asked for, that has this form of the operator.
    opset: int
    # Which of our ops it comes from, for messages.
    source: str

    @property
    def blocks(self) -> list[Block]:
        return [each for each in self.attributes.values() if isinstance(each, Block)]


class Declared(NamedTuple):
    """An input or an output. A size is a number, a name, or None if it is unknown."""

    port: Port
    shape: tuple[int | str | None, ...]


@dataclass(eq=False)
class Block:
    """The model's graph, a branch, or a loop's body. It sees the values around it."""

    inputs: list[Declared] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Declared] = field(default_factory=list)

    def prune(self) -> set[Port | None]:
        """Drop the nodes that no output needs, and return the values that are read."""
        live: set[Port | None] = {output.port for output in self.outputs}
        kept = []
        for node in reversed(self.nodes):
            if not live.isdisjoint(node.outputs):
                kept.append(node)
                live.update(node.inputs, *(block.prune() for block in node.blocks))
        self.nodes = kept[::-1]
        return live

    def walk(self) -> Iterator[Node]:
        """Every node, at any depth."""
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()


class Model(NamedTuple):
    block: Block
    opset: int
    # The ops that made `opset` later than the one that was asked for.
    too_new: list[str]
