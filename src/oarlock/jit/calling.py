"""The runtime of rewritten code: what its calls and attribute accesses turn into."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import operator
import os
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from oarlock.autograd.py_layer import PyLayer
from oarlock.core.tensor import Tensor
from oarlock.distributed.fleet.utils import recompute
from oarlock.foundation.dims import Dim
from oarlock.jit import accessing, flow
from oarlock.jit.outsiders import Outsider
from oarlock.jit.places import UNDEFINED, Attribute, Cached, Item
from oarlock.jit.rewriting import names
from oarlock.jit.rewriting.functions import is_rewritten, rewrite
from oarlock.jit.selection import (
    is_adapter,
    is_converted_class,
    is_converted_function,
    is_converted_module,
)
from oarlock.jit.session import Session, current_session
from oarlock.jit.stand_ins import stand_in_for
from oarlock.nn.layer import Layer

_CACHED: type[Any] = type(functools.cache(len))


class Wrapper:
    """A callable around `dygraph_function`, which a trace calls in its place."""

    dygraph_function: Callable[..., Any]


def callee(function: Any) -> Any:
    """What to call in place of `function`."""
    session = current_session()
    if session is None:
        return function
    if isinstance(function, Wrapper):
        return callee(function.dygraph_function)
    if (
        replacement := _REPLACEMENTS.get(id(function)) or stand_in_for(session, function)
    ) is not None:
        return replacement
    if isinstance(function, FunctionType):
        return _adapted(function) if is_adapter(function) else _converted(session, function)
    if isinstance(function, MethodType):
        if function.__func__ is vars(PyLayer)["apply"].__func__:
            return _converted_py_layer(function.__self__).apply
        converted = callee(function.__func__)
        if (
            converted is function.__func__
            and isinstance(function.__self__, Layer)
            and accessing.is_outside(function.__self__)
        ):
            # Its reads are not seen, and this is the one that changes from call to call.
            session.watch.read(Attribute(function.__self__, "training"))
        return MethodType(converted, function.__self__)
    if isinstance(function, functools.partial):
        if accessing.is_outside(function):
            for part in ("func", "args", "keywords"):
                session.watch.read(Attribute(function, part))
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, _CACHED) and is_converted_module(function.__module__):
        return functools.partial(_call_cached, session, function)
    if isinstance(function, operator.attrgetter):
        return _reading_attributes(function)
    if isinstance(function, type):
        return (
            functools.partial(_construct, session, function)
            if _is_plain_class(function)
            else function
        )
    call = inspect.getattr_static(type(function), "__call__", None)
    if not isinstance(call, FunctionType):
        return function
    return MethodType(callee(accessing.plain_attribute(type(function), "__call__")), function)


def _converted(session: Session, function: FunctionType) -> FunctionType:
    if is_rewritten(function) or not is_converted_function(function):
        return function
    try:
        code = rewrite(function).code
    except SyntaxError as error:
        session.refuse(error.msg, "Define the function in a file, or mark it not_to_static")
    if function.__defaults__ or function.__kwdefaults__:
        session.watch.read(Attribute(function, "__defaults__"))
        session.watch.read(Attribute(function, "__kwdefaults__"))
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    support = _RUNTIME, accessing.Globals(function.__globals__), accessing.Cells(dict(cells))
    cells |= {name: CellType(value) for name, value in zip(names.SUPPORT, support, strict=True)}
    closure = tuple(cells[name] for name in code.co_freevars)
    converted = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, closure
    )
    converted.__kwdefaults__ = function.__kwdefaults__
    return converted


def _adapted(adapter: Any) -> Any:
    """The same adapter, around the converted form of the function that it wraps."""
    wrapped = adapter.__wrapped__
    if (converted := callee(wrapped)) is wrapped:
        return adapter
    cells = (CellType(converted) if c.cell_contents is wrapped else c for c in adapter.__closure__)
    return FunctionType(adapter.__code__, adapter.__globals__, adapter.__name__, None, tuple(cells))


def _call_cached(session: Session, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if any(isinstance(each, Tensor) for each in (*args, *kwargs.values())):
        session.refuse("it gives a tensor to a cached function", "Take the cache off")

    def plain(value: Any) -> Any:
        return int(value) if isinstance(value, Dim) else value

    key = tuple(map(plain, args)), tuple((name, plain(each)) for name, each in kwargs.items())
    return session.watch.read(Cached(function, key))


def _converted_py_layer(layer: Any) -> Any:
    methods = {name: staticmethod(callee(getattr(layer, name))) for name in ("forward", "backward")}
    return type(layer.__name__, (layer,), methods)


def _is_plain_class(kind: type) -> bool:
    has_own_init = isinstance(kind.__init__, FunctionType) and not dataclasses.is_dataclass(kind)  # type: ignore[misc]
    is_plain = (
        type(kind).__call__ is type.__call__
        and inspect.getattr_static(kind, "__new__") is object.__new__
    )
    return has_own_init and is_plain and is_converted_class(kind)


def _construct(session: Session, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    instance = object.__new__(kind)
    session.watch.note_made_inside(instance)
    is_own = kind.__init__.__module__.startswith("oarlock.")
    (kind.__init__ if is_own else callee(kind.__init__))(instance, *args, **kwargs)
    return instance


def _descriptor_of(holder: Any, name: str) -> tuple[Any, Any]:
    """What the class has under `name`, if anything, and the instance that it is bound to."""
    if isinstance(holder, super):
        classes = holder.__self_class__.__mro__  # type: ignore[attr-defined]
        classes, holder = classes[classes.index(holder.__thisclass__) + 1 :], holder.__self__  # type: ignore[attr-defined]
    else:
        classes = type(holder).__mro__
    found = next((vars(kind)[name] for kind in classes if name in vars(kind)), None)
    return found, holder


def attribute(holder: Any, name: str) -> Any:
    found, instance = _descriptor_of(holder, name)
    if isinstance(found, property) and found.fget is not None:
        value = callee(found.fget)(instance)
        accessing.forget_fetch()
        return value
    if isinstance(found, functools.cached_property) and accessing.is_outside(instance):
        place = Item(vars(instance), name)
        if accessing.read(place) is UNDEFINED:
            accessing.store(place, callee(found.func)(instance))
        return place.get()
    getter = getattr(type(found), "__get__", None)
    if (
        isinstance(getter, FunctionType)
        and is_converted_function(getter)
        and (hasattr(found, "__set__") or name not in getattr(instance, "__dict__", ()))
    ):
        return callee(getter)(accessing.outside(found), instance, type(instance))
    if found is None and _makes_up(holder, name):
        return callee(type(holder).__getattr__)(holder, name)
    return accessing.plain_attribute(holder, name)


def _makes_up(holder: Any, name: str) -> bool:
    """Whether a user's `__getattr__` gives a new object each time, as wrappers of dicts do."""
    fallback = getattr(type(holder), "__getattr__", None)
    if not isinstance(fallback, FunctionType) or fallback is Layer.__getattr__:
        return False
    place = Attribute(holder, name)
    return (
        is_converted_function(fallback)
        and accessing.is_outside(holder)
        and place.get() is not place.get()
    )


