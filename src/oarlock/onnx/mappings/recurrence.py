"""One direction of a recurrent layer as ONNX's LSTM, GRU or RNN."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT32
from oarlock.onnx.nodes import Unexportable
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire

# Each cell's node, where its gates lie among ours, and its options.
_CELLS: dict[str, tuple[str, Shape, dict[str, Any]]] = {
    "lstm": ("LSTM", (0, 3, 1, 2), {}),
    "gru": ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "tanh": ("RNN", (0,), {"activations": ["Tanh"]}),
    "relu": ("RNN", (0,), {"activations": ["Relu"]}),
}


@maps("recur")
def _recur(
    g: Translator,
    inputs: Wire,
    hidden: Wire,
    cell: Wire | None,
    weight: Wire,
    bias: Wire | None,
    projection: Wire | None,
    lengths: Wire | None,
    kind: str,
    reverse: bool,
) -> list[Wire]:
    if projection is not None or is_variable(weight.shape):
        raise Unexportable
    node, order, options = _CELLS[kind]
    width, features = weight.shape
    x, input_weight, input_bias = _before_weighting(g, inputs)

    def reordered(gates: Wire | None) -> Wire:
        """With an axis for the directions in front."""
        gates = g.op("full", (width,), 0, x.dtype) if gates is None else gates
        rows = np.arange(width).reshape(-1, features)[list(order)].reshape(1, width)
        return g.op("take_at", gates, [g.constant(rows)])

    biases = g.op("concat", [reordered(input_bias), reordered(bias)], 1)
    firsts = [hidden] if cell is None else [hidden, cell]
    if lengths is not None:
        lengths, steps = g.cast(lengths, INT32), inputs.shape[0]
        lengths = g.where(lengths > steps, steps, g.where(lengths < 0, 0, lengths))
    operands = [x, reordered(input_weight), reordered(weight), biases, lengths]
    outputs, *lasts = g.nodes(
        node,
        [*operands, *(g.unsqueeze(first, 0) for first in firsts)],
        1 + len(firsts),
        hidden_size=features,
        direction="reverse" if reverse else "forward",
        **options,
    )
    lasts = [g.node("Squeeze", last, axes=[0]) for last in lasts]
    if lengths is not None:  # Runtimes give zeros for an empty sequence, and we its first state.
        has_steps = g.unsqueeze(lengths > 0, 1)
        lasts = [g.where(has_steps, *pair) for pair in zip(lasts, firsts, strict=True)]
    return [g.node("Squeeze", outputs, axes=[1]), *lasts]


def _before_weighting(g: Translator, inputs: Wire) -> tuple[Wire, Wire, Wire | None]:
    """ONNX's cells weigh their own inputs, so they take over the `linear` that feeds ours."""
    if inputs.origin[:1] == ("linear",):
        _, x, weight, bias = inputs.origin
        return x, g.op("transpose", weight, (1, 0)), bias
    return inputs, g.constant(np.eye(inputs.shape[2], dtype=inputs.dtype)), None
