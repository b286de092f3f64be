"""A recurrent layer's loop over time, for row-major float32 sequences [steps, batch, features].

The weights are packed once for the whole sequence. A task is a block of the batch by a block of
the units. Sequences do not depend on one another, so if the batch alone gives every thread work,
one launch runs all the steps. Otherwise the units are split too, and each step is a launch.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.matmul import matmul
from oarlock.backends.cpu.native import cells
from oarlock.backends.cpu.native.panels import Matrix, Panels, multiply
from oarlock.backends.cpu.native.tile import Edge
from oarlock.backends.cpu.runtime.allocator import empty, scratch
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task, round_up
from oarlock.backends.cpu.runtime.target import Target, current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.backends.shared.cells import GATE_COUNTS, CellKind
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array

# With fewer rows a task would wait for its weights, and with more its sums would leave the cache.
_FEWEST_ROWS, _MOST_ROWS = 8, 72
# Multiply-adds that repay a launch from Python.
_LEAST_STEP_WORK = 2**19


class Layer(NamedTuple):
    kind: CellKind
    weight: Array
    lengths: Array
    reverse: bool


class _Plan(NamedTuple):
    steps: Any
    batch: Any
    size: Any
    # The time of the first step, and what each step adds to that.
    start: Any
    direction: Any
    block_rows: Any
    block_units: Any
    down: Any
    across: Any


@functools.lru_cache(maxsize=256)
def _blocks(target: Target, threads: int, batch: int, size: int, gates: int) -> tuple[int, ...]:
    sharing = max(1, min(threads, batch // _FEWEST_ROWS))
    rows = ceil_div(batch, round_up(ceil_div(batch, _MOST_ROWS), sharing))
    work = max(rows, _FEWEST_ROWS) * gates * size * size
    across = max(1, min(threads // sharing, work // _LEAST_STEP_WORK))
    units = round_up(ceil_div(size, across), target.tile_columns)
    return rows, units, ceil_div(batch, rows), ceil_div(size, units)


def _plan(layer: Layer, steps: int) -> _Plan:
    batch, size, gates = len(layer.lengths), layer.weight.shape[1], GATE_COUNTS[layer.kind]
    start, direction = (steps - 1, -1) if layer.reverse else (0, 1)
    blocks = _blocks(current_target(), thread_count(), batch, size, gates)
    return _Plan(steps, batch, size, start, direction, *blocks)


def _run(
    kernel: Kernel, layer: Layer, plan: _Plan, turns: int, *arguments: Any, **constants: Any
) -> None:
    tasks, at_once = plan.down * plan.across, turns if plan.across == 1 else 1
    for turn in range(0, turns, at_once):
        kernel(
            tasks,
            plan,
            turn,
            turn + at_once,
            layer.lengths,
            *arguments,
            kind=layer.kind,
            **constants,
        )


def _packed(weights: Array, *, transposed: bool) -> Array:
    """The panels of each of several matrices. `transposed` ones are square."""
    (matrices, depth, width), tile_columns = weights.shape, current_target().tile_columns
    panels = empty((matrices, round_up(width, tile_columns), depth))
    per_task = round_up(items_per_task(width, depth), tile_columns)
    tasks = matrices * ceil_div(width, per_task)
    _pack_weights(tasks, depth, width, per_task, weights, panels, transposed=transposed)
    return panels


@Kernel
def _pack_weights(
    b: Builder,
    task: Task,
    depth: Value,
    width: Value,
    per_task: Value,
    weights: Pointer,
    out: Pointer,
    *,
    transposed: bool,
) -> None:
    matrix, part = divmod(task.number, ceil_div(width, per_task))
    first, source = part * per_task, weights + matrix * depth * width
    panels = Panels(out, depth).from_column(matrix * _in_whole_panels(width) + first)
    columns = b.minimum(per_task, width - first)
    if transposed:
        panels.pack_transposed(Matrix(source, depth).from_row(first), columns)
    else:
        panels.pack(Matrix(source + first, width), columns)


def _in_whole_panels(columns: Value) -> Value:
    tile_columns = columns.builder.target.tile_columns
    rounded: Value = ceil_div(columns, tile_columns) * tile_columns
    return rounded


def recur(
    layer: Layer, inputs: Array, hidden: Array, cell: Array | None, bias: Array | None
) -> tuple[Array | None, ...]:
    plan, gate_count = _plan(layer, len(inputs)), GATE_COUNTS[layer.kind]
    outputs = empty((plan.steps, *hidden.shape))
    gates, memory = (empty(inputs.shape), empty(outputs.shape)) if gate_count > 1 else (None, None)
    # Each step reads one of these and writes the other.
    hiddens = np.array([hidden, hidden])
    cell = None if cell is None else cell.copy()
    _run(
        _recur, layer, plan, plan.steps,
        _packed(layer.weight.reshape(gate_count, plan.size, plan.size), transposed=True),
        np.zeros(len(layer.weight), FLOAT32) if bias is None else bias,
        inputs, hiddens, cell, outputs, gates, memory,
        scratch(thread_count() * gate_count * plan.block_rows * plan.block_units),
    )  # fmt: skip
    return outputs, hiddens[plan.steps % 2].copy(), cell, gates, memory


def recur_grad(
    layer: Layer,
    outputs: Array,
    gates: Array | None,
    memory: Array | None,
    hidden: Array,
    cell: Array | None,
    on_outputs: Array | None,
    on_hidden: Array | None,
    on_cell: Array | None,
) -> tuple[Array | None, ...]:
    plan, width = _plan(layer, len(outputs)), len(layer.weight)
    on_hidden = np.zeros(hidden.shape, FLOAT32) if on_hidden is None else on_hidden.copy()
    if cell is not None:
        on_cell = np.zeros(cell.shape, FLOAT32) if on_cell is None else on_cell.copy()
    on_inputs = empty((plan.steps, plan.batch, width))
    # Only in a GRU do the two terms of a gate get different gradients.
    on_recurrent = empty(on_inputs.shape) if layer.kind == "gru" else on_inputs
    hiddens, bias_sums = empty(outputs.shape), np.zeros((plan.down, width), FLOAT64)
    _run(
        _recur_grad, layer, plan, plan.steps + 1, _packed(layer.weight[None], transposed=False),
        outputs, gates, memory, hidden, cell, on_outputs, on_hidden, on_cell,
        on_inputs, on_recurrent, hiddens, bias_sums, edge=Edge.of(plan.size, current_target()),
    )  # fmt: skip
    on_weight = matmul(on_recurrent.reshape(-1, width), hiddens.reshape(-1, plan.size), True, False)
    return on_inputs, on_hidden, on_cell, on_weight, bias_sums.sum(0).astype(FLOAT32)


class _Units:
    """A vector of the units of one sequence, to read or write in any array."""

    def __init__(self, plan: _Plan, kind: CellKind, first: Value, count: Value | None) -> None:
        self._size, self._first, self._count = plan.size, first, count
        self._gates, self._b = GATE_COUNTS[kind], first.builder

    def load(self, array: Pointer | None, row: Any) -> Any:
        if array is None:
            return None
        return (array + row * self._size + self._first).load(self._b.target.lanes, self._count)

    def store(self, array: Pointer | None, row: Any, vector: Any) -> None:
        if array is not None:
            value = self._b.lift(vector, self._b.zeros(self._b.target.lanes).type)
            (array + row * self._size + self._first).store(value, self._count)

    def load_gates(self, array: Pointer, row: Any) -> list[Value]:
        return [self.load(array, row * self._gates + gate) for gate in range(self._gates)]

    def store_gates(self, array: Pointer | None, row: Any, vectors: Any = None) -> None:
        """By default, zeros."""
        for gate, vector in enumerate([0] * self._gates if vectors is None else vectors):
            self.store(array, row * self._gates + gate, vector)


class _Block:
    def __init__(self, b: Builder, task: Task, plan: _Plan, kind: CellKind) -> None:
        self._b, self._plan, self._kind = b, plan, kind
        self.down, across = divmod(task.number, plan.across)
        self.top, self.left = self.down * plan.block_rows, across * plan.block_units
        self.rows = b.minimum(plan.block_rows, plan.batch - self.top)
        self.width = b.minimum(plan.block_units, plan.size - self.left)

    def vectors(self, condition: Value) -> Iterator[tuple[Value, _Units]]:
        """Emit a Python loop's body for each offset among the block's units, if `condition`."""
        with self._b.when(condition):
            for offset, count in self._b.pieces(self.width, self._b.target.lanes):
                yield offset, _Units(self._plan, self._kind, self.left + offset, count)


@Kernel
def _recur(
    b: Builder,
    task: Task,
    plan: _Plan,
    first_turn: Value,
    turn_stop: Value,
    lengths: Pointer,
    panels: Pointer,
    bias: Pointer,
    inputs: Pointer,
    hiddens: Pointer,
    cell: Pointer | None,
    outputs: Pointer,
    gates: Pointer | None,
    memory: Pointer | None,
    workspace: Pointer,
    *,
    kind: CellKind,
) -> None:
    block, gate_count = _Block(b, task, plan, kind), GATE_COUNTS[kind]
    weights = Panels(panels, plan.size).from_column(block.left)

    def products(gate: Any) -> Matrix:
        first_row = (task.worker * gate_count + gate) * plan.block_rows
        return Matrix(workspace, plan.block_units).from_row(first_row)

    with b.loop(first_turn, turn_stop) as turn:
        time = plan.start + turn * plan.direction
        earlier, later = (hiddens + ((turn + n) & 1) * plan.batch * plan.size for n in (0, 1))
        with b.loop(0, gate_count) as gate:
            multiply(
                products(gate), Matrix(earlier, plan.size).from_row(block.top),
                weights.from_column(gate * _in_whole_panels(plan.size)),
                block.rows, plan.size, block.width, few_rows=True,
            )  # fmt: skip
        with b.loop(0, block.rows) as i:
            row = block.top + i
            now, is_live = time * plan.batch + row, time < lengths[row]
            for offset, units in block.vectors(is_live):
                recurrent = [
                    (products(number).row(i) + offset).load(b.target.lanes) + shift
                    for number, shift in enumerate(units.load_gates(bias, 0))
                ]
                states = units.load(earlier, row), units.load(cell, row)
                step = cells.advance(kind, units.load_gates(inputs, now), recurrent, *states)
                units.store(later, row, step.hidden)
                units.store(cell, row, step.memory)
                units.store(outputs, now, step.hidden)
                units.store(memory, now, step.memory)
                units.store_gates(gates, now, step.gates)
            for _, units in block.vectors(~is_live):
                units.store(later, row, units.load(earlier, row))
                units.store(outputs, now, 0)
                units.store(memory, now, 0)
                units.store_gates(gates, now)


@Kernel
def _recur_grad(
    b: Builder,
    task: Task,
    plan: _Plan,
    first_turn: Value,
    turn_stop: Value,
    lengths: Pointer,
    panels: Pointer,
    outputs: Pointer,
    gates: Pointer | None,
    memory: Pointer | None,
    first_hidden: Pointer,
    first_cell: Pointer | None,
    on_outputs: Pointer | None,
    on_hidden: Pointer,
    on_cell: Pointer | None,
    on_inputs: Pointer,
    on_recurrent: Pointer,
    hiddens: Pointer,
    bias_sums: Pointer,
    *,
    kind: CellKind,
    edge: Edge,
) -> None:
    """A turn ends one step with its product and starts the next, so there is one more than steps.

    `hiddens` gets the state that each step started from.
    """
    block, width = _Block(b, task, plan, kind), GATE_COUNTS[kind] * plan.size

    def retreat(time: Value, row: Value) -> None:
        now, before = time * plan.batch + row, time - plan.direction
        is_live = time < lengths[row]
        follows = (before >= 0) & (before < b.minimum(lengths[row], plan.steps))

        def earlier(sequence: Any, first: Any) -> Pointer | None:
            if first is None:
                return None
            left = sequence + before * plan.batch * plan.size
            return Pointer(b.select(follows, left.address, first.address), "float")

        states = earlier(outputs, first_hidden), earlier(memory, first_cell)
        for _, units in block.vectors(is_live):
            activated = () if gates is None else tuple(units.load_gates(gates, now))
            step = cells.Step(units.load(outputs, now), activated, units.load(memory, now))
            hidden, cell = (units.load(state, row) for state in states)
            arriving = units.load(on_hidden, row)
            if on_outputs is not None:
                arriving += units.load(on_outputs, now)
            found = cells.retreat(kind, step, hidden, cell, arriving, units.load(on_cell, row))
            units.store(hiddens, now, hidden)
            units.store(on_hidden, row, found.hidden)
            units.store(on_cell, row, found.cell)
            units.store_gates(on_inputs, now, found.given)
            if found.recurrent is not found.given:
                units.store_gates(on_recurrent, now, found.recurrent)
            terms = zip(units.load_gates(bias_sums, block.down), found.recurrent, strict=True)
            sums = [total + term.to("fpext", "double") for total, term in terms]
            units.store_gates(bias_sums, block.down, sums)
        for _, units in block.vectors(~is_live):
            units.store(hiddens, now, 0)
            units.store_gates(on_inputs, now)
            units.store_gates(on_recurrent, now)

    with b.loop(first_turn, turn_stop) as turn:
        time = plan.start + (plan.steps - 1 - turn) * plan.direction
        with b.when(turn > 0):
            first_row = (time + plan.direction) * plan.batch + block.top
            multiply(
                Matrix(on_hidden + block.left, plan.size).from_row(block.top),
                Matrix(on_recurrent, width).from_row(first_row),
                Panels(panels, width).from_column(block.left),
                block.rows, width, block.width, edge, adding=True, few_rows=True,
            )  # fmt: skip
        with b.when(turn < plan.steps), b.loop(block.top, block.top + block.rows) as row:
            retreat(time, row)
