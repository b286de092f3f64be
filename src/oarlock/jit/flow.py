"""Python's control flow, for conditions that may be tensors. With no trace it is plain Python."""

from __future__ import annotations

import dis
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sized
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from oarlock.core.known_values import fixed_contents
from oarlock.core.tensor import Tensor
from oarlock.foundation.assumptions import assuming_nothing
from oarlock.foundation.dims import Symbolic, UnknownSizeError
from oarlock.foundation.dtypes import BOOL
from oarlock.foundation.errors import invalid
from oarlock.jit.merging import has_run
from oarlock.jit.places import Variable
from oarlock.jit.sequences import (
    Items,
    OpenIterator,
    indexable,
    length,
    of_known_length,
    open_items,
)
from oarlock.jit.session import active_session, current_session
from oarlock.jit.texts import finished, printable, spelled
from oarlock.jit.traced_numbers import Number, as_number, held, is_number
from oarlock.ops.graph_marks import check

__all__ = [
    "both",
    "choose",
    "compare",
    "comparisons",
    "either",
    "for_loop",
    "indexable",
    "negation",
    "of_known_length",
    "printable",
    "require",
    "spelled",
    "truth",
    "unless",
    "while_loop",
]

# A Python bool, or while tracing a bool Number.
Truth: TypeAlias = "bool | Tensor"
Flag: TypeAlias = "Callable[[], Truth]"

# After a `break` that a tensor decides, each further round of a Python loop is a cond.
_MOST_CONDITIONAL_ROUNDS = 64
_MOST_UNSIZED_ROUNDS = 1000


def truth(value: Any) -> Truth:
    if has_run(value):
        value = length(value)
    if isinstance(value, Symbolic):
        value = compare(value, "!=", 0)
    if not isinstance(value, Tensor) or current_session() is None:
        return bool(value)
    if math.prod(value.shape) != 1:
        raise invalid("bool", "a tensor with one element", f"shape {list(value.shape)}")
    return as_number((value.reshape([]) if value.ndim else value).astype("bool"))


def choose(condition: Truth, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if isinstance(condition, Tensor):
        # Programs test `paddle.shape(x)`, and the path not taken may be wrong for this shape.
        if (fixed := fixed_contents(condition)) is None:
            return active_session().branch(condition, then, otherwise)
        condition = bool(fixed)
    return then() if condition else otherwise()


def both(first: Any, rest: Callable[[], Any]) -> Any:
    return choose(truth(first), rest, lambda: first)


def either(first: Any, rest: Callable[[], Any]) -> Any:
    return choose(truth(first), lambda: first, rest)


def negation(condition: Truth) -> Truth:
    return (
        as_number(held(condition).logical_not()) if isinstance(condition, Tensor) else not condition
    )


def _is(left: Any, right: Any) -> Any:
    if isinstance(left, Number) and left._data.dtype == BOOL and isinstance(right, bool):
        return left == right
    are_tensors = all(isinstance(x, Tensor) and not is_number(x) for x in (left, right))
    if are_tensors and (session := current_session()) is not None:
        session.require_known_identity(left, right)
    return left is right


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "is": _is,
    "is not": lambda left, right: negation(_is(left, right)),
    "in": lambda left, right: left in of_known_length(right),
    "not in": lambda left, right: left not in of_known_length(right),
}


def compare(left: Any, relation: str, right: Any) -> Any:
    """A size that data decides is compared when the graph runs, and on request any open size."""
    comparison, are_numbers = _COMPARISONS[relation], is_number(left) and is_number(right)
    try:
        if are_numbers and (session := current_session()) and session.branches_on_sizes:
            return assuming_nothing(comparison, left, right)
        return comparison(left, right)
    except UnknownSizeError:
        if not are_numbers:
            raise
    return comparison(as_number(held(left)), right)


def comparisons(left: Any, relation: str, right: Callable[[], Any], *rest: Any) -> Any:
    value = right()
    result = compare(left, relation, value)
    return both(result, lambda: comparisons(value, *rest)) if rest else result


def require(condition: Truth, message: Callable[[], Any] | None = None) -> None:
    session = current_session()
    if condition is True:
        return
    if session is None or not (isinstance(condition, Tensor) or session.depth):
        raise AssertionError(*([] if message is None else [message()]))
    check(held(condition), "" if message is None else finished(str(spelled(message()))))


