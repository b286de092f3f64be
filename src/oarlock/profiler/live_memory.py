"""How much memory the results of ops hold, whichever allocator it came from."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.backends.devices import is_array

_lock = fork_safe_lock()


class LiveMemory:
    def __init__(self) -> None:
        self._bytes = 0
        self._watched: dict[int, weakref.ref[Any]] = {}
        self._freed: list[int] = []

    def after(self, inputs: Iterable[Any], results: Iterable[Any]) -> int:
        """The bytes alive now. A result in an input's memory adds nothing."""
        given = {id(_owner(array)) for array in inputs}
        with _lock:
            for owner in map(_owner, results):
                if is_array(owner) and id(owner) not in given:
                    self._watch(owner)
            while self._freed:
                self._bytes -= self._freed.pop()
            return self._bytes

    def clear(self) -> None:
        with _lock:
            self._watched.clear()
            self._freed.clear()
            self._bytes = 0

    def _watch(self, owner: Any) -> None:
        key, size = id(owner), owner.nbytes

        def on_free(_: object) -> None:
            # This can run at any moment, so it takes no lock.
            if self._watched.pop(key, None) is not None:
                self._freed.append(size)

        if key not in self._watched:
            self._watched[key] = weakref.ref(owner, on_free)
            self._bytes += size


def _owner(array: Any) -> Any:
    """The array that all views of this memory keep alive."""
    while is_array(array) and is_array(array.base):
        array = array.base
    return array
