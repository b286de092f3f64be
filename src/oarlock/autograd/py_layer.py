"""Functions whose gradient the program writes itself."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.autograd import anomaly
from oarlock.autograd.arguments import check_gradient
from oarlock.autograd.py_layer_context import (
    Origin,
    Provenance,
    PyLayerContext,
    Unrecorded,
    connect,
    replace_tensors,
    seal,
)
from oarlock.core import mutation, views
from oarlock.core.engine import freed_error
from oarlock.core.junction import Bundle, Junction
from oarlock.core.mode import Mode, current_mode, recording_as
from oarlock.core.node import Edges, Gradients, Node
from oarlock.core.ownership import exclusive
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.views import with_edge
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INEXACT, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.memory import clone, zeros

__all__ = ["Function", "PyLayer"]


class PyLayer:
    """Subclass this with a static `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. Nothing in here is recorded."""
        raise NotImplementedError("PyLayer: needs a subclass that defines forward")

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> Any:
        """Take a gradient per tensor output, and return a gradient or None per tensor argument."""
        raise NotImplementedError("PyLayer: needs a subclass that defines backward")

    @classmethod
    def apply(cls, /, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its gradient."""
        ctx, mode = PyLayerContext(), current_mode()
        arguments = [*args, *_in_declared_order(cls.forward, kwargs)]
        inputs = _flatten(arguments)
        edges = tuple(x._edge for x in inputs)
        if not (mode.recording and any(edges)):
            with recording_as(False):
                return cls.forward(ctx, *args, **kwargs)

        node = _PyLayerNode(cls, edges, _slots(arguments))
        health = anomaly.health_of(arguments) if anomaly.is_detecting() else None
        writes = [mutation.count_writes(x) for x in inputs]
        with recording_as(False):
            result = cls.forward(ctx, *args, **kwargs)
        unwritten = [
            x for x, n in zip(inputs, writes, strict=True) if mutation.count_writes(x) == n
        ]
        results = result if isinstance(result, list | tuple) else (result,)
        if health is not None:
            anomaly.inspect_call(node.name, health, results, node)
        node.output_slots = _slots(results)
        if not node.output_slots:
            needs = "to return a Tensor, or a list or tuple that holds one"
            raise invalid(f"{node.name}.forward", needs, type(result).__name__)
        outputs = _record(node, ctx, mode, inputs, unwritten, _flatten(results))
        remaining = iter(outputs)
        return _map_results(lambda _: next(remaining), result)


Function = PyLayer


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that cannot be differentiated, so that trying to is an error."""

    @functools.wraps(backward)
    def unrecorded(ctx: PyLayerContext, *grads: Any) -> Any:
        with recording_as(False):
            return _map_results(views.detach, backward(ctx, *grads))

    return unrecorded


class _Slot(NamedTuple):
    """An argument or a result that is a tensor, or a list that holds some."""

    is_list: bool
    types: list[tuple[Shape, NumpyDType]]


def _members(value: Any) -> list[Tensor]:
    items = value if isinstance(value, list | tuple) else (value,)
    return [item for item in items if isinstance(item, Tensor)]


def _flatten(values: Sequence[Any]) -> list[Tensor]:
    return [tensor for value in values for tensor in _members(value)]


def _slots(values: Sequence[Any]) -> list[_Slot]:
    return [
        _Slot(not isinstance(value, Tensor), [(x._data.shape, x._data.dtype) for x in members])
        for value in values
        if (members := _members(value))
    ]


def _map_results(function: Callable[[Tensor], Tensor], value: Any, depth: int = 2) -> Any:
    """`value` with `function` applied to the tensors that count as outputs."""
    if isinstance(value, Tensor):
        return function(value)
    if depth and isinstance(value, list | tuple):
        items = [_map_results(function, item, depth - 1) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return getattr(value, "_make", type(value))(items)
    return value


def _in_declared_order(forward: Callable[..., Any], kwargs: dict[str, Any]) -> list[Any]:
    if len(kwargs) < 2:
        return list(kwargs.values())
    rank = {name: position for position, name in enumerate(inspect.signature(forward).parameters)}
    return [kwargs[name] for name in sorted(kwargs, key=lambda name: rank.get(name, len(rank)))]


def _among(tensor: Tensor, tensors: Sequence[Tensor]) -> bool:
    return any(tensor is other for other in tensors)


def _swapped(old: Tensor, new: Tensor, tensor: Tensor) -> Tensor:
    return new if tensor is old else tensor


def _record(
    node: _PyLayerNode,
    ctx: PyLayerContext,
    mode: Mode,
    inputs: list[Tensor],
    unwritten: list[Tensor],
    returned: list[Tensor],
) -> list[Tensor]:
    """Put a finished forward in the graph, and return what the caller gets for `returned`."""
    origins: list[tuple[Tensor, Origin]] = [(x, "known") for x in unwritten]
    origins += [(x, "known") for x in ctx._non_differentiable]
    in_use = {storage_of(x) for x in inputs}
    outputs: list[Tensor] = []
    replaced: list[tuple[Tensor, Node]] = []
    differentiable: dict[int, Tensor] = {}
    for position, tensor in enumerate(returned):
        data = tensor._data
        if data.dtype not in INEXACT or _among(tensor, ctx._non_differentiable):
            outputs.append(tensor if tensor._edge is None else views.detach(tensor))
            continue
        port = node.port(position, data.shape, data.dtype)
        differentiable[position] = tensor
        is_unchanged = _among(tensor, unwritten)
        if (
            _among(tensor, inputs)
            and not _among(tensor, [*ctx._not_inplace, *outputs])
            and not (is_unchanged and views.base_of(tensor) is not tensor)
        ):
            mutation.check_not_leaf(node.name, mode, tensor, value_needs_gradient=True)
            replaced.append((tensor, port))
            outputs.append(tensor)
            # The context must not hold a tensor that is about to point at it.
            twin = with_edge(tensor, tensor._edge if is_unchanged else None)
            replace_tensors(ctx, functools.partial(_swapped, tensor, twin))
            origins.append((twin, "known" if is_unchanged else position))
            continue
        # Two tensors over one memory with unrelated histories would disagree after a write.
        own = clone(views.detach(tensor)) if storage_of(tensor) in in_use else tensor
        outputs.append(with_edge(own, port))
        in_use.add(storage_of(tensor))
        origins.append((tensor, position))
    seal(ctx, Provenance(node.name, origins), mode)
    node.saved = ctx
    if mode.interceptor is not None:
        mode.interceptor.record_junction(node, differentiable)
    for tensor, edge in replaced:
        mutation.record_write(mode, tensor, wrap(tensor._data, edge), value_is_private=True)
    return outputs


class _PyLayerNode(Junction):
    __slots__ = ("name", "layer", "input_slots", "output_slots")
    output_slots: list[_Slot]

    def __init__(self, layer: type[PyLayer], edges: Edges, input_slots: list[_Slot]) -> None:
        super().__init__(edges)
        self.name = layer.__name__
        self.layer = layer
        self.input_slots = input_slots

    def backward(self, grad: Bundle, edges: Edges) -> Gradients:
        ctx = self.saved
        if ctx is None:
            raise freed_error(self)
        if not current_mode().recording:
            return self._run(ctx, grad, edges)

        # Each result depends on these, so one with no edge shows that backward left the graph.
        sources = list(self.edges)
        for position, arrived in grad.items():
            edge = arrived._edge or Node((), arrived._data.shape, arrived._data.dtype)
            grad[position] = with_edge(arrived, edge)
            sources.append(edge)
        ctx, is_complete = connect(ctx, self)
        reason = (
            f"{self.name}: a second derivative needs a backward made of recorded ops on its "
            "arguments and the saved tensors, without NumPy, no_grad() or a graph of its own."
        )
        return [
            result
            if result is None or (is_complete and result._edge is not None)
            else with_edge(result, Unrecorded(sources, result, reason))
            for result in self._run(ctx, grad, edges)
        ]

    def _run(self, ctx: PyLayerContext, grads: Bundle, edges: Edges) -> Gradients:
        holders = self._checked(self.layer.backward(ctx, *self._arguments(ctx, grads)))
        # A backward may return a buffer that it fills again on its next call.
        return [
            exclusive(holder) if holder and edge is not None else None
            for holder, edge in zip(holders, edges, strict=True)
        ]

    def _arguments(self, ctx: PyLayerContext, grads: Bundle) -> list[Any]:
        arguments: list[Any] = []
        positions = itertools.count()
        for slot in self.output_slots:
            members: list[Tensor | None] = []
            for (shape, dtype), position in zip(slot.types, positions, strict=False):
                if position in grads:
                    members.append(exclusive([grads.pop(position)]))
                else:
                    members.append(zeros(shape, dtype) if ctx._materializes_grads else None)
            arguments.append(members if slot.is_list else members[0])
        return arguments

    def _checked(self, returned: Any) -> list[list[Tensor]]:
        """For each edge, a list that holds its gradient or nothing."""
        op, slots = f"{self.name}.backward", self.input_slots
        is_one_list = len(slots) == 1 and slots[0].is_list and isinstance(returned, list | tuple)
        if is_one_list and not any(isinstance(item, list | tuple) for item in returned):
            results = [returned]
        else:
            results = list(returned) if isinstance(returned, list | tuple) else [returned]
        covered = sum(len(slot.types) for slot in slots[: len(results)])
        # Gradients may be left off the end only for tensors that need none.
        if len(results) > len(slots) or any(self.edges[covered:]):
            needs = f"to return {len(slots)} gradient(s), one per tensor argument"
            raise invalid(op, needs, len(results))
        holders: list[list[Tensor]] = []
        for slot, result in itertools.zip_longest(slots, results):
            members = [result] * len(slot.types) if result is None or not slot.is_list else result
            if not isinstance(members, list | tuple):
                raise wrong_type(op, "to return a list for a list argument", type(result).__name__)
            if len(members) != len(slot.types):
                needs = f"to return {len(slot.types)} gradient(s) for a list of that many tensors"
                raise invalid(op, needs, len(members))
            for member, (shape, _) in zip(members, slot.types, strict=True):
                is_used = member is not None and self.edges[len(holders)] is not None
                if is_used:
                    check_gradient(op, f"the gradient of tensor {len(holders)}", member, shape)
                holders.append([member] if is_used else [])
        return holders
