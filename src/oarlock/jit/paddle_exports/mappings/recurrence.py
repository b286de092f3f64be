"""The op behind `SimpleRNN`, `LSTM` and `GRU`."""

from __future__ import annotations

from oarlock import tensor as T
from oarlock.backends.shared.cells import CellKind
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.jit.paddle_exports.mappings.table import maps, require
from oarlock.nn import functional as F
from oarlock.ops.recurrence import recur, weighted

_KINDS: dict[str, CellKind] = {"RNN_TANH": "tanh", "RNN_RELU": "relu", "GRU": "gru", "LSTM": "lstm"}


@maps("rnn", "rnn_")
def _rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    dropout_state: None,
    *,
    dropout_prob: float,
    is_bidirec: bool,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    mode: str,
    seed: int,
    is_test: bool,
) -> tuple[Tensor, None, list[Tensor]]:
    """`x` has time first. `weights` has each cell's two matrices, and then each one's biases."""
    require("rnn", "mode", mode, *_KINDS)
    require("rnn", "seed", 0 if is_test else seed, 0)
    directions = 2 if is_bidirec else 1
    cells = num_layers * directions
    if len(weights) != 4 * cells:
        raise invalid("rnn", f"{4 * cells} weights and biases", len(weights))
    if (sizes := (weights[0].shape[1], weights[1].shape[1])) != (input_size, hidden_size):
        raise invalid("rnn", f"weights for the sizes {input_size} and {hidden_size}", sizes)
    last_states: list[list[Tensor]] = []
    for layer in range(num_layers):
        if layer and not is_test:
            x = F.dropout(x, dropout_prob)
        outputs = []
        for direction in range(directions):
            index = len(last_states)
            weight_ih, weight_hh = weights[2 * index :][:2]
            bias_ih, bias_hh = weights[2 * (cells + index) :][:2]
            hidden, cell = states[0][index], states[1][index] if mode == "LSTM" else None
            given, kind = weighted(x, weight_ih, bias_ih), _KINDS[mode]
            output, hidden, cell, _, _ = recur(
                given, hidden, cell, weight_hh, bias_hh, None, lengths, kind, direction == 1
            )
            outputs.append(output)
            last_states.append([hidden] if cell is None else [hidden, cell])
        x = T.concat(outputs, 2) if is_bidirec else outputs[0]
    return x, None, [T.stack(list(parts)) for parts in zip(*last_states, strict=True)]
