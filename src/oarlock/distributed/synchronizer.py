"""Ties a model to a `Reducer`. `to_static` rewrites `DataParallel` itself, and not this."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.autograd.nesting import map_nested, tensors_in
from oarlock.backends.devices import device_of
from oarlock.backends.mpi.channel import Channel
from oarlock.core.known_values import is_tracing
from oarlock.core.mode import current_mode
from oarlock.core.mutation import count_writes
from oarlock.core.node import Leaf
from oarlock.core.tensor import Tensor
from oarlock.distributed.buckets import Slot
from oarlock.distributed.groups import Group, channel_of, get_world_size
from oarlock.distributed.reducer import Reducer
from oarlock.distributed.replicas import copy_first_replica
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import invalid
from oarlock.nn.layer import Layer

_OP = "DataParallel"


class Synchronizer:
    def __init__(
        self, model: Layer, group: Group | None, bucket_bytes: tuple[float, float]
    ) -> None:
        self._model, self._group, self._bucket_bytes = model, group, bucket_bytes
        self._reducer: Reducer | None = None
        self._channel: Channel | None = None
        self._parameters: list[Tensor] = []
        # By id: the parameters that the latest forward trained, though they may be frozen by now.
        self._trained: dict[int, Tensor] = {}
        # By id: a parameter, its name, and the order of its gradient's axes in a bucket.
        self._known: dict[int, tuple[Tensor, str, tuple[int, ...]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, which may only ever be evaluated, connects when it first trains."""
        return Synchronizer, (self._model, self._group, self._bucket_bytes)

    def connect(self) -> None:
        if self._watching() is not None:
            self.channel()

    def channel(self) -> Channel:
        """The first call, which all ranks make, gives them the first one's state."""
        if self._channel is None:
            parent = channel_of(_OP, self._group)
            named = {name: x for name, x in self._model.named_parameters() if _is_shared(x)}
            # The buffers that `state_dict` leaves out are often caches, which may differ in shape.
            state = {name: x for name, x in self._model.state_dict().items() if _is_shared(x)}
            orders = copy_first_replica(parent, state | named)
            self._known = {id(x): (x, name, orders[name]) for name, x in named.items()}
            # A channel of its own keeps the buckets apart from what the model sends meanwhile.
            name = f"{parent.name}.{parent.collectives}"
            self._channel = parent.subset(name, parent.ranks, parent.timeout)
            assert self._channel is not None
        return self._channel

    def slots(self) -> list[Slot]:
        """The gradients to average now. Between steps, parameters may be frozen or converted."""
        slots = []
        for name, parameter in self._model.named_parameters():
            leaf = parameter._leaf if id(parameter) in self._trained else parameter._edge
            if isinstance(leaf, Leaf) and _is_shared(parameter):
                _, name, order = self._known.get(id(parameter), (None, name, None))
                if order is None or len(order) != len(leaf.shape):
                    needs = "the parameters that the model had when it was wrapped; wrap it again"
                    raise invalid(_OP, needs, f"a new one, {name}")
                slots.append(Slot(name, leaf, order, device_of(parameter._data)))
        return slots

    def count_updates(self) -> int:
        return sum(map(count_writes, self._trained.values()))

    def call(self, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Run the model eagerly, or its graph, and prepare for the backward."""
        if not current_mode().recording or (reducer := self._watching()) is None:
            return forward(*args, **kwargs)
        self._prepare()
        # What a backward inside the forward adds is averaged with the rest, later.
        with self.paused():
            outputs = forward(*args, **kwargs)
        reducer.note_forward()
        return outputs if reducer.pauses else _watched(outputs, reducer)

    def note_forward(self) -> None:
        if (reducer := self._watching()) is not None:
            if current_mode().recording and not is_tracing():
                self._prepare()
            reducer.note_forward()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        if (reducer := self._watching()) is None:
            yield
            return
        reducer.pauses += 1
        try:
            yield
        finally:
            reducer.pauses -= 1

    def _prepare(self) -> None:
        if self._model.training:  # A copy in evaluation mode waits to see if a backward comes.
            self.channel()
        self._trained = {id(x): x for x in self._parameters if x._edge is not None}

    def _watching(self) -> Reducer | None:
        """None if this rank is alone. It sends nothing."""
        if self._reducer is None and get_world_size(self._group) != 1:
            self._reducer = Reducer(self, self._bucket_bytes)
            self._parameters = list(filter(_is_shared, self._model.parameters()))
            for parameter in self._parameters:
                if parameter._leaf is None and parameter._data.dtype in INEXACT:
                    # It is frozen, but may be thawed later.
                    parameter._leaf = Leaf(parameter._data.shape, parameter._data.dtype)
                if parameter._leaf is not None:
                    self._reducer.watch_parameter(parameter._leaf)
        return self._reducer


def _is_shared(tensor: Tensor) -> bool:
    """Programs mark a parameter that each rank keeps to itself, such as one of its experts'."""
    return not getattr(tensor, "no_sync", False)


def _watched(outputs: Any, reducer: Reducer) -> Any:
    if all(output.is_leaf for output in tensors_in(outputs)):
        outputs = map_nested(_with_a_node, outputs)
    for output in tensors_in(outputs):
        if output._edge is not None and not output.is_leaf:
            reducer.watch_output(output._edge)
    return outputs


def _with_a_node(leaf: Tensor) -> Tensor:
    """This rank has used no parameter, but must take part in the others' backward."""
    if leaf._data.dtype not in INEXACT:
        return leaf
    if leaf._edge is None:
        leaf = leaf.clone()
        leaf.stop_gradient = False
    return leaf.clone()
