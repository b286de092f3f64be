"""What a kernel tells the recorder of CUDA graphs.

A replay repeats a kernel's launches, with the same arguments and addresses, and none of its Python.
"""

from __future__ import annotations

import threading
from typing import Any, TypeVar

T = TypeVar("T")


class NeedsHost(Exception):
    """Stops the recording of a kernel that cannot be replayed."""


class _Thread(threading.local):
    # How often this thread's kernels have needed the host.
    host_visits = 0
    # While it records: the stream that is recorded, and all that must live as long as the graph.
    stream: Any = None
    kept: list[Any] | None = None


thread = _Thread()


def needs_host() -> None:
    """Call before reading or drawing on the host. The op then runs between graphs, every time."""
    thread.host_visits += 1
    if thread.kept is not None:
        raise NeedsHost


def keep(thing: T) -> T:
    """For a cached plan, module or array that a launch uses: a graph may outlive the cache."""
    if thread.kept is not None:
        thread.kept.append(thing)
    return thing
