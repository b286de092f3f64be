"""Stacks of recurrent layers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.foundation.structures import flatten
from oarlock.nn.functional.dropouts import dropout as drop
from oarlock.nn.layers.containers import LayerList
from oarlock.nn.layers.recurrent_cells import FusibleCell, GRUCell, LSTMCell, SimpleRNNCell
from oarlock.nn.layers.unrolling import RNN, BiRNN, swap_batch_and_time
from oarlock.nn.parameter import AttrLike
from oarlock.ops.joining import concat
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import shape_of
from oarlock.tensor.manipulation import stack

__all__ = ["GRU", "LSTM", "RNNBase", "SimpleRNN"]

_DIRECTIONS = {"forward": 1, "bidirect": 2, "bidirectional": 2}
_CELLS: dict[str, Callable[..., FusibleCell]] = {
    "RNN_TANH": functools.partial(SimpleRNNCell, activation="tanh"),
    "RNN_RELU": functools.partial(SimpleRNNCell, activation="relu"),
    "LSTM": LSTMCell,
    "GRU": GRUCell,
}


class RNNBase(LayerList):
    """What `SimpleRNN`, `LSTM` and `GRU` share. Its items are the layers' `RNN`s or `BiRNN`s."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        op = type(self).__name__
        if mode not in _CELLS:
            raise invalid(op, f"a mode among {', '.join(_CELLS)}", repr(mode))
        if direction not in _DIRECTIONS:
            raise invalid(op, f"a direction among {', '.join(_DIRECTIONS)}", repr(direction))
        if num_layers < 1:
            raise invalid(op, "at least one layer", num_layers)
        if proj_size and mode != "LSTM":
            raise failed_assertion(op, "the mode 'LSTM' for a proj_size", repr(mode))
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.num_directions = _DIRECTIONS[direction]
        self.time_major = time_major
        self.dropout = dropout
        self.proj_size = proj_size
        self.state_components = 2 if mode == "LSTM" else 1
        make_cell = functools.partial(
            _CELLS[mode],
            hidden_size=hidden_size,
            weight_ih_attr=weight_ih_attr,
            weight_hh_attr=weight_hh_attr,
            bias_ih_attr=bias_ih_attr,
            bias_hh_attr=bias_hh_attr,
            **({"proj_size": proj_size} if proj_size else {}),
        )
        for index in range(num_layers):
            features = self.num_directions * (proj_size or hidden_size) if index else input_size
            if self.num_directions == 1:
                self.append(RNN(make_cell(features), False, time_major))
            else:
                self.append(BiRNN(make_cell(features), make_cell(features), time_major))
        self._add_flat_names(bias_ih_attr is not False, bias_hh_attr is not False)

    def _add_flat_names(self, has_bias_ih: bool, has_bias_hh: bool) -> None:
        """Give the cells' parameters second names, such as `weight_ih_l0_reverse`."""
        stems = ["weight_ih", "weight_hh"] + ["bias_ih"] * has_bias_ih + ["bias_hh"] * has_bias_hh
        names = [
            f"{stem}_l{index}{suffix}"
            for index in range(self.num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for stem in stems
        ]
        # A projection or a frozen bias shifts the pairs. Paddle's checkpoints have the same shift.
        for name, parameter in zip(names, self.parameters(), strict=False):
            self.add_parameter(name, parameter)

    def flatten_parameters(self) -> None:
        """Does nothing: the weights need not lie together in memory."""

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """The last layer's outputs at every step, and every layer's last states.

        A state is [layers * directions, batch, features]. Past its `sequence_length` a sequence
        keeps its states, and its outputs are zero.
        """
        self._check(inputs, initial_states)
        x = inputs if self.time_major else swap_batch_and_time(inputs)
        last_states: list[Any] = []
        for index, layer in enumerate(self):
            if index and self.training:
                x = drop(x, self.dropout)
            cells = [layer.cell] if self.num_directions == 1 else [layer.cell_fw, layer.cell_bw]
            outputs = []
            for direction, cell in enumerate(cells):
                states = None
                if initial_states is not None:
                    states = [state[len(last_states)] for state in flatten(initial_states)]
                output, states = cell._run_sequence(x, states, sequence_length, direction == 1)
                outputs.append(output)
                last_states.append(flatten(states))
            x = outputs[0] if len(outputs) == 1 else concat(outputs, 2)
        stacked = tuple(stack(list(parts)) for parts in zip(*last_states, strict=True))
        x = x if self.time_major else swap_batch_and_time(x)
        return x, stacked if len(stacked) > 1 else stacked[0]

    def _check(self, inputs: Tensor, initial_states: Any) -> None:
        op = type(self).__name__
        shape = shape_of(op, inputs)
        if len(shape) != 3 or differ(op, shape[2:], (self.input_size,)):
            axes = "steps, batch" if self.time_major else "batch, steps"
            raise invalid(op, f"inputs of shape [{axes}, {self.input_size}]", list(shape))
        if initial_states is None:
            return
        leading = self.num_layers * self.num_directions, shape[1 if self.time_major else 0]
        sizes = (self.proj_size or self.hidden_size, self.hidden_size)[: self.state_components]
        wanted = [(*leading, size) for size in sizes]
        got = [shape_of(op, state) for state in flatten(initial_states)]
        if len(got) != len(wanted) or any(
            differ(op, x, y) for x, y in zip(got, wanted, strict=True)
        ):
            needs = f"initial states of shapes {[list(shape) for shape in wanted]}"
            raise invalid(op, needs, [list(shape) for shape in got])

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{options}"


class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell`s. The options are those of `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise invalid("SimpleRNN", "the activation 'tanh' or 'relu'", repr(activation))
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", *layout, *attrs)
        self.activation = activation


class LSTM(RNNBase):
    """Layers of `LSTMCell`s over sequences [batch, steps, features]. The states are a pair.

    `time_major` puts the steps first. With `direction="bidirect"` each layer also runs backwards,
    which doubles its outputs. In training, `dropout` acts between the layers.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", *layout, *attrs, proj_size)


class GRU(RNNBase):
    """Layers of `GRUCell`s. The options are those of `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", *layout, *attrs)
