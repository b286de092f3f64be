"""Generating sequences, a step at a time. It is here so that `to_static` converts its loop."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.foundation.structures import flatten, map_structure
from oarlock.nn.attending import positions
from oarlock.nn.functional.activation import log_softmax
from oarlock.nn.layers.unrolling import History, choose_rows, swap_batch_and_time
from oarlock.ops.beams import gather_tree
from oarlock.ops.comparison import where
from oarlock.ops.gather import take_at
from oarlock.ops.memory import broadcast, cast, full
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import shape_of, widened
from oarlock.tensor.search import topk

__all__ = ["BeamSearchDecoder", "Decoder", "dynamic_decode"]

# The log-probability of what must not be chosen. Being finite, it keeps sums of scores comparable.
_RULED_OUT = -1e9


class Decoder:
    """What `dynamic_decode` runs. Inputs, outputs and states may be nests of tensors."""

    @beside_inputs
    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """The first inputs, the first states, and which sequences are finished."""
        raise NotImplementedError

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """One step's outputs, the next states, the next inputs, and which are now finished."""
        raise NotImplementedError

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The outputs, stacked with time first, and the states, as the caller should get them."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` remembers what has finished, as it must if it reorders sequences."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest sequences of a cell's outputs, for `dynamic_decode`.

    `embedding_fn` turns ids into the cell's inputs, and `output_fn` its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        """One step's choices, each [batch, beams]."""

        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        """The search so far. Each tensor's first axes are [batch, beams]."""

        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Callable[..., Any],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[..., Any] | None = None,
        output_fn: Callable[..., Any] | None = None,
    ) -> None:
        if beam_size < 1:
            raise invalid("BeamSearchDecoder", "a positive beam_size", beam_size)
        self.cell = cell
        self.start_token = start_token
        self.end_token = end_token
        self.beam_size = beam_size
        self.embedding_fn = embedding_fn
        self.output_fn = output_fn

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """`x` with each row repeated for every beam, as the cell's other inputs need."""
        return _per_beam(x, beam_size).flatten(0, 1)

    @beside_inputs
    def initialize(self, initial_cell_states: Any) -> tuple[Any, StateWrapper, Tensor]:
        shape = shape_of("BeamSearchDecoder", flatten(initial_cell_states)[0])[0], self.beam_size
        # The beams start out alike, so only one may count.
        certain = full(shape, 0, dtypes.default_float())
        states = self.StateWrapper(
            map_structure(self._expand_to_beam_size, initial_cell_states),
            where(positions(self.beam_size) == 0, certain, _RULED_OUT),
            full(shape, False, dtypes.BOOL),
            full(shape, 0, dtypes.INT64),
        )
        return self._embedded(full(shape, self.start_token, dtypes.INT64)), states, states.finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        merged = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        logits, cell_states = map_structure(self._split_batch_beams, self.cell(*merged, **kwargs))
        if self.output_fn is not None:
            logits = self.output_fn(logits)
        chosen, states = self._beam_search_step(time, logits, cell_states, states)
        return chosen, states, self._embedded(chosen.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """Each beam's ids, [steps, batch, beams], and the states."""
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        return True

    # Subclasses written for Paddle call the next four by these names.

    @beside_inputs
    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: StateWrapper
    ) -> tuple[OutputWrapper, StateWrapper]:
        batch, beams, tokens = logits._data.shape
        if not 0 <= self.end_token < tokens:
            raise invalid("BeamSearchDecoder", f"an end_token in [0, {tokens})", self.end_token)
        log_probs = log_softmax(widened(logits))
        # A finished beam goes on with the end token, at no cost.
        certain = full((), 0, log_probs._data.dtype)
        after_end = where(positions(tokens) == self.end_token, certain, _RULED_OUT)
        log_probs = where(beam_state.finished.unsqueeze(2), after_end, log_probs)
        totals = log_probs + beam_state.log_probs.unsqueeze(2)
        scores, choices = topk(reshaped(totals, (batch, beams * tokens)), beams)
        parents, ids = choices // tokens, choices % tokens
        rows = reshaped(positions(batch), (batch, 1))
        cell_states, finished, lengths = map_structure(
            lambda x: take_at(x, [rows, parents]),
            (next_cell_states, beam_state.finished, beam_state.lengths),
        )
        lengths = lengths + cast(~finished, dtypes.INT64)
        states = self.StateWrapper(cell_states, scores, finished | (ids == self.end_token), lengths)
        return self.OutputWrapper(scores, ids, parents), states

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return _per_beam(x, self.beam_size)

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        shape = x._data.shape
        return reshaped(x, (shape[0] // self.beam_size, self.beam_size, *shape[1:]))

    def _embedded(self, ids: Tensor) -> Any:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)


def _per_beam(x: Tensor, beams: int) -> Tensor:
    shape = shape_of("BeamSearchDecoder", x)
    return broadcast(x.unsqueeze(1), (shape[0], beams, *shape[1:]))


class _Progress(NamedTuple):
    time: Tensor
    inputs: Any
    states: Any
    finished: Tensor
    lengths: Tensor


@beside_inputs
def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Run `decoder` until every sequence has finished, or step number `max_step_num` has run.

    Returns all steps' outputs, the last states and, with `return_length`, the lengths.
    `impute_finished` freezes a finished sequence's states. The steps get `kwargs`. `is_test` is a
    hint about memory, and changes no result.
    """

    def advance(now: _Progress) -> tuple[Any, _Progress]:
        outputs, states, inputs, finished = decoder.step(now.time, now.inputs, now.states, **kwargs)
        if decoder.tracks_own_finished:
            lengths = getattr(states, "lengths", now.lengths)
        else:
            finished = finished | now.finished
            lengths = now.lengths + cast(~finished, dtypes.INT64)
            if impute_finished:
                states = choose_rows(finished, now.states, states)
        return outputs, _Progress(now.time + 1, inputs, states, finished, lengths)

    inputs, states, finished = decoder.initialize(inits)
    time, lengths = full((1,), 0, dtypes.INT64), full(finished._data.shape, 0, dtypes.INT64)
    outputs, now = advance(_Progress(time, inputs, states, finished, lengths))
    history = History(outputs)
    while not now.finished.all() and (max_step_num is None or now.time <= max_step_num):
        outputs, now = advance(now)
        history.append(outputs)
    outputs, states = history.stacked(), now.states
    with contextlib.suppress(NotImplementedError):  # How a decoder says that it has no last word.
        outputs, states = decoder.finalize(outputs, states, now.lengths)
    if not output_time_major:
        outputs = map_structure(swap_batch_and_time, outputs)
    return (outputs, states, now.lengths) if return_length else (outputs, states)
