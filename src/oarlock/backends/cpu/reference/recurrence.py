"""One direction of one recurrent layer, forwards and backwards through time, in NumPy.

Sequences are [steps, batch, features]. `ops/recurrence.py` says what each array holds.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.matmul import linear, matmul
from oarlock.backends.cpu.reductions import sum_along
from oarlock.backends.shared.cells import GATE_COUNTS, CellKind
from oarlock.foundation.dtypes import Array


class _Step(NamedTuple):
    """What one step computed. A cell fills in only the parts that it has."""

    hidden: Array
    cell: Any = None
    gates: Any = None
    memory: Any = None


def recur(
    inputs: Array,
    hidden: Array,
    cell: Array | None,
    weight: Array,
    bias: Array | None,
    projection: Array | None,
    lengths: Array | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[Array | None, ...]:
    steps, batch, width = inputs.shape
    outputs = np.empty((steps, *hidden.shape), inputs.dtype)
    gates = memory = None
    if GATE_COUNTS[kind] > 1:
        gates = np.empty(inputs.shape, inputs.dtype)
        memory = np.empty((steps, batch, width // GATE_COUNTS[kind]), inputs.dtype)
    weight = np.ascontiguousarray(weight.T)
    hidden, cell = hidden.copy(), None if cell is None else cell.copy()
    for time in reversed(range(steps)) if reverse else range(steps):
        step = _advance(kind, inputs[time], linear(hidden, weight, bias), hidden, cell)
        output = step.hidden if projection is None else linear(step.hidden, projection, None)
        live = _live_rows(lengths, time)
        outputs[time] = _where(live, output, 0)
        if gates is not None and memory is not None:
            gates[time], memory[time] = _where(live, step.gates, 0), _where(live, step.memory, 0)
        hidden, cell = _where(live, output, hidden), _where(live, step.cell, cell)
    return outputs, hidden, cell, gates, memory


def _advance(kind: CellKind, given: Array, recurrent: Array, hidden: Array, cell: Any) -> _Step:
    """`recurrent` is a fresh array, which becomes the gates."""
    if kind == "gru":
        reset, update, candidate = _parts(recurrent, 3)
        memory, sigmoids = candidate.copy(), slice(2 * hidden.shape[1])
        recurrent[:, sigmoids] = _sigmoid(recurrent[:, sigmoids] + given[:, sigmoids])
        candidate[...] = np.tanh(reset * memory + given[:, sigmoids.stop :])
        return _Step((hidden - candidate) * update + candidate, None, recurrent, memory)
    recurrent += given
    if kind != "lstm":
        return _Step(np.tanh(recurrent) if kind == "tanh" else np.maximum(recurrent, 0))
    fresh = np.tanh(_parts(recurrent, 4)[2])
    admit, keep, candidate, emit = _parts(_sigmoid(recurrent), 4)
    candidate[...] = fresh
    cell = keep * cell + admit * fresh
    return _Step(emit * np.tanh(cell), cell, recurrent, cell)


def recur_grad(
    outputs: Array,
    gates: Any,
    memory: Any,
    hidden: Array,
    cell: Array | None,
    weight: Array,
    projection: Array | None,
    lengths: Array | None,
    on_outputs: Array | None,
    on_hidden: Any,
    on_cell: Any,
    kind: CellKind,
    reverse: bool,
) -> tuple[Array | None, ...]:
    steps, batch, _ = outputs.shape
    on_hidden = np.zeros_like(hidden) if on_hidden is None else on_hidden.copy()
    hiddens = _before_each_step(outputs, hidden, lengths, reverse)
    if cell is not None:
        on_cell = np.zeros_like(cell) if on_cell is None else on_cell.copy()
        cells, squashed = _before_each_step(memory, cell, lengths, reverse), np.tanh(memory)
    on_inputs = np.empty((steps, batch, len(weight)), outputs.dtype)
    # Only in a GRU do the two terms of a gate get different gradients.
    on_recurrent = np.empty_like(on_inputs) if kind == "gru" else on_inputs
    on_projected = np.empty_like(outputs)
    for time in range(steps) if reverse else reversed(range(steps)):
        live = _live_rows(lengths, time)
        arriving = _where(
            live, on_hidden if on_outputs is None else on_hidden + on_outputs[time], 0
        )
        shortcut: Any = 0
        if kind == "lstm":
            if projection is not None:
                on_projected[time] = arriving
                arriving = matmul(arriving, projection, False, True)
            saved = gates[time], cells[time], squashed[time]
            earlier = _retreat_lstm(arriving, _where(live, on_cell, 0), *saved, on_inputs[time])
            on_cell = _where(live, earlier, on_cell)
        elif kind == "gru":
            saved = gates[time], memory[time], hiddens[time]
            shortcut = _retreat_gru(arriving, *saved, on_inputs[time], on_recurrent[time])
        elif kind == "tanh":
            on_inputs[time] = arriving * (1 - outputs[time] * outputs[time])
        else:
            on_inputs[time] = np.where(outputs[time] > 0, arriving, 0)
        on_hidden = _where(live, linear(on_recurrent[time], weight, None) + shortcut, on_hidden)

    on_projection = None
    if projection is not None:
        unprojected = _parts(gates, 4)[3] * squashed
        on_projection = matmul(_rows(unprojected), _rows(on_projected), True, False)
    on_weight = matmul(_rows(on_recurrent), _rows(hiddens), True, False)
    on_bias = sum_along(_rows(on_recurrent), 0).reshape(len(weight))
    return on_inputs, on_hidden, on_cell, on_weight, on_bias, on_projection


def _retreat_lstm(
    on_hidden: Array, on_cell: Array, gates: Array, cell: Array, squashed: Array, on_gates: Array
) -> Any:
    """Fill in `on_gates`, and return the gradient of the earlier `cell`."""
    admit, keep, candidate, emit = _parts(gates, 4)
    on_admit, on_keep, on_candidate, on_emit = _parts(on_gates, 4)
    on_cell = on_cell + on_hidden * emit * (1 - squashed * squashed)
    np.multiply(gates, 1 - gates, on_gates)
    on_admit *= on_cell * candidate
    on_keep *= on_cell * cell
    on_emit *= on_hidden * squashed
    np.multiply(on_cell * admit, 1 - candidate * candidate, on_candidate)
    return on_cell * keep


def _retreat_gru(
    on_hidden: Array,
    gates: Array,
    memory: Array,
    hidden: Array,
    on_given: Array,
    on_recurrent: Array,
) -> Any:
    """Fill in the last two, and return what reaches the earlier `hidden` past the weights."""
    reset, update, candidate = _parts(gates, 3)
    on_reset, on_update, on_candidate = _parts(on_given, 3)
    replaced = on_hidden * (1 - update)
    np.multiply(replaced, 1 - candidate * candidate, on_candidate)
    np.multiply(replaced * update, hidden - candidate, on_update)
    np.multiply(on_candidate * memory, reset * (1 - reset), on_reset)
    on_recurrent[...] = on_given
    _parts(on_recurrent, 3)[2] *= reset
    return on_hidden * update


def _before_each_step(after: Array, initial: Array, lengths: Array | None, reverse: bool) -> Array:
    """The state that each step started from, given the one that each left."""
    if not reverse:
        return np.concatenate([initial[None], after])[:-1]
    before = np.concatenate([after, initial[None]])[1:]
    if lengths is None:
        return before
    is_first = np.arange(1, len(after) + 1)[:, None] >= lengths
    return np.where(is_first[..., None], initial, before)


def _live_rows(lengths: Array | None, time: int) -> Array | None:
    """Which sequences reach step `time`, or None if all do."""
    if lengths is None or (live := lengths > time).all():
        return None
    return live[:, None]


def _where(live: Array | None, value: Any, otherwise: Any) -> Any:
    return value if live is None or value is None else np.where(live, value, otherwise)


def _parts(gates: Array, count: int) -> list[Array]:
    size = gates.shape[-1] // count
    return [gates[..., part * size : (part + 1) * size] for part in range(count)]


def _rows(sequence: Array) -> Array:
    steps, batch, features = sequence.shape
    return sequence.reshape(steps * batch, features)


def _sigmoid(x: Array) -> Array:
    """In place."""
    np.exp(np.negative(x, x), x)
    x += 1
    np.reciprocal(x, x)
    return x
