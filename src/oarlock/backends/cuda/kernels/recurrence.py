"""One direction of one recurrent layer: a product and one kernel for each step.

`ops/recurrence.py` says what each array holds.
"""

from __future__ import annotations

from typing import Any

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.products import product
from oarlock.backends.cuda.reductions import sum_over
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.cells import GATE_COUNTS, CellKind
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import INT64, Array

# The kernels walk over [batch, size]. All arrays are row-major, and sequences are passed whole.
_STEP = "at unit, at row, const int64* lengths, int64 time, int64 batch, int64 size, "
_PLACES = """
    const bool is_live = !has_lengths || time < lengths[row];
    // Where the unit is in a sequence, and where its first gate is in a step and in a sequence.
    const int64 now = time * batch * size + unit, gate = unit + row * size * (GATES - 1);
    const int64 gate_now = time * batch * size * GATES + gate;
"""
_KINDS = """
enum Kind { tanh_cell, relu_cell, gru_cell, lstm_cell };
constexpr int GATES = KIND == lstm_cell ? 4 : KIND == gru_cell ? 3 : 1;
__device__ inline T sigmoid(T x) { return 1 / (1 + exp(-x)); }
"""

_advance = Walk(
    "advance_cell",
    _STEP + "const T* inputs, const T* recurrent, T* hidden, T* cell, T* outputs, T* gates, "
    "T* memory",
    _PLACES
    + """
    auto term = [&](int k) { return inputs[gate_now + k * size] + recurrent[gate + k * size]; };
    T out, remembered = 0, opened[4] = {};
    if (KIND == lstm_cell) {
        for (int k = 0; k < 4; ++k) opened[k] = k == 2 ? tanh(term(k)) : sigmoid(term(k));
        remembered = opened[1] * cell[unit] + opened[0] * opened[2];
        out = opened[3] * tanh(remembered);
        if (is_live) cell[unit] = remembered;
    } else if (KIND == gru_cell) {
        remembered = recurrent[gate + 2 * size];
        opened[0] = sigmoid(term(0)), opened[1] = sigmoid(term(1));
        opened[2] = tanh(opened[0] * remembered + inputs[gate_now + 2 * size]);
        out = (hidden[unit] - opened[2]) * opened[1] + opened[2];
    } else {
        out = KIND == tanh_cell ? tanh(term(0)) : term(0) < 0 ? 0 : term(0);
    }
    if (has_outputs) outputs[now] = is_live ? out : 0;
    // Without outputs, `hidden` receives what the projection takes.
    if (is_live || !has_outputs) hidden[unit] = out;
    if (has_gates) {
        for (int k = 0; k < GATES; ++k) gates[gate_now + k * size] = is_live ? opened[k] : 0;
        memory[now] = is_live ? remembered : 0;
    }
    """,
    _KINDS,
)
_accept = Walk(
    "accept_projected",
    "T& hidden, T& output, const T& projected, const int64& length, int64 time",
    """
    const bool is_live = !has_length || time < length;
    output = is_live ? projected : 0;
    if (is_live) hidden = projected;
    """,
)


def _dense(*arrays: Array | None) -> list[Any]:
    return [None if x is None else copies.row_major(x) for x in arrays]


def _copy(x: Array | None) -> Any:
    return None if x is None else copies.row_major_copy(x)


def _by_row(lengths: Array | None, before: int = 0) -> Along | None:
    return None if lengths is None else Along(lengths, (0,) * before + (1, 0))


