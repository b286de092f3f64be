"""Blocks that label a static graph's ops. Models keep them in code that runs in either mode."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from oarlock.tensor.devices import CPUPlace, resolved

__all__ = ["cpu_places", "device_guard", "name_scope"]


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Prefixes the names of a static graph's ops. As in Paddle, dynamic graphs are unaffected."""
    yield


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Names the device of a static graph's ops. As in Paddle, dynamic graphs are unaffected."""
    resolved("device_guard", device)
    yield


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """A list of CPU places: by default as many as the variable `CPU_NUM` says, or one."""
    count = int(os.environ.get("CPU_NUM", 1)) if device_count is None else device_count
    return [CPUPlace()] * count
