"""The ops whose GPU kernel is neither their array code nor made from their scalar rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Entry(NamedTuple):
    # Takes what the op's own kernel takes, and keeps the same promises.
    kernel: Callable[..., Any]
    # Whether a 0-d input that is on the host reaches it as it is, to be passed by value.
    takes_host_scalars: bool = False


ENTRIES: dict[str, Entry] = {}


def kernel_for(*ops: str, takes_host_scalars: bool = False) -> Callable[[F], F]:
    """Make the function the GPU kernel of the ops with these names."""

    def enter(kernel: F) -> F:
        for op in ops:
            if op in ENTRIES:
                raise ValueError(f"op {op}: has a GPU kernel already")
            ENTRIES[op] = Entry(kernel, takes_host_scalars)
        return kernel

    return enter
