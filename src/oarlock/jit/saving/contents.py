"""What a saved program holds, in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from oarlock.core.graph import Graph
from oarlock.foundation.dtypes import Array

Role: TypeAlias = Literal["parameter", "buffer", "transient_buffer"]


@dataclass(frozen=True, eq=False)
class Weight:
    # Its keys in a state dict. A tied weight has several; graphs use the first.
    keys: tuple[str, ...]
    # The tensor's own name, such as `linear_0.w_0`.
    name: str
    role: Role
    trainable: bool
    array: Array


@dataclass(frozen=True, eq=False)
class Trace:
    """A method in one mode.

    The graph takes the caller's tensors and then `weights`. It gives the results, and then a new
    value for each input in `updated`.
    """

    graph: Graph
    weights: tuple[str, ...]
    updated: tuple[int, ...]

    @property
    def argument_count(self) -> int:
        return len(self.graph.inputs) - len(self.weights)

    @property
    def result_count(self) -> int:
        return len(self.graph.outputs) - len(self.updated)


@dataclass(frozen=True, eq=False)
class Method:
    evaluating: Trace
    # The same object if the mode makes no difference. A string says why there is no such trace.
    training: Trace | str
    # Of the caller's tensors. Empty if they have no distinct names, as in version 1 of the format.
    input_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Contents:
    weights: list[Weight]
    methods: dict[str, Method]
