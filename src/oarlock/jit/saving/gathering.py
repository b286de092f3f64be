"""Finding what to save of a layer or a function: its methods, in both modes, and their weights."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.shared.arrays import library_of
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.saving.contents import Contents, Method, Role, Trace, Weight
from oarlock.jit.saving.tracing import Call, LiveTrace, input_names, trace_call
from oarlock.jit.saving.translated_layer import TranslatedLayer
from oarlock.jit.static_function import StaticFunction
from oarlock.jit.templates import map_leaves
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import Parameter

# Warnings point at the caller of `jit.save`.
_STACK_LEVEL = 4


def gather(target: Any, input_spec: Sequence[Any] | None, *, skip_forward: bool) -> Contents:
    """`target` is a Layer or a function. It is left as it was."""
    layer = _layer_of(target)
    weights, methods = _Weights(layer), {}
    for name, source in _sources(target, input_spec).items():
        if name == "forward" and skip_forward:
            continue
        if isinstance(source, Method):
            methods[name] = weights.carry_over(source)
        else:
            spec = input_spec if name == "forward" else None
            call = _call_of("jit.save", target, name, source, spec)
            method, names = _trace_modes(name, call, layer, weights), tuple(input_names(call))
            if len(set(names)) == len(names) == method.evaluating.argument_count:
                method = dataclasses.replace(method, input_names=names)
            methods[name] = method
    if not methods:
        raise invalid("jit.save", "a method to save", "none but the forward that is skipped")
    return Contents(weights.used(), methods)


def gather_forward(
    op: str, target: Any, input_spec: Sequence[Any] | None
) -> tuple[Trace, list[Array], Call | None]:
    """For formats that hold `forward` in eval mode alone: its trace, its weights, and the call.

    A loaded method has no call. A batch size that no spec opened is fixed if guards hang on it.
    """
    layer, call = _layer_of(target), None
    weights = _Weights(layer)
    source = _sources(target, input_spec).get("forward")
    if source is None:
        raise invalid(op, "a layer with a forward", type(target).__name__)
    if isinstance(source, Method):
        trace = weights.carry_over(source).evaluating
    else:
        call = _call_of(op, target, "forward", source, input_spec)
        with contextlib.nullcontext() if layer is None else _mode(layer, training=False):
            live = trace_call(call)
            if call.is_example and live.graph.guards:
                live = trace_call(call._replace(is_example=False))
        trace = weights.name(live)
    return trace, weights.arrays(trace.weights), call


def _layer_of(target: Any) -> Layer | None:
    """The layer whose modes and keys apply."""
    owner = getattr(getattr(target, "dygraph_function", target), "__self__", target)
    return owner if isinstance(owner, Layer) else None


def _sources(target: Any, input_spec: Sequence[Any] | None) -> dict[str, Any]:
    """For each method, a function to trace or a `Method` that was loaded."""
    if not isinstance(target, Layer):
        return {"forward": target}
    sources: dict[str, Any] = {}
    if isinstance(target, TranslatedLayer):
        sources |= target._sources_to_save()
    for name in dir(target):
        # Statically, so that no property runs.
        member = inspect.getattr_static(target, name, None)
        if isinstance(getattr(member, "__func__", member), StaticFunction):
            sources[name] = getattr(target, name)
    if not isinstance(target, TranslatedLayer):
        if not sources or type(target).forward is not Layer.forward or "forward" in vars(target):
            sources["forward"] = target.forward
    elif input_spec is not None or _has_hooks(target) or "forward" in vars(target):
        sources["forward"] = target.forward
    return sources


def _has_hooks(target: Any) -> bool:
    return isinstance(target, Layer) and bool(
        target._forward_pre_hooks or target._forward_post_hooks
    )


def _call_of(
    op: str, target: Any, name: str, function: Any, input_spec: Sequence[Any] | None
) -> Call:
    last_call = None
    kwargs: dict[str, Any]
    if isinstance(function, StaticFunction):
        input_spec = function._input_spec if input_spec is None else input_spec
        function, last_call = function.dygraph_function, function._last_call
    if input_spec is not None:
        leaves: list[Any] = []
        map_leaves(leaves.append, input_spec)
        is_example = not any(isinstance(leaf, InputSpec) for leaf in leaves)
        args, kwargs = map_leaves(_as_spec, tuple(input_spec)), {}
    elif last_call is not None:
        args, kwargs = _by_position(function, *last_call)
        is_example = True
    else:
        args, kwargs, is_example = (), {}, False
        if inspect.signature(function).parameters:
            needs = f"an input_spec for {name}, or a call of it after to_static"
            raise invalid(op, needs, "neither")
    return Call(
        target if name == "forward" and _has_hooks(target) else function, args, kwargs, is_example
    )


def _as_spec(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return InputSpec.from_numpy(leaf)
    return InputSpec.from_tensor(leaf) if isinstance(leaf, Tensor) else leaf


def _by_position(function: Any, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The loaded method takes its tensors in the order of the parameters, not that of the call."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    if bound.kwargs:
        bound.apply_defaults()
    return bound.args, bound.kwargs


def _trace_modes(name: str, call: Call, layer: Layer | None, weights: _Weights) -> Method:
    if layer is None:
        only = weights.name(trace_call(call))
        return Method(only, only)
    with _mode(layer, training=False):
        evaluating = weights.name(trace_call(call))
    try:
        # A layer that is training may have parts that it keeps in eval mode on purpose.
        with contextlib.nullcontext() if layer.training else _mode(layer, training=True):
            training = trace_call(call)
    except Exception as error:  # Many models need labels to train, which their spec leaves out.
        reason = f"{type(error).__name__}: {error}"
        if layer.training:
            message = f"jit.save: {name} is saved for eval mode only, because of {reason}"
            warnings.warn(message, stacklevel=_STACK_LEVEL)
        return Method(evaluating, reason)
    return Method(evaluating, weights.name(training))


@contextlib.contextmanager
def _mode(layer: Layer, *, training: bool) -> Iterator[None]:
    """Sets the flags alone: an override of `train` or `eval` may do what cannot be undone."""
    flags = [(each, each.training) for each in layer.sublayers(include_self=True)]
    Layer.train(layer, training)
    try:
        yield
    finally:
        for each, flag in flags:
            each.training = flag


def _may_overlap(first: Array, second: Array) -> bool:
    return bool(library_of(first).may_share_memory(first, second))


class _Weights:
    """Gives keys to the tensors that graphs capture: a layer's own, and new ones for the rest."""

    def __init__(self, layer: Layer | None) -> None:
        self._by_key: dict[str, Tensor] = {}
        self._persistent: set[str] = set()
        if layer is not None:
            self._by_key |= Layer.state_dict(layer, use_hook=False)
            self._persistent.update(self._by_key)
            self._by_key |= layer.named_buffers(remove_duplicate=False)
        self._keys: dict[Tensor, list[str]] = {}
        for key, tensor in self._by_key.items():
            self._keys.setdefault(tensor, []).append(key)
        self._used: set[str] = set()
        self._new_keys = (f"captured_{number}" for number in itertools.count())

    def name(self, live: LiveTrace) -> Trace:
        return Trace(live.graph, tuple(map(self._key_of, live.weights)), live.updated)

    def carry_over(self, method: Method) -> Method:
        """A loaded method, on the tensors that its layer has now."""

        def renamed(trace: Trace) -> Trace:
            tensors = [self._by_key[key] for key in trace.weights]
            return self.name(LiveTrace(trace.graph, tensors, trace.updated))

        training = method.training if isinstance(method.training, str) else renamed(method.training)
        return Method(renamed(method.evaluating), training, method.input_names)

    def _key_of(self, tensor: Tensor) -> str:
        if tensor not in self._keys:
            self._keys[tensor] = [next(key for key in self._new_keys if key not in self._by_key)]
        self._used.add(key := self._keys[tensor][0])
        return key

    def arrays(self, keys: Sequence[str]) -> list[Array]:
        tensors = {own[0]: tensor for tensor, own in self._keys.items()}
        return [devices.on_host(tensors[key]._data) for key in keys]

    def used(self) -> list[Weight]:
        used = {tensor: keys for tensor, keys in self._keys.items() if keys[0] in self._used}
        sharers: dict[int, list[Tensor]] = {}
        for tensor, keys in used.items():
            others = sharers.setdefault(id(tensor._storage or tensor), [])
            if twin := next(
                (used[x][0] for x in others if _may_overlap(x._data, tensor._data)), None
            ):
                message = f"jit.save: {twin} and {keys[0]} share memory, but will be loaded apart"
                warnings.warn(message, stacklevel=_STACK_LEVEL)
            others.append(tensor)
        return [
            Weight(
                tuple(keys),
                x.name,
                self._role(x, keys),
                x._edge is not None and x.is_leaf,
                devices.on_host(x._data),
            )
            for x, keys in used.items()
        ]

    def _role(self, tensor: Tensor, keys: list[str]) -> Role:
        if isinstance(tensor, Parameter):
            return "parameter"
        return "transient_buffer" if self._persistent.isdisjoint(keys) else "buffer"
