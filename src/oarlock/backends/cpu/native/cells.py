"""What a recurrent cell does to a vector of its units, after the products with its weights."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.backends.cpu.native.vector_math import exp, tanh
from oarlock.backends.cpu.runtime.builder import Value
from oarlock.backends.shared.cells import CellKind


class Step(NamedTuple):
    """What a step leaves. A cell fills in only the parts that it has."""

    hidden: Value
    gates: tuple[Value, ...] = ()
    # An LSTM's new cell state, or the recurrent term of a GRU's candidate.
    memory: Any = None


class Gradients(NamedTuple):
    """Of the two terms of each gate, and of the earlier states where they bypass the weights."""

    given: list[Value]
    recurrent: list[Value]
    hidden: Any = 0
    cell: Any = None


def _sigmoid(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def advance(
    kind: CellKind, given: list[Value], recurrent: list[Value], hidden: Value, cell: Any
) -> Step:
    if kind == "gru":
        reset, update = (_sigmoid(given[gate] + recurrent[gate]) for gate in (0, 1))
        candidate = tanh(reset * recurrent[2] + given[2])
        hidden = (hidden - candidate) * update + candidate
        return Step(hidden, (reset, update, candidate), recurrent[2])
    sums = [x + y for x, y in zip(given, recurrent, strict=True)]
    if kind == "tanh":
        return Step(tanh(sums[0]))
    if kind == "relu":
        return Step(hidden.builder.select(sums[0] < 0, 0, sums[0]))
    admit, keep, emit = (_sigmoid(sums[gate]) for gate in (0, 1, 3))
    candidate = tanh(sums[2])
    cell = keep * cell + admit * candidate
    return Step(emit * tanh(cell), (admit, keep, candidate, emit), cell)


def retreat(
    kind: CellKind, step: Step, hidden: Value, cell: Any, on_hidden: Value, on_cell: Any
) -> Gradients:
    """`hidden` and `cell` are the states that the step started from."""
    if kind == "gru":
        reset, update, candidate = step.gates
        replaced = on_hidden * (1 - update)
        on_candidate = replaced * (1 - candidate * candidate)
        on_reset = on_candidate * step.memory * (reset * (1 - reset))
        on_update = replaced * update * (hidden - candidate)
        return Gradients(
            [on_reset, on_update, on_candidate],
            [on_reset, on_update, on_candidate * reset],
            on_hidden * update,
        )
    if kind != "lstm":
        out = step.hidden
        on_sum = (
            on_hidden * (1 - out * out)
            if kind == "tanh"
            else out.builder.select(out > 0, on_hidden, 0)
        )
        return Gradients([on_sum], [on_sum])
    (admit, keep, candidate, emit), squashed = step.gates, tanh(step.memory)
    on_cell = on_cell + on_hidden * emit * (1 - squashed * squashed)
    on_sums = [
        on_cell * candidate * (admit * (1 - admit)),
        on_cell * cell * (keep * (1 - keep)),
        on_cell * admit * (1 - candidate * candidate),
        on_hidden * squashed * (emit * (1 - emit)),
    ]
    return Gradients(on_sums, on_sums, cell=on_cell * keep)