def _recur(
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
    (steps, batch, width), dtype = inputs.shape, inputs.dtype
    size = width // GATE_COUNTS[kind]
    inputs, weight, bias, projection = _dense(inputs, weight, bias, projection)
    lengths = None if lengths is None else copies.cast(lengths, INT64)
    hidden, cell, outputs = _copy(hidden), _copy(cell), empty((steps, *hidden.shape), dtype)
    notes: tuple[Array | None, ...] = None, None
    if GATE_COUNTS[kind] > 1:
        notes = empty(inputs.shape, dtype), empty((steps, batch, size), dtype)
    unprojected = empty((batch, size), dtype)
    states = (hidden, cell, outputs) if projection is None else (unprojected, cell, None)
    for time in reversed(range(steps)) if reverse else range(steps):
        step = (batch, size), (size, 1), (1, 0), lengths, time, batch, size
        recurrent = copies.row_major(product(hidden, weight.T, bias))
        _advance(*step, inputs, recurrent, *states, *notes, KIND=f"{kind}_cell")
        if projection is not None:
            projected = product(unprojected, projection)
            _accept(hidden.shape, hidden, outputs[time], projected, _by_row(lengths), time)
    return outputs, hidden, cell, *notes


# The gradient of the hidden state is `carried + through`, the latter having passed the weight.
_retreat = Walk(
    "retreat_cell",
    _STEP + "T* carried, const T* through, const T* on_outputs, T* on_cell, const T* outputs, "
    "const T* gates, const T* memory, const T* before, T* on_inputs, T* on_recurrent",
    _PLACES
    + """
    // After a projection, `through` is all that arrives.
    T arriving = through[unit], on[4] = {};
    if (has_carried) arriving += carried[unit];
    T passing = is_live ? 0 : arriving;
    if (has_on_outputs) arriving += on_outputs[now];
    auto opened = [&](int k) { return gates[gate_now + k * size]; };
    if (!is_live) {
    } else if (KIND == lstm_cell) {
        const T admit = opened(0), keep = opened(1), candidate = opened(2), emit = opened(3);
        const T squashed = tanh(memory[now]);
        const T on_state = on_cell[unit] + arriving * emit * (1 - squashed * squashed);
        on[0] = admit * (1 - admit) * (on_state * candidate);
        on[1] = keep * (1 - keep) * (on_state * before[now]);
        on[2] = on_state * admit * (1 - candidate * candidate);
        on[3] = emit * (1 - emit) * (arriving * squashed);
        on_cell[unit] = on_state * keep;
    } else if (KIND == gru_cell) {
        const T reset = opened(0), update = opened(1), candidate = opened(2);
        const T replaced = arriving * (1 - update);
        on[2] = replaced * (1 - candidate * candidate);
        on[1] = replaced * update * (before[now] - candidate);
        on[0] = on[2] * memory[now] * (reset * (1 - reset));
        passing = arriving * update;
    } else {
        const T out = outputs[now];
        on[0] = KIND == tanh_cell ? arriving * (1 - out * out) : out > 0 ? arriving : 0;
    }
    if (has_carried) carried[unit] = passing;
    for (int k = 0; k < GATES; ++k) {
        on_inputs[gate_now + k * size] = on[k];
        if (KIND == gru_cell) on_recurrent[gate_now + k * size] = on[k] * (k == 2 ? opened(0) : 1);
    }
    """,
    _KINDS,
)
_arrive = Walk(
    "arrive_at_projection",
    "T& arriving, T& carried, const T& through, const T& on_output, const int64& length, "
    "int64 time",
    """
    const bool is_live = !has_length || time < length;
    const T total = carried + through;
    arriving = is_live ? total + on_output : 0;
    carried = is_live ? 0 : total;
    """,
)
_add = Walk("add_through", "T& total, const T& through", "total += through;")
_unproject = Walk(
    "unprojected", "T& out, const T& emit, const T& memory", "out = emit * tanh(memory);"
)
_earlier = Walk(
    "state_before",
    "T& out, const T& after, const T& initial, const int64& length, at time, int64 steps, "
    "int64 back",
    """
    const bool is_last = time + 1 == steps || (has_length && time + 1 >= length);
    out = (back < 0 ? time == 0 : is_last) ? initial : beyond(after, back);
    """,
)


def _before_each_step(after: Array, initial: Array, lengths: Array | None, reverse: bool) -> Array:
    """The state that each step started from, given the one that each left."""
    out, back = empty(after.shape, after.dtype), initial.size if reverse else -initial.size
    _earlier(out.shape, out, after, initial, _by_row(lengths, 1), (1, 0, 0), len(after), back)
    return out


def _rows(sequence: Array) -> Array:
    steps, batch, features = sequence.shape
    return sequence.reshape(steps * batch, features)


def _recur_grad(*arguments: Any) -> tuple[Array | None, ...]:
    *arrays, lengths, on_outputs, on_hidden, on_cell, kind, reverse = arguments
    outputs, gates, memory, hidden, cell, weight, projection, on_outputs = _dense(
        *arrays, on_outputs
    )
    (steps, batch, _), dtype, size = outputs.shape, outputs.dtype, len(weight) // GATE_COUNTS[kind]
    lengths = None if lengths is None else copies.cast(lengths, INT64)
    carried = copies.zeros(hidden.shape, dtype) if on_hidden is None else _copy(on_hidden)
    before = hiddens = _before_each_step(outputs, hidden, lengths, reverse)
    if cell is not None:
        on_cell = copies.zeros(cell.shape, dtype) if on_cell is None else _copy(on_cell)
        before = _before_each_step(memory, cell, lengths, reverse)
    on_inputs = empty((steps, batch, len(weight)), dtype)
    # Only in a GRU do the two terms of a gate get different gradients.
    on_recurrent = empty(on_inputs.shape, dtype) if kind == "gru" else on_inputs
    on_projected = empty((0,) if projection is None else outputs.shape, dtype)
    fixed = on_cell, outputs, gates, memory, before, on_inputs, on_recurrent
    through = copies.zeros(hidden.shape, dtype)
    for time in range(steps) if reverse else reversed(range(steps)):
        step = (batch, size), (size, 1), (1, 0), lengths, time, batch, size
        arriving = carried, through, on_outputs
        if projection is not None:
            on_output, here = None if on_outputs is None else on_outputs[time], on_projected[time]
            _arrive(hidden.shape, here, carried, through, on_output, _by_row(lengths), time)
            arriving = None, copies.row_major(product(here, projection.T)), None
        _retreat(*step, *arriving, *fixed, KIND=f"{kind}_cell")
        through = copies.row_major(product(on_recurrent[time], weight))
    _add(carried.shape, carried, through)

    on_projection = None
    if projection is not None:
        _unproject(
            memory.shape, unprojected := empty(memory.shape, dtype), gates[..., 3 * size :], memory
        )
        on_projection = product(_rows(unprojected).T, _rows(on_projected))
    on_weight = product(_rows(on_recurrent).T, _rows(hiddens))
    on_bias = sum_over(_rows(on_recurrent), (0,), False)
    return on_inputs, carried, on_cell, on_weight, on_bias, on_projection


kernel_for("recur")(widening_halves(_recur, copies.cast))
kernel_for("recur_grad")(widening_halves(_recur_grad, copies.cast))
