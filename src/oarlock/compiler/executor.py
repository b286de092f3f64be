"""Turns a straight-line graph with static sizes into a Python function over arrays.

The function calls kernels directly: specialising the graph has validated every call. It drops
each array after its last use, which is all the caching allocator needs to reuse the buffer.
Kernels, attributes and constants reach the source as numbered globals, never as text.
"""

from __future__ import annotations

import itertools
import linecache
import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu import copies
from oarlock.backends.devices import Device
from oarlock.compiler.rewriting import result_of, steps_of, viewed_roots
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.linking import link
from oarlock.core.op import Kind, Op
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import Array

Executable: TypeAlias = Callable[..., Any]
_Kernel: TypeAlias = Callable[..., Array]

_serial_numbers = itertools.count()


def build_executable(
    graph: Graph, read_only_outputs: int = 0, device: Device = Device.CPU
) -> Executable:
    """A function from the graph's input arrays, which it never changes, to its output arrays.

    Each output has memory of its own, except that the last `read_only_outputs` may share theirs
    with one another and with constants.
    """
    writer = _Writer(graph, device)
    return _compile(writer, writer.function(read_only_outputs))


def build_steps(graph: Graph, device: Device) -> Executable:
    """A generator of `(position, array)`, which gives each output as soon as it is done with it.

    It takes a list of the inputs and empties it, so that each can be freed after its last use.
    """
    writer = _Writer(graph, device)
    return _compile(writer, writer.generator())


def _compile(writer: _Writer, lines: Iterator[str]) -> Executable:
    source = "\n".join(lines) + "\n"
    filename = f"<oarlock graph {next(_serial_numbers)}>"
    exec(compile(source, filename, "exec"), writer.namespace)
    # Left among its own globals, the function would keep the constants until a collection.
    function: Executable = writer.namespace.pop("run")
    link(function, writer.ops)
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    weakref.finalize(function, linecache.cache.pop, filename, None)
    return function


def _view(copy: _Kernel, kernel: _Kernel, x: Array, *attributes: Any) -> Array:
    try:
        return kernel(x, *attributes)
    except ValueError:  # The memory is in an order that cannot express the view.
        return kernel(copy(x), *attributes)


def _reuse(copy: _Kernel, x: Array) -> Array:
    """Memory that a kernel may overwrite: that of `x`, unless it is a broadcast or out of order."""
    is_plain = x.flags.carray if isinstance(x, np.ndarray | np.generic) else x.flags.c_contiguous
    return x if is_plain else copy(x)


_RUNTIME = {
    "__name__": "oarlock.compiler.generated",
    "clone": copies.clone,
    "copy": copies.row_major_copy,
    "reuse": _reuse,
    "view": _view,
}


