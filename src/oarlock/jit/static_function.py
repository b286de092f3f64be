"""`to_static`: a function that runs as a compiled graph, traced again only when it must be."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import sys
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from oarlock.compiler import to_dot
from oarlock.core.graph import Graph
from oarlock.core.tensor import Tensor
from oarlock.foundation import settings
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.jit.calling import Wrapper, callee
from oarlock.jit.errors import ConversionError, ConversionWarning, cannot_convert
from oarlock.jit.input_spec import InputSpec
from oarlock.jit.locking import TRACE_LOCK
from oarlock.jit.placing import record_on_its_device
from oarlock.jit.recording import place_of
from oarlock.jit.replaying import Replay
from oarlock.jit.rewriting.functions import rewrite
from oarlock.jit.session import current_session
from oarlock.jit.templates import children, map_leaves
from oarlock.nn.layer import Layer
from oarlock.tensor.creation import to_tensor

_MOST_TRACES = 32
# A function that keeps retracing runs out of patience, and each reuse of a trace wins some back.
_PATIENCE = 64
_COST_OF_NEW_STATE, _COST_OF_NEW_ARGUMENTS = 8, 2

_is_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, converted functions run eagerly until this is called with True."""
    global _is_enabled
    if not isinstance(enable_to_static_bool, bool):
        raise wrong_type("enable_to_static", "True or False", repr(enable_to_static_bool))
    _is_enabled = enable_to_static_bool


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: None = None,
    backend: str | None = "CINN",
    **kwargs: Any,
) -> Any:
    """Convert a function, a method or a Layer, which is returned with its `forward` converted.

    With `full_graph=True`, what cannot be converted is an error. By default it is one warning, and
    the function runs eagerly. Both of Paddle's backends, None and "CINN", mean Oarlock's compiler.
    """
    full_graph = bool(kwargs.pop("full_graph", False))
    if kwargs:
        raise unsupported("to_static", f"the option {next(iter(kwargs))!r}")
    if build_strategy is not None or backend not in (None, "CINN"):
        raise unsupported(
            "to_static",
            "a build_strategy" if build_strategy is not None else f"backend {backend!r}",
        )
    if input_spec is not None and not isinstance(input_spec, list | tuple):
        raise wrong_type("to_static", "a list or tuple for input_spec", type(input_spec).__name__)

    def convert(target: Any) -> Any:
        if isinstance(target, Layer):
            target.forward = convert(target.forward)  # type: ignore[method-assign]
            return target
        if isinstance(target, staticmethod | classmethod):
            return type(target)(convert(target.__func__))
        if not callable(target):
            raise wrong_type("to_static", "a function or a Layer", type(target).__name__)
        return StaticFunction(target, input_spec, full_graph)

    return convert if function is None else convert(function)


