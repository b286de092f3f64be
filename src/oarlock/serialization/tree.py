"""The nested containers that a checkpoint is made of."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeAlias

# The keys and positions that lead from the root to an item.
Route: TypeAlias = tuple[Any, ...]

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_MAPPINGS = frozenset({dict, OrderedDict})
_COLLECTIONS = frozenset({list, tuple, set, frozenset})

# Well inside Python's recursion limit. It also ends the walk of a container that holds itself.
MAX_DEPTH = 100


class TooDeep(ValueError):
    """The containers cannot be walked."""


def map_leaves(
    tree: Any,
    convert: Callable[[Any, Route], Any],
    is_leaf: Callable[[Any], bool] = lambda item: False,
) -> Any:
    """A copy of `tree` with `convert` applied to all but its plain containers and scalars.

    An object that occurs twice is converted once, so shared parts stay shared.
    """
    done: dict[int, Any] = {}

    def visit(item: Any, route: Route) -> Any:
        if type(item) in SCALARS:
            return item
        if id(item) not in done:
            if len(route) > MAX_DEPTH:
                raise TooDeep(f"containers hold themselves or nest over {MAX_DEPTH} deep")
            done[id(item)] = rebuild(item, route)
        return done[id(item)]

    def rebuild(item: Any, route: Route) -> Any:
        kind = type(item)
        if kind in _MAPPINGS:
            return kind(
                (visit(key, (*route, key)), visit(value, (*route, key)))
                for key, value in item.items()
            )
        if kind in _COLLECTIONS and not is_leaf(item):
            return kind(visit(value, (*route, index)) for index, value in enumerate(item))
        return convert(item, route)

    try:
        return visit(tree, ())
    finally:
        # The closures form a cycle, which would keep every array until the collector runs.
        done.clear()


def contains(tree: Any, matches: Callable[[Any], bool]) -> bool:
    """Whether any item of `tree`, at any depth, matches."""
    found: list[bool] = []
    map_leaves(tree, lambda item, route: found.append(matches(item)), matches)
    return any(found)
