"""The last plain run before a recording, which finds the kernels that need the host."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import cupy
import numpy as np

from oarlock.backends.cuda import bundles
from oarlock.backends.cuda.loops.layouts import Layout
from oarlock.backends.cuda.runtime import memory, replay
from oarlock.foundation.dtypes import Array

# Each output's position and array, as soon as it is ready.
Outputs: TypeAlias = Iterator[tuple[int, Array]]


class Step(NamedTuple):
    """One call of a kernel in compiled code."""

    op: str
    kernel: Callable[..., Any]
    is_view: bool
    may_be_recorded: bool


class Code(Protocol):
    def __call__(self, inputs: list[Array], call: Callable[..., Any] | None = None) -> Outputs:
        """Run on `inputs`, emptying the list. `call(step, *arguments)` stands for each kernel."""


def layout_of(x: Any) -> Layout:
    return Layout(x.dtype, x.shape, x.strides)


def place_of(x: Any) -> tuple[Any, ...]:
    """All that a launch knows of an input, whose shape and dtype compiled code has fixed."""
    return (x.data.ptr, x.strides) if x.size else ()


class Rehearsal:
    """Each kernel meets the very layouts that it will in the recording, so its plans are ready."""

    def __init__(
        self, inputs: Sequence[Array], moving: Collection[int], on_host: Collection[str]
    ) -> None:
        # The inputs that a replay reads where they lie, and those that it copies.
        self.places = {at: place_of(x) for at, x in enumerate(inputs) if at not in moving}
        self.staged: dict[int, Layout] = {}
        # By the number of each step that runs between graphs: its results, and if they are a tuple.
        self.host_results: dict[int, tuple[list[Layout | None], bool]] = {}
        self.output_bytes: dict[int, int] = {}
        self.recorded_steps = 0
        self.is_complete = False
        self._moving, self._on_host, self._numbers = moving, on_host, itertools.count()

    def run(self, code: Code, inputs: list[Array]) -> Outputs:
        for position in self._moving:
            inputs[position] = bundles.packed(inputs[position])
            self.staged[position] = layout_of(inputs[position])
        for position, array in code(inputs, self._call):
            self.output_bytes[position] = array.nbytes
            yield position, array
        self.is_complete = True

    def misplaced(self, inputs: Sequence[Array]) -> list[int]:
        return [at for at, place in self.places.items() if place_of(inputs[at]) != place]

    def _call(self, step: Step, *arguments: Any) -> Any:
        number, visits = next(self._numbers), replay.thread.host_visits
        results = step.kernel(*arguments)
        is_tuple = isinstance(results, tuple | list)
        arrays = list(results) if is_tuple else [results]
        if (
            step.may_be_recorded
            and step.op not in self._on_host
            and visits == replay.thread.host_visits
            and all(x is None or type(x) is cupy.ndarray for x in arrays)
        ):
            self.recorded_steps += not step.is_view
            return results
        arrays = [None if x is None else bundles.packed(on_gpu(x)) for x in arrays]
        self.host_results[number] = [None if x is None else layout_of(x) for x in arrays], is_tuple
        return arrays if is_tuple else arrays[0]


def on_gpu(x: Any) -> Array:
    array: Array = x if type(x) is cupy.ndarray else memory.upload(np.asarray(x))
    return array
