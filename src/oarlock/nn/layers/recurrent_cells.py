"""Cells: what a recurrent layer does in one step."""

from __future__ import annotations

import math
from typing import Any

from oarlock.backends.shared.cells import GATE_COUNTS, CellKind
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim
from oarlock.foundation.errors import invalid
from oarlock.foundation.structures import flatten, is_sequence, map_structure
from oarlock.nn.initializer import Constant, Uniform
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike, ParamAttr
from oarlock.ops.recurrence import cell_step, recur, weighted
from oarlock.tensor.arguments import dtype_of, shape_of
from oarlock.tensor.creation import full

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


class RNNCellBase(Layer):
    """The base of cells. A cell's `forward(inputs, states)` returns its outputs and new states."""

    @beside_inputs
    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States filled with `init_value`, for a batch as large as that of `batch_ref`.

        `shape` and `dtype` may be nests, and default to `state_shape` and `state_dtype`.
        """
        batch = shape_of("get_initial_states", flatten(batch_ref)[0])[batch_dim_idx]
        shapes = _with_batch(self.state_shape if shape is None else shape, batch)
        if dtype is None:
            try:
                dtype = self.state_dtype
            except NotImplementedError:
                dtype = dtypes.get_default_dtype()
        if len(flatten(dtype)) == 1:
            return map_structure(lambda of: full(of.sizes, init_value, flatten(dtype)[0]), shapes)
        return map_structure(lambda of, kind: full(of.sizes, init_value, kind), shapes, dtype)

    @property
    def state_shape(self) -> Any:
        """The shape of the state without its batch axis, or a nest of such shapes."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """The dtype of the states, or a nest of dtypes. If it is not defined, the default one."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_dtype")


class _Shape:
    """A shape that counts as one leaf of a nest."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes


def _with_batch(shapes: Any, batch: int) -> Any:
    if isinstance(shapes, dict):
        return {key: _with_batch(shape, batch) for key, shape in shapes.items()}
    if not is_sequence(shapes):
        raise invalid("get_initial_states", "a shape, or a nest of shapes", repr(shapes))
    if not all(isinstance(size, int | Dim) for size in shapes):
        parts = [_with_batch(shape, batch) for shape in shapes]
        return parts if isinstance(shapes, list) else tuple(parts)
    has_batch = len(shapes) > 0 and shapes[0] == -1
    return _Shape([batch, *(shapes[1:] if has_batch else shapes)])


class FusibleCell(RNNCellBase):
    """A cell that the op `recur` can run over a whole sequence."""

    def __init__(
        self,
        kind: CellKind,
        input_size: int,
        hidden_size: int,
        weight_attrs: tuple[AttrLike, AttrLike],
        bias_attrs: tuple[AttrLike, AttrLike],
        proj_size: int = 0,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        if hidden_size <= 0:
            raise invalid(type(self).__name__, "a positive hidden_size", hidden_size)
        if not 0 <= proj_size < hidden_size:
            raise invalid(type(self).__name__, f"a proj_size in [0, {hidden_size})", proj_size)
        self._kind = kind
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.proj_size = proj_size
        width = GATE_COUNTS[kind] * hidden_size
        self.weight_ih = self._create([width, input_size], weight_attrs[0])
        self.weight_hh = self._create([width, proj_size or hidden_size], weight_attrs[1])
        self.bias_ih = self._create([width], bias_attrs[0])
        self.bias_hh = self._create([width], bias_attrs[1])
        if proj_size:
            self.weight_ho = self._create([hidden_size, proj_size], weight_attrs[1])

    def _create(self, shape: list[int], attr: AttrLike) -> Any:
        is_bias, bound = len(shape) == 1, 1 / math.sqrt(self.hidden_size)
        if attr is False:  # Paddle's checkpoints still hold such a parameter, frozen.
            attr = ParamAttr(initializer=Constant(0.0 if is_bias else 1.0), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        hidden, cell = self._unpacked(states, inputs, 0)
        given = weighted(inputs, self.weight_ih, self.bias_ih)
        hidden, cell = cell_step(given, hidden, cell, *self._recurrent_weights(), self._kind)
        return hidden, hidden if cell is None else (hidden, cell)

    def _run_sequence(
        self, inputs: Tensor, states: Any, lengths: Tensor | None, reverse: bool
    ) -> tuple[Tensor, Any]:
        """`forward` for each step of `inputs`, [steps, batch, features]."""
        hidden, cell = self._unpacked(states, inputs, 1)
        weight, bias, projection = self._recurrent_weights()
        if self._kind == "gru" or bias is None or self.bias_ih is None:
            given = weighted(inputs, self.weight_ih, self.bias_ih)
        else:  # Then `recur` sums the gradient of both biases on its way.
            given, bias = weighted(inputs, self.weight_ih, None), bias + self.bias_ih
        outputs, hidden, cell, _, _ = recur(
            given, hidden, cell, weight, bias, projection, lengths, self._kind, bool(reverse)
        )
        return outputs, hidden if cell is None else (hidden, cell)

    def _recurrent_weights(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        return self.weight_hh, self.bias_hh, self.weight_ho if self.proj_size else None

    @beside_inputs
    def _unpacked(self, states: Any, inputs: Tensor, batch_axis: int) -> tuple[Tensor, Any]:
        op = type(self).__name__
        if states is None:
            states = self.get_initial_states(inputs, None, dtype_of(op, inputs), 0.0, batch_axis)
        parts, count = flatten(states), 2 if self._kind == "lstm" else 1
        if len(parts) != count:
            raise invalid(op, f"{count} state tensors", len(parts))
        return parts[0], parts[1] if count == 2 else None

    @property
    def state_shape(self) -> Any:
        if self._kind == "lstm":
            return (self.proj_size or self.hidden_size,), (self.hidden_size,)
        return (self.hidden_size,)

    def extra_repr(self) -> str:
        activation = ", activation=relu" if self._kind == "relu" else ""
        return f"{self.input_size}, {self.hidden_size}{activation}"


class SimpleRNNCell(FusibleCell):
    """An Elman cell: the tanh or ReLU of an affine map of the input and the hidden state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise invalid("SimpleRNNCell", "the activation 'tanh' or 'relu'", repr(activation))
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)
        kind: CellKind = "tanh" if activation == "tanh" else "relu"
        super().__init__(kind, input_size, hidden_size, weights, biases)
        self.activation = activation


class LSTMCell(FusibleCell):
    """A long short-term memory, whose states are `(hidden, cell)`.

    The weights' rows are the input, forget, candidate and output gates. With `proj_size`, a last
    linear map makes the hidden state that small.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)
        super().__init__("lstm", input_size, hidden_size, weights, biases, proj_size)


class GRUCell(FusibleCell):
    """A gated recurrent unit. The weights' rows are the reset, update and candidate gates."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        weights, biases = (weight_ih_attr, weight_hh_attr), (bias_ih_attr, bias_hh_attr)
        super().__init__("gru", input_size, hidden_size, weights, biases)
