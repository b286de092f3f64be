"""A recurrent cell's step, and a whole sequence of such steps as one op."""

from __future__ import annotations

import math
from typing import Any

from oarlock.backends.cpu import recurrence as kernels
from oarlock.backends.shared.cells import GATE_COUNTS, CellKind
from oarlock.core.declare import composite, primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.activation import relu
from oarlock.ops.comparison import where
from oarlock.ops.joining import concat
from oarlock.ops.matmul import linear
from oarlock.ops.memory import clone, zeros
from oarlock.ops.shape_rules import require_dtype, require_shape, shared_dtype
from oarlock.ops.transcendental import sigmoid, tanh
from oarlock.ops.views import Span, narrowed, reshaped, transpose


def weighted(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` for a weight shaped [out, in], as recurrent layers keep theirs."""
    return linear(x, transpose(weight, (1, 0)), bias)


def cell_step(
    given: Tensor,
    hidden: Tensor,
    cell: Any,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    kind: CellKind,
) -> tuple[Tensor, Any]:
    """The next hidden state and cell state. `given` is the input's term of each gate."""
    recurrent = weighted(hidden, weight, bias)
    if kind == "gru":
        (x_reset, x_update, x_new), (h_reset, h_update, h_new) = (
            _parts(terms, 3) for terms in (given, recurrent)
        )
        candidate = tanh(x_new + sigmoid(x_reset + h_reset) * h_new)
        return (hidden - candidate) * sigmoid(x_update + h_update) + candidate, None
    if kind != "lstm":
        return (tanh if kind == "tanh" else relu)(given + recurrent), None
    admit, keep, candidate, emit = _parts(given + recurrent, 4)
    cell = sigmoid(keep) * cell + sigmoid(admit) * tanh(candidate)
    hidden = sigmoid(emit) * tanh(cell)
    return hidden if projection is None else linear(hidden, projection, None), cell


def _parts(gates: Tensor, count: int) -> list[Tensor]:
    size = gates._data.shape[-1] // count
    return [narrowed(gates, gates.ndim - 1, Span(part * size, size, 1)) for part in range(count)]


def _infer_recur(
    inputs: Typed,
    hidden: Typed,
    cell: Typed | None,
    weight: Typed,
    bias: Typed | None,
    projection: Typed | None,
    lengths: Typed | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[TensorType | None, ...]:
    op = "recur"
    if kind not in GATE_COUNTS:
        raise invalid(op, f"a kind among {', '.join(GATE_COUNTS)}", repr(kind))
    if inputs.ndim != 3 or weight.ndim != 2:
        needs = "inputs [steps, batch, gates] and a weight [gates, hidden]"
        raise invalid(op, needs, f"{list(inputs.shape)} and {list(weight.shape)}")
    if (cell is None) == (kind == "lstm") or (cell is None and projection is not None):
        raise invalid(op, "a cell state, and any projection, for an LSTM and no other", repr(kind))
    (steps, batch, width), features = inputs.shape, weight.shape[1]
    size = features if projection is None else width // 4
    require_shape(op, "inputs", inputs, (steps, batch, GATE_COUNTS[kind] * size))
    for what, tensor, shape in (
        ("a weight", weight, (width, features)),
        ("a hidden state", hidden, (batch, features)),
        ("a cell state", cell, (batch, size)),
        ("a bias", bias, (width,)),
        ("a projection", projection, (size, features)),
        ("sequence lengths", lengths, (batch,)),
    ):
        if tensor is not None:
            require_shape(op, what, tensor, shape)
    if lengths is not None:
        require_dtype(op, "sequence lengths", lengths, dtypes.INTEGER)
    dtype = shared_dtype(op, dtypes.FLOATING, inputs, hidden, cell, weight, bias, projection)
    is_gated = GATE_COUNTS[kind] > 1
    return (
        TensorType((steps, batch, features), dtype),
        TensorType((batch, features), dtype),
        None if cell is None else TensorType((batch, size), dtype),
        TensorType(inputs.shape, dtype) if is_gated else None,
        TensorType((steps, batch, size), dtype) if is_gated else None,
    )


def _recur_rule(
    outputs: Tensor,
    gates: Tensor | None,
    memory: Tensor | None,
    hidden: Tensor,
    cell: Tensor | None,
    weight: Tensor,
    projection: Tensor | None,
    lengths: Tensor | None,
    outputs_grad: Tensor | None,
    last_hidden_grad: Tensor | None,
    last_cell_grad: Tensor | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[Tensor, ...]:
    saved = outputs, gates, memory, hidden, cell, weight, projection, lengths
    return recur_grad(*saved, outputs_grad, last_hidden_grad, last_cell_grad, kind, reverse)


def _flops(outputs: Typed, weight: Typed, projection: Typed | None) -> int:
    weights = sum(math.prod(each.shape) for each in (weight, projection) if each is not None)
    return 2 * int(math.prod(outputs.shape[:2]) * weights)


@composite(
    infer=_infer_recur,
    kernel=kernels.recur,
    grads={
        ("inputs", "hidden", "cell", "weight", "bias", "projection"): _recur_rule,
        "lengths": None,
    },
    outputs=("outputs", "last_hidden", "last_cell", "gates", "memory"),
    differentiable_outputs=3,
    autocast=Autocast.FULL,
    flops=_flops,
)
def recur(
    inputs: Tensor,
    hidden: Tensor,
    cell: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    lengths: Tensor | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[Tensor, Tensor, Any, Any, Any]:
    """`cell_step` for each of `inputs`, [steps, batch, gates], from the last one if `reverse`.

    Past its length a sequence keeps its states, and all else about it is zero. For the gradient, a
    gated cell also returns each step's activated `gates` and its `memory`: an LSTM's new cell
    state, or the recurrent term of a GRU's candidate.
    """
    (steps, batch, _), features = inputs._data.shape, hidden._data.shape[1]
    outputs = []
    for time in reversed(range(steps)) if reverse else range(steps):
        given = narrowed(inputs, 0, time)
        output, new_cell = cell_step(given, hidden, cell, weight, bias, projection, kind)
        if lengths is None:
            hidden, cell = output, new_cell
        else:
            live = reshaped(lengths > time, (batch, 1))
            hidden, output = where(live, output, hidden), where(live, output, 0)
            cell = None if cell is None else where(live, new_cell, cell)
        outputs.append(reshaped(output, (1, batch, features)))
    nothing = zeros((0, batch, features), inputs._data.dtype)
    joined = concat([nothing, *(outputs[::-1] if reverse else outputs)], 0)
    return joined, clone(hidden), None if cell is None else clone(cell), None, None


def _infer_recur_grad(
    outputs: Typed,
    gates: Typed | None,
    memory: Typed | None,
    hidden: Typed,
    cell: Typed | None,
    weight: Typed,
    projection: Typed | None,
    lengths: Typed | None,
    on_outputs: Typed | None,
    on_hidden: Typed | None,
    on_cell: Typed | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[TensorType | None, ...]:
    op, dtype = "recur_grad", outputs.dtype
    inputs = _Described((*outputs.shape[:2], *weight.shape[:1]), dtype)
    results = _infer_recur(inputs, hidden, cell, weight, None, projection, lengths, kind, reverse)
    for given, result in zip(
        (on_outputs, on_hidden, on_cell, gates, memory, outputs),
        (*results, results[0]),
        strict=True,
    ):
        if given is not None:
            if result is None:
                raise invalid(op, f"only what a {kind} cell has", f"shape {list(given.shape)}")
            require_shape(op, "a result of recur, or its gradient,", given, result.shape)
            shared_dtype(op, dtypes.FLOATING, outputs, given)
    if GATE_COUNTS[kind] > 1 and (gates is None or memory is None):
        raise invalid(op, "the gates and the memory that recur returned", None)
    sources = inputs, hidden, cell, weight, _Described(weight.shape[:1], dtype), projection
    return tuple(None if x is None else TensorType(x.shape, dtype) for x in sources)


class _Described(TensorType):
    """Stands for an input of `recur` that its gradient does not need."""

    @property
    def ndim(self) -> int:
        return len(self.shape)


@primitive(
    infer=_infer_recur_grad,
    kernel=kernels.recur_grad,
    grads=None,
    outputs=(
        "inputs_grad",
        "hidden_grad",
        "cell_grad",
        "weight_grad",
        "bias_grad",
        "projection_grad",
    ),
    flops=lambda outputs, weight, projection: 2 * _flops(outputs, weight, projection),
)
def recur_grad(
    outputs: Tensor,
    gates: Tensor | None,
    memory: Tensor | None,
    hidden: Tensor,
    cell: Tensor | None,
    weight: Tensor,
    projection: Tensor | None,
    lengths: Tensor | None,
    on_outputs: Tensor | None,
    on_hidden: Tensor | None,
    on_cell: Tensor | None,
    kind: CellKind,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """The first derivatives of `recur`, from the gradients `on` its outputs and its last states."""
