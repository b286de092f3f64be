"""Readers: functions that return an iterator over samples."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from oarlock.io.arguments import count
from oarlock.io.batch_sampler import batches_of

T = TypeVar("T")


def batch(
    reader: Callable[[], Iterable[T]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[T]]]:
    """A reader of lists of `batch_size` of the samples that `reader()` yields."""
    size = count("batch", "batch_size", int(batch_size))
    return lambda: batches_of(reader(), size, drop_last)