def unless(flag: Flag, rest: Callable[[], None]) -> None:
    """Run what a jump would skip. Each path knows the flag, so it becomes a plain bool there."""
    assert isinstance(flag, FunctionType) and flag.__closure__
    variable = Variable(flag.__closure__[0])

    def know(value: bool) -> None:
        variable.set(value)
        if not flag():
            rest()

    choose(flag(), lambda: know(True), lambda: know(False))


def while_loop(test: Callable[[], Truth], body: Callable[[], None], stop: Flag | None) -> None:
    def goes_on() -> Truth:
        condition: Truth = test() if stop is None else choose(stop(), lambda: False, test)
        return condition

    def step() -> Truth:
        body()
        return goes_on()

    def repeat(condition: Truth) -> None:
        while condition is True:
            condition = step()
        if isinstance(condition, Tensor):
            active_session().loop(condition, step)

    first = goes_on()
    if isinstance(first, Tensor) and _replaces_a_none(body):
        choose(first, lambda: repeat(True), lambda: None)
    else:
        repeat(first)


def _replaces_a_none(body: Any) -> bool:
    """Whether a loop starts as in `state = None`. Its first round is then traced by itself."""
    cells = zip(body.__code__.co_freevars, body.__closure__ or (), strict=True)
    nones = {name for name, cell in cells if Variable(cell).get() is None}
    return bool(nones) and not nones.isdisjoint(_assigned_cells(body.__code__))


def _assigned_cells(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_DEREF":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _assigned_cells(instruction.argval)


def for_loop(items: Iterable[Any], body: Callable[[Any], None], stop: Flag | None) -> None:
    if (session := current_session()) is not None:
        session.before_advancing(items)
    if session is not None and (counted := open_items(items)) is not None:
        if isinstance(items, OpenIterator):
            session.lose_track_of(items)
        _count(counted, body, stop)
    elif stop is None:
        for item in items:
            body(item)
    else:
        _loop_until(items, body, stop)


def _loop_until(items: Iterable[Any], body: Callable[[Any], None], stop: Flag) -> None:
    effects = None
    for done, item in enumerate(items, 1):
        _require_no_effects_since(effects)
        unless(stop, _closure(body, item))
        if stop() is True:
            return
        if not isinstance(stop(), Tensor):
            continue
        session = active_session()
        session.lose_track_of(items)
        if (rest := _long_remainder(items, done, item)) is not None:
            _count(rest, body, stop)
            return
        if not isinstance(items, Sized) and done > _MOST_UNSIZED_ROUNDS:
            session.refuse("only a tensor ends a loop over a long iterator", "Use a while loop")
        effects = session.count_effects()
    _require_no_effects_since(effects)


def _require_no_effects_since(effects: int | None) -> None:
    """The trace takes the next item even where a tensor has ended the loop."""
    if effects is not None and active_session().count_effects() != effects:
        active_session().refuse(
            "a tensor ends a loop over a generator that draws, prints or stores",
            "Move that into the loop's body",
        )


def _long_remainder(items: Iterable[Any], done: int, item: Any) -> Items | None:
    if isinstance(items, range) and (rest := items[done:])[_MOST_CONDITIONAL_ROUNDS:]:
        return Items(len(rest), lambda index: rest.start + index * rest.step)
    if isinstance(items, itertools.count) and type(item) is int:
        following = next(items)
        return Items(math.inf, lambda index: following + index * (following - item))
    return None


def _closure(body: Callable[[Any], None], item: Any) -> Callable[[], None]:
    return lambda: body(item)


def _count(items: Items, body: Callable[[Any], None], stop: Flag | None) -> None:
    index: Any = 0

    def advance() -> None:
        nonlocal index
        current, index = index, index + 1
        body(items.at(current))

    def test() -> Truth:
        return truth(as_number(held(index)) < items.length)

    def enter() -> None:
        advance()
        while_loop(test, advance, stop)

    if _replaces_a_none(body) and (stop is None or stop() is False):
        choose(compare(items.length, ">", 0), enter, lambda: None)
    else:
        while_loop(test, advance, stop)