def part(holder: Any, name: str) -> Any:
    """`holder.name`, where no variable holds `holder`."""
    value = accessing.partial_attribute(holder, name)
    return attribute(holder, name) if value is UNDEFINED else value


class Attributes:
    """The target of `holder.name = value`, as a mapping."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder

    def __getitem__(self, name: str) -> Any:
        return attribute(self.holder, name)

    def __setitem__(self, name: str, value: Any) -> None:
        found, _ = _descriptor_of(self.holder, name)
        if isinstance(found, property) and found.fset is not None:
            callee(found.fset)(self.holder, value)
        elif (
            isinstance(self.holder, Tensor)
            and Outsider.of(self.holder)
            and (session := current_session())
        ):
            session.refuse(f"it sets .{name} on a tensor from outside", "Do that outside it")
        elif accessing.is_outside(self.holder):
            accessing.store(Attribute(self.holder, name), value)
        else:
            setattr(self.holder, name, value)

    def __delitem__(self, name: str) -> None:
        if accessing.is_outside(self.holder) and hasattr(self.holder, name):
            accessing.store(Attribute(self.holder, name), UNDEFINED)
        else:
            delattr(self.holder, name)


def _getattr(holder: Any, name: str, *default: Any) -> Any:
    try:
        return attribute(holder, name)
    except AttributeError:
        if default:
            return default[0]
        raise


def _recompute(function: Any, *args: Any, **kwargs: Any) -> Any:
    """The compiler decides what a graph keeps for backward, so the call is simply made."""
    own = inspect.signature(recompute).parameters
    return callee(function)(
        *args, **{name: value for name, value in kwargs.items() if name not in own}
    )


def _reading_attributes(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a library function that looks at all the attributes of its first argument."""

    def stand_in(value: Any, /, *rest: Any) -> Any:
        if hasattr(value, "__dict__") and not isinstance(value, type):
            accessing.plain_attribute(value, "__dict__")
        return function(value, *rest)

    return stand_in


def _table(layer: Layer, table: str) -> Any:
    """`Layer._table` goes through `vars`, which would make every attribute count as read."""
    return attribute(layer, table) if table in vars(layer) else Layer._table(layer, table)


def _calling_first_argument(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *rest: function(callee(first), *rest)


_REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(getattr): _getattr,
    id(hasattr): lambda holder, name: _getattr(holder, name, UNDEFINED) is not UNDEFINED,
    id(setattr): lambda holder, name, value: Attributes(holder).__setitem__(name, value),
    id(delattr): lambda holder, name: Attributes(holder).__delitem__(name),
    id(os.getenv): lambda key, default=None: part(attribute(os, "environ"), "get")(key, default),
    id(recompute): _recompute,
    id(Layer._table): _table,
    **{id(each): _reading_attributes(each) for each in (vars, copy.copy, copy.deepcopy)},
    **{
        id(function): _calling_first_argument(function)
        for function in (map, filter, functools.reduce)
    },
}

_RUNTIME = SimpleNamespace(
    **{name: getattr(flow, name) for name in flow.__all__},
    attribute=attribute,
    part=part,
    matched=_reading_attributes(lambda subject: subject),
    Parts=accessing.Parts,
    callee=callee,
    Attributes=Attributes,
    Entries=accessing.Entries,
)
