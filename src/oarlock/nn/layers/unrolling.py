"""Running any cell over a sequence."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.foundation.structures import flatten, map_structure, pack_sequence_as
from oarlock.nn.layer import Layer
from oarlock.nn.layers.recurrent_cells import GRUCell, LSTMCell, SimpleRNNCell
from oarlock.ops.comparison import where
from oarlock.ops.joining import concat
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor import stack
from oarlock.tensor.arguments import shape_of

__all__ = ["RNN", "BiRNN"]


class RNN(Layer):
    """Runs `cell` over sequences [batch, steps, ...], or with `time_major` [steps, batch, ...]."""

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell = cell
        self.is_reverse = is_reverse
        self.time_major = time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """Every step's outputs, and the last states. Inputs, outputs and states may be nests.

        Past its `sequence_length` a sequence keeps its states. The cell also gets `kwargs`.
        """
        arguments = inputs, initial_states, sequence_length, self.time_major
        return _unroll(self.cell, *arguments, self.is_reverse, kwargs)


class BiRNN(Layer):
    """Runs one cell forwards and one backwards, as `RNN` does, and joins their outputs."""

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        if cell_fw.input_size != cell_bw.input_size:
            got = f"{cell_fw.input_size} and {cell_bw.input_size}"
            raise invalid("BiRNN", "cells of one input_size", got)
        self.cell_fw = cell_fw
        self.cell_bw = cell_bw
        self.time_major = time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, tuple[Any, Any]]:
        """Every step's outputs, and the pair of the two cells' last states."""
        states = (None, None) if initial_states is None else initial_states
        if len(states) != 2:
            raise failed_assertion("BiRNN", "the states of two cells", len(states))
        options = sequence_length, self.time_major
        ahead, last_ahead = _unroll(self.cell_fw, inputs, states[0], *options, False, kwargs)
        back, last_back = _unroll(self.cell_bw, inputs, states[1], *options, True, kwargs)
        outputs = map_structure(lambda x, y: concat([x, y], x.ndim - 1), ahead, back)
        return outputs, (last_ahead, last_back)


class History:
    """The nests of tensors that a loop makes. Its lists of tensors survive `to_static`."""

    def __init__(self, first: Any) -> None:
        self.structure = map_structure(lambda _: None, first)
        self.columns = [[tensor] for tensor in flatten(first)]

    def append(self, nest: Any) -> None:
        for column, tensor in zip(self.columns, flatten(nest), strict=True):
            column.append(tensor)

    def stacked(self) -> Any:
        """One nest, whose tensors have a new first axis."""
        return pack_sequence_as(self.structure, [stack(column) for column in self.columns])


def swap_batch_and_time(x: Tensor) -> Tensor:
    if len(shape := shape_of("RNN", x)) < 2:
        raise invalid("RNN", "sequences with a batch axis and a time axis", f"shape {list(shape)}")
    return transpose(x, (1, 0, *range(2, len(shape))))


def choose_rows(chosen: Tensor, these: Any, others: Any) -> Any:
    """A nest with the rows of `these` where `chosen` is true, and elsewhere those of `others`."""

    def choose(this: Tensor, other: Tensor) -> Tensor:
        shape = (*chosen._data.shape, *(1,) * (this.ndim - chosen.ndim))
        return where(reshaped(chosen, shape), this, other)

    return map_structure(choose, these, others)


def _unroll(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Tensor | None,
    time_major: bool,
    reverse: bool,
    options: dict[str, Any],
) -> tuple[Any, Any]:
    if not time_major:
        inputs = map_structure(swap_batch_and_time, inputs)
    # With lengths, Paddle's outputs in the padding are the cell's, where `recur` has zeros.
    if lengths is None and not options and _is_unchanged(cell) and flatten(inputs)[0].ndim == 3:
        outputs, states = cell._run_sequence(inputs, states, None, reverse)
    else:
        outputs, states = _step_by_step(cell, inputs, states, lengths, reverse, options)
    return outputs if time_major else map_structure(swap_batch_and_time, outputs), states


def _is_unchanged(cell: Layer) -> bool:
    """Whether `cell` is one of ours, and nothing needs to see its calls."""
    if type(cell) not in (SimpleRNNCell, LSTMCell, GRUCell) or "forward" in vars(cell):
        return False
    return not (cell._forward_pre_hooks or cell._forward_post_hooks)


def _step_by_step(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Tensor | None,
    reverse: bool,
    options: dict[str, Any],
) -> tuple[Any, Any]:
    steps, batch = flatten(inputs)[0].shape[:2]
    if exceeds("RNN", 1, steps):
        raise invalid("RNN", "at least one step", steps)
    if lengths is not None and differ("RNN", shape_of("RNN", lengths), (batch,)):
        raise invalid("RNN", f"sequence lengths of shape [{batch}]", list(lengths.shape))
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1)

    def advance(done: int, states: Any) -> tuple[Any, Any]:
        time = steps - 1 - done if reverse else done
        outputs, new_states = cell(map_structure(lambda x: x[time], inputs), states, **options)
        if lengths is None:
            return outputs, new_states
        return outputs, choose_rows(lengths > time, new_states, states)

    outputs, states = advance(0, states)
    history = History(outputs)
    for done in range(1, steps):
        outputs, states = advance(done, states)
        history.append(outputs)
    outputs = history.stacked()
    return map_structure(lambda x: x.flip(0), outputs) if reverse else outputs, states
