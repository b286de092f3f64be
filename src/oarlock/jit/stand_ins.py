"""Library functions that mean something else in a trace, or that a graph cannot express."""

from __future__ import annotations

import functools
import math
import random
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation import promotion
from oarlock.foundation.dims import UFUNCS, Dim, Symbolic, largest, smallest
from oarlock.foundation.dtypes import BOOL, INT64
from oarlock.jit import accessing, flow, sequences, texts
from oarlock.jit.merging import Run, has_run, stacked
from oarlock.jit.places import Contents, End, Item
from oarlock.jit.session import Session, active_session
from oarlock.jit.templates import map_leaves
from oarlock.jit.traced_numbers import (
    Number,
    as_number,
    dtype_beside,
    dtype_of,
    example_of,
    held,
    is_number,
)
from oarlock.optimizer import Optimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.tensor import concat, creation, stack
from oarlock.tensor.arguments import accepts_aliases

_CHANGING_METHODS = frozenset(
    "add append appendleft clear discard extend insert pop popitem popleft remove reverse "  # noqa: SIM905
    "setdefault sort update".split()
)


def stand_in_for(session: Session, function: Any) -> Callable[..., Any] | None:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, random.Random) or type(owner).__module__.startswith("numpy.random"):
        session.refuse(
            "it draws a random number from Python or NumPy, which would never change",
            "Draw it with paddle, or pass it in",
        )
    if isinstance(owner, Optimizer | LRScheduler):
        session.refuse(f"it uses a {type(owner).__name__}", "Do that outside it")
    if any(function is each for each in (eval, exec, globals, locals)):
        session.refuse(f"it calls {name}()", "Move that into a function marked not_to_static")
    if (
        isinstance(owner, list)
        and has_run(owner)
        and name not in ("append", "clear", "copy", "extend")
    ):
        return functools.partial(_change_run_list, session, owner, name)
    if (
        isinstance(owner, list | dict | set | deque)
        and name in _CHANGING_METHODS
        and accessing.is_outside(owner)
    ):
        return functools.partial(_change_container, session, owner, name)
    if isinstance(owner, str) and name == "format":
        return _spelling(function)
    return _STAND_INS.get(id(function))


def _change_container(
    session: Session, container: Any, method: str, /, *args: Any, **kwargs: Any
) -> Any:
    """Turn a method call into stores, which can be taken back and repeated."""
    if isinstance(container, list) and method in ("append", "extend"):
        for item in list(*args) if method == "extend" else args:
            accessing.store(End(container), item)
        return None
    if not isinstance(container, list | dict):
        if session.depth:
            session.refuse(
                f"it changes a {type(container).__name__} under control flow on tensors",
                "Use a list",
            )
        return getattr(container, method)(*args, **kwargs)
    changed = container.copy()
    result = getattr(changed, method)(*args, **kwargs)
    if isinstance(container, list):
        accessing.store(Contents(container), changed)
    else:
        for key in [*container, *changed]:
            if (value := Item(changed, key).get()) is not Item(container, key).get():
                accessing.store(Item(container, key), value)
    return result


def _change_run_list(session: Session, items: list[Any], method: str, /, *args: Any) -> None:
    if method == "reverse" and not args:
        items[:] = sequences.indexable(items)[::-1]
    elif method == "insert" and type(args[0]) is int and args[0] == 0:
        items.insert(*args)
    else:
        session.refuse(
            f"it calls {method}() on a list that control flow on tensors built",
            "Stack the list first",
        )


def _next(iterator: Any, /, *default: Any) -> Any:
    active_session().before_advancing(iterator)
    return next(iterator, *default)


def _to_tensor(data: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Tensor:
    numbers: list[Any] = []
    map_leaves(numbers.append, data)
    if Number in map(type, numbers) and all(map(is_number, numbers)) and dtype is None:
        dtype = functools.reduce(promotion.widest, (dtype_beside(n, BOOL) for n in numbers))
    plain = map_leaves(lambda leaf: held(leaf) if type(leaf) is Number else leaf, data)
    return creation.to_tensor(
        plain if Number in map(type, numbers) else data, dtype, *args, **kwargs
    )


def _spelling(function: Callable[..., str]) -> Callable[..., str]:
    return lambda *args, **kwargs: function(*map(texts.spelled, args), **kwargs)


@accepts_aliases(tensors="x", dim="axis")
def _stack(x: Any, axis: Any = 0, *args: Any, **kwargs: Any) -> Tensor:
    if not has_run(x) or args or kwargs.keys() - {"name"}:
        return stack(x, axis, *args, **kwargs)
    result = stacked(x)
    order = list(range(1, result.ndim))
    order.insert(range(result.ndim)[axis], 0)
    return result.transpose(order).contiguous()


@accepts_aliases(tensors="x", dim="axis")
def _concat(x: Any, axis: Any = 0, *args: Any, **kwargs: Any) -> Tensor:
    if not has_run(x) or args or kwargs.keys() - {"name"}:
        return concat(x, axis, *args, **kwargs)

    def joined(run: Run) -> Tensor:
        position = range(run.stacked.ndim - 1)[axis]
        return _stack([run], position).flatten(position, position + 1)

    return concat([joined(each) if isinstance(each, Run) else each for each in x], axis)


def _sum(items: Any, /, start: Any = 0) -> Any:
    if has_run(items):
        items = [
            each.stacked.sum(0, each.stacked.dtype) if isinstance(each, Run) else each
            for each in items
        ]
    return sum(items, start)


def _on_numbers(
    plain: Callable[..., Any], symbolic: Callable[..., Any], traced: Callable[..., Tensor]
) -> Callable[..., Any]:
    """A function that keeps symbolic sizes symbolic, where `plain` would tie them to one value."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if not kwargs and Number in map(type, args) and all(map(is_number, args)):
            dtype = functools.reduce(promotion.widest, map(dtype_of, args), INT64)
            return as_number(traced(*(held(each, dtype) for each in args)))
        is_symbolic = not kwargs and any(isinstance(each, Symbolic) for each in args)
        if is_symbolic and (len(args) == 1 or all(isinstance(each, int | Dim) for each in args)):
            return symbolic(*args) if len(args) == 1 else functools.reduce(symbolic, args)
        return plain(*args, **kwargs)

    return stand_in


def _isinstance(value: Any, kinds: Any) -> bool:
    return isinstance(example_of(value) if isinstance(value, Number | Symbolic) else value, kinds)


_STAND_INS: dict[int, Callable[..., Any]] = {
    id(bool): lambda value=False: flow.truth(value),
    id(isinstance): _isinstance,
    id(int): _on_numbers(int, math.trunc, lambda x: x.astype("int64")),
    id(float): _on_numbers(float, lambda size: size * 1.0, lambda x: x.astype("float64")),
    id(min): _on_numbers(min, smallest, lambda *xs: functools.reduce(Tensor.minimum, xs)),
    id(max): _on_numbers(max, largest, lambda *xs: functools.reduce(Tensor.maximum, xs)),
    id(math.sqrt): _on_numbers(math.sqrt, UFUNCS[np.sqrt], lambda x: x.astype("float64").sqrt()),
    id(enumerate): sequences.enumerate_,
    id(len): sequences.length,
    id(next): _next,
    id(print): texts.print_,
    id(range): sequences.range_,
    id(repr): _spelling(repr),
    id(str): _spelling(str),
    id(reversed): sequences.reversed_,
    id(sum): _sum,
    id(zip): sequences.zip_,
    id(creation.to_tensor): _to_tensor,
    id(concat): _concat,
    id(stack): _stack,
}