class _Writer:
    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.steps = graph, steps_of(graph)
        self.namespace: dict[str, Any] = dict(_RUNTIME)
        # The globals that `link` fills with kernels.
        self.ops: dict[str, Op] = {}
        if device is not Device.CPU:
            self.ops |= {"clone": OPS["clone"], "copy": OPS["contiguous"]}
        self.names = {
            value: self.global_for("constant", devices.moved(array, device))
            for value, array in graph.constants.items()
        }
        self.borrowed = {*graph.inputs, *graph.constants}
        self.roots = viewed_roots(graph)
        # The last step that reads each value, and each block of memory through any view of it.
        self.last_use: dict[Value, int] = {}
        self.last_memory_use: dict[Value, int] = {}
        for time, values in enumerate([*(step.operands for step in self.steps), graph.outputs]):
            for value in values:
                self.last_use[value] = self.last_memory_use[self.root(value)] = time
        # Names that are never dropped.
        self.kept = set(self.borrowed)

    def root(self, value: Value) -> Value:
        return self.roots.get(value, value)

    def global_for(self, stem: str, item: Any) -> str:
        name = f"{stem}_{len(self.namespace)}"
        self.namespace[name] = item
        return name

    def define(self, value: Value | None) -> str:
        return "_" if value is None else self.names.setdefault(value, f"v{len(self.names)}")

    def function(self, read_only_outputs: int) -> Iterator[str]:
        yield f"def run({', '.join(map(self.define, self.graph.inputs))}):"
        for time, step in enumerate(self.steps):
            yield from (f"    {line}" for line in self.statements(step, time))
        yield f"    return [{', '.join(self.returned(read_only_outputs))}]"

    def generator(self) -> Iterator[str]:
        outputs = self.graph.outputs
        self.kept = set(self.graph.constants)
        done_at = {
            self.root(value): time
            for time, step in enumerate(self.steps)
            for value in (*step.operands, *filter(None, step.results))
        }
        due: defaultdict[int, list[int]] = defaultdict(list)
        for position, value in enumerate(outputs):
            due[done_at.get(self.root(value), -1)].append(position)

        yield "def run(inputs):"
        yield f"    [{', '.join(map(self.define, self.graph.inputs))}] = inputs"
        yield "    inputs.clear()"
        for step in self.steps:
            for result in step.results:
                self.define(result)
        returned = list(self.returned(read_only_outputs=0))
        for time in range(-1, len(self.steps)):
            if time >= 0:
                yield from (f"    {line}" for line in self.statements(self.steps[time], time))
            if time < 0 or time in due:
                # One list, so that copies are made before the receiver can change an original.
                pairs = (f"({position}, {returned[position]})" for position in due[time])
                yield f"    yield from [{', '.join(pairs)}]"
                given = {outputs[position] for position in due[time]} - self.kept
                yield from (
                    f"    del {name}" for name in sorted(map(self.names.__getitem__, given))
                )

    def statements(self, step: Instruction, time: int) -> Iterator[str]:
        call = self.call(step, time)
        results = [value for value in step.results if value is not None]
        yield f"{', '.join(map(self.define, step.results))} = {call}"
        for value in results:
            if not value.shape:  # NumPy gives a scalar for a 0-d result.
                yield f"{self.names[value]} = asarray({self.names[value]})"
        dead = [
            self.names[value]
            for value in dict.fromkeys([*step.operands, *results])
            if self.last_use.get(value, time) == time and value not in self.kept
        ]
        if dead:
            yield f"del {', '.join(dead)}"

    def call(self, step: Instruction, time: int) -> str:
        op = step.op
        kinds = op.parameters.values()
        arguments = list(map(self.argument, kinds, step.arguments))
        for position in range(op.overwrites):
            reusable = self.is_expendable(step.arguments[position], step, time)
            arguments[position] = f"{'reuse(copy, ' if reusable else 'copy('}{arguments[position]})"
        is_plain_name = op.name.isascii() and op.name.isidentifier()
        kernel = self.global_for(op.name if is_plain_name else "kernel", None)
        self.ops[kernel] = op
        if result_of(step) in self.roots:
            return f"view(copy, {kernel}, {', '.join(arguments)})"
        return f"{kernel}({', '.join(arguments)})"

    def argument(self, kind: Kind, argument: Any) -> str:
        if argument is None:
            return "None"
        if kind is Kind.ATTRIBUTE:
            return self.global_for("attribute", argument)
        if kind is Kind.LIST:
            return f"[{', '.join(self.names[value] for value in argument)}]"
        return self.names[argument]

    def is_expendable(self, value: Value, step: Instruction, time: int) -> bool:
        """Whether this call made the value's memory, and only this one operand still reads it."""
        root = self.root(value)
        return (
            root not in self.borrowed
            and self.last_memory_use[root] == time
            and sum(self.root(operand) is root for operand in step.operands) == 1
        )

    def returned(self, read_only_outputs: int) -> Iterator[str]:
        outputs, inputs = self.graph.outputs, set(self.graph.inputs)
        first_read_only = len(outputs) - read_only_outputs
        taken = self.borrowed | set(map(self.root, outputs[first_read_only:]))
        for position, value in enumerate(outputs):
            root = self.root(value)
            if position >= first_read_only:
                must_copy = root in inputs
            else:
                # A small part would keep the whole alive.
                must_copy = root in taken or math.prod(value.shape) < math.prod(root.shape)
                taken.add(root)
            yield f"clone({self.names[value]})" if must_copy else self.names[value]
