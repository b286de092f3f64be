"""Checking that all that a trace read from outside still holds, as every call must.

A network has thousands of reads, and every core waits for them. Most are of an attribute that is
still the same object, which loops in C can confirm.
"""

from __future__ import annotations

import inspect
import operator
from collections import OrderedDict
from collections.abc import Mapping
from itertools import repeat
from types import FunctionType, MethodType
from typing import Any

from oarlock.jit.patterns import Found, Items, Pattern, Same
from oarlock.jit.places import UNDEFINED, Attribute, Place


class _Attributes:
    """Attributes that can be read in any order, since no property computes them."""

    def __init__(self) -> None:
        self.holders: list[Any] = []
        self.names: list[str] = []
        self.values: list[Any] = []

    def add(self, place: Place, value: Any) -> None:
        self.holders.append(place.holder)
        self.names.append(place.key)
        self.values.append(value)

    def now(self) -> list[Any]:
        return list(map(getattr, self.holders, self.names, repeat(UNDEFINED)))


class Reads:
    def __init__(self, reads: Mapping[Place, Pattern]) -> None:
        self._all = list(reads.items())
        self._objects, self._methods = _Attributes(), _Attributes()
        # Those of the objects that are containers, such as a layer's hooks, and held nothing.
        self._empties: list[Any] = []
        self._others = [read for read in self._all if not self._try_adding(*read)]

    def _try_adding(self, place: Place, pattern: Pattern) -> bool:
        if not _is_stored(place):
            return False
        value = place.get()
        if isinstance(pattern, Same):
            if type(pattern.value) is MethodType:  # Each read of one makes a new object.
                self._methods.add(place, pattern.value)
            elif value is pattern.value:
                self._objects.add(place, value)
            else:
                return False
            return True
        if not isinstance(pattern, Items) or pattern.is_handed_on or pattern.identity is not None:
            return False
        is_empty = type(value) in (dict, OrderedDict, list) and not value
        is_frozen = type(value) is tuple and {*map(type, value)} <= {int, float, str}
        if not (is_empty or is_frozen) or not pattern.matches(value, Found()):
            return False
        self._objects.add(place, value)
        if is_empty:
            self._empties.append(value)
        return True

    def hold(self, found: Found) -> bool:
        for place, pattern in self._others if self._attributes_are_untouched() else self._all:
            if not pattern.matches(place.get(), found):
                return False
        return True

    def _attributes_are_untouched(self) -> bool:
        if any(self._empties) or not all(
            map(operator.is_, self._objects.now(), self._objects.values)
        ):
            return False
        methods = self._methods.now()
        return {*map(type, methods)} <= {MethodType} and methods == self._methods.values


def _is_stored(place: Place) -> bool:
    if type(place) is not Attribute:
        return False
    stored = inspect.getattr_static(place.holder, place.key, UNDEFINED)
    is_computed = type(stored) is not FunctionType and hasattr(type(stored), "__get__")
    return stored is not UNDEFINED and not is_computed
