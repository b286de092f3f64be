"""A trace borrows the Tensor objects of parameters, so no other converted call may overlap it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _TraceLock:
    """Any number of threads may run graphs, or one may trace."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._running: list[int] = []

    def __enter__(self) -> None:
        with self._condition:
            self._running.append(threading.get_ident())

    def __exit__(self, *exception: object) -> None:
        with self._condition:
            self._running.remove(threading.get_ident())
            self._condition.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: {*self._running} <= {threading.get_ident()})
            yield

    def forget_other_threads(self) -> None:
        """They do not survive a fork, so they would never leave."""
        self._condition = threading.Condition()
        self._running = [each for each in self._running if each == threading.get_ident()]


TRACE_LOCK = _TraceLock()
os.register_at_fork(after_in_child=TRACE_LOCK.forget_other_threads)