class StaticFunction(Wrapper):
    """What `to_static` makes of a function."""

    def __init__(
        self, function: Callable[..., Any], input_spec: Sequence[Any] | None, full_graph: bool
    ) -> None:
        if isinstance(function, StaticFunction):
            function = function.dygraph_function
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function = function
        self._input_spec = None if input_spec is None else list(input_spec)
        self._full_graph = full_graph
        self._replays: list[Replay] = []
        self._patience = _PATIENCE
        self._runs_eagerly = False
        self._reasons: deque[str] = deque(maxlen=_MOST_TRACES)
        self._last_call: Any = None

    def __get__(self, instance: Any, owner: type | None = None) -> StaticFunction:
        """Each instance gets a converted method, and so a cache, of its own."""
        if instance is None or isinstance(self.dygraph_function, MethodType):
            return self
        methods = vars(instance).setdefault("_converted_methods", _Methods())
        method = methods.get(self)
        if method is None or method.dygraph_function.__self__ is not instance:
            bound = MethodType(self.dygraph_function, instance)
            method = methods[self] = StaticFunction(bound, self._input_spec, self._full_graph)
        return method  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        return StaticFunction(
            copy.deepcopy(self.dygraph_function, memo), self._input_spec, self._full_graph
        )

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A copy starts without traces. A decorated function goes by name, as a plain one does."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return StaticFunction, (self.dygraph_function, self._input_spec, self._full_graph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if current_session() is not None:
            return callee(self.dygraph_function)(*args, **kwargs)
        if not _is_enabled:
            return self.dygraph_function(*args, **kwargs)
        args = tuple(map(_tensor_if_array, args))
        if kwargs:
            kwargs = {name: _tensor_if_array(each) for name, each in kwargs.items()}
        if self._runs_eagerly:
            return self.dygraph_function(*args, **kwargs)
        try:
            return self._run(*self._by_position(args, kwargs))
        except ConversionError as error:
            if self._full_graph:
                if error.own_error is None:
                    raise
                raise error.own_error from None
            failure = str(error)
        # If this raises too, the fault is the call's, and the function may yet convert.
        result = self.dygraph_function(*args, **kwargs)
        self._runs_eagerly, self._replays = True, []
        warnings.warn(f"{failure} It runs eagerly from now on.", ConversionWarning, stacklevel=2)
        return result

    @functools.cached_property
    def _signature(self) -> inspect.Signature | None:
        try:
            return inspect.signature(self.dygraph_function, follow_wrapped=False)
        except ValueError:
            return None

    def _by_position(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """One spelling for all the ways to make a call, so that they share a trace."""
        if not kwargs or self._signature is None:
            return args, kwargs
        bound = self._signature.bind(*args, **kwargs)
        return bound.args, bound.kwargs

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with TRACE_LOCK:
            for replay in (replays := self._replays):
                if (found := replay.inputs_for(args, kwargs)) is not None:
                    self._patience = min(self._patience + 1, _PATIENCE)
                    if replay is not replays[0]:
                        self._replays = [
                            replay,
                            *(other for other in replays if other is not replay),
                        ]
                    return replay.run(found)
            if replays:
                self._note_retrace(*replays[0].difference(args, kwargs))
        with TRACE_LOCK.alone():
            recording = record_on_its_device(
                self.dygraph_function, args, kwargs, self._dynamic_axes(args, kwargs)
            )
            found, replay = recording.examples, Replay(recording)
            self._replays = [replay, *self._replays[: _MOST_TRACES - 1]]
            self._last_call = map_leaves(_without_data, (args, kwargs))
            return replay.run(found)

    def _note_retrace(self, reason: str, is_about_arguments: bool) -> None:
        self._reasons.append(reason)
        settings.debug("guards", f"{place_of(self.dygraph_function)}: traced again: {reason}")
        self._patience = max(
            self._patience - (_COST_OF_NEW_ARGUMENTS if is_about_arguments else _COST_OF_NEW_STATE),
            0,
        )
        if not self._patience:
            remedy = (
                "Keep what changes in a tensor, and give sizes that change as None in an InputSpec"
            )
            raise cannot_convert(
                f"it keeps being traced again, lately because {reason}",
                remedy,
                place_of(self.dygraph_function),
            )

    def _dynamic_axes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, list[int]]:
        """For each tensor argument, by id, the axes that `input_spec` leaves open."""
        axes: dict[int, list[int]] = {}

        def pair(spec: Any, value: Any) -> None:
            if isinstance(spec, InputSpec) and isinstance(value, Tensor):
                if len(spec.shape) != value.ndim or any(
                    s not in (-1, n) for s, n in zip(spec.shape, value.shape, strict=True)
                ):
                    raise invalid(
                        "to_static", f"an argument that fits {spec}", f"shape {list(value.shape)}"
                    )
                axes[id(value)] = [axis for axis, size in enumerate(spec.shape) if size == -1]
            values = children(value) or {}
            for key, inner in (children(spec) or {}).items():
                pair(inner, values.get(key))

        if self._input_spec:
            bound = inspect.signature(self.dygraph_function).bind(*args, **kwargs)
            bound.apply_defaults()
            pair(self._input_spec, [*bound.args, *bound.kwargs.values()])
        return axes

    @property
    def retrace_reasons(self) -> list[str]:
        """Why each of the latest traces after the first was needed."""
        return list(self._reasons)

    @property
    def code(self) -> str:
        """The function's rewritten source."""
        function: Any = self.dygraph_function
        return ast.unparse(rewrite(getattr(function, "__func__", function)).tree)

    def _graphs(self, compiled: bool) -> dict[str, Graph]:
        if not self._replays:
            raise RuntimeError("to_static: there is a graph only after a call that converted")
        program = self._replays[0].program
        if not compiled:
            return {"traced": program.graph}
        return {
            f"{each.title} {number}": each.fused
            for number, each in enumerate(program.compiled_graphs())
        }

    def graph_text(self, *, compiled: bool = False) -> str:
        """The latest call's graph as traced, or its forward and backward graphs after fusion."""
        return "\n\n".join(f"# {title}\n{graph}" for title, graph in self._graphs(compiled).items())

    def graph_dot(self, *, compiled: bool = False) -> str:
        """The same graphs as `graph_text`, for Graphviz."""
        return to_dot(self._graphs(compiled))

    def rollback(self) -> Callable[..., Any]:
        """Put the plain `forward` back, if this is a layer's, and return the plain function."""
        owner = getattr(self.dygraph_function, "__self__", None)
        if isinstance(owner, Layer) and owner.forward is self:
            owner.forward = self.dygraph_function  # type: ignore[method-assign]
        return self.dygraph_function


def _tensor_if_array(value: Any) -> Any:
    """As in Paddle, an array stands for a tensor."""
    return to_tensor(value) if type(value) is np.ndarray else value


def _without_data(value: Any) -> Any:
    return InputSpec(value.shape, value.dtype) if isinstance(value, Tensor) else value


class _Methods(dict[StaticFunction, StaticFunction]):
    """An instance's converted methods, which a copy of it starts without."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()
