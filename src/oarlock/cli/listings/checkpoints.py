"""Listings of checkpoints."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.cli.listings.text import Stored, section, tensors
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.serialization import binary_format, checkpoint, safetensors_format
from oarlock.serialization.source import Source
from oarlock.serialization.tree import SCALARS

_LONGEST_ROUTE = 1000


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 100, 100
        self.maxlist = self.maxtuple = self.maxset = self.maxfrozenset = 12

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print thousands of digits.
        return repr(x) if x.bit_length() <= 128 else f"<an integer of {x.bit_length():,} bits>"

    def repr_bytes(self, x: bytes, level: int) -> str:
        return repr(x) if len(x) <= 32 else f"<{len(x):,} bytes>"


_brief = _Brief().repr


def pickled(path: Path, source: Source) -> Iterator[str]:
    loaded = checkpoint.read(source)
    yield f"{path}: a checkpoint"
    yield from contents(loaded)


def safetensors(path: Path, source: Source) -> Iterator[str]:
    entries, metadata = safetensors_format.read_header(source)
    yield f"{path}: safetensors"
    yield from tensors(
        [Stored(key, x.dtype.name, x.shape, x.stop - x.start) for key, x in entries.items()]
    )
    yield from section("Metadata", [(key, _brief(value)) for key, value in metadata.items()])


def binary(path: Path, source: Source) -> Iterator[str]:
    found: list[Stored] = []
    while source.peek(1):
        found.append(stored(str(len(found)), binary_format.read(source)))
    yield f"{path}: tensors in Paddle's binary format, which has no names"
    yield from tensors(found)


def stored(key: str, array: Array) -> Stored:
    return Stored(key, array.dtype.name, array.shape, array.nbytes)


def contents(tree: Any, heading: str = "Other values") -> Iterator[str]:
    """The tensors in nested containers, and then all else."""
    arrays, others = [], []
    for route, item in _leaves(tree):
        if isinstance(data := item._data if isinstance(item, Tensor) else item, np.ndarray):
            arrays.append(stored(route, data))
        else:
            others.append((route, _brief(item.item() if isinstance(item, np.generic) else item)))
    yield from tensors(arrays)
    yield from section(heading, others)


def _leaves(tree: Any) -> Iterator[tuple[str, Any]]:
    """Each item and its route. A container that occurs again is not opened again."""
    opened: dict[int, str] = {}
    pending = [("", tree)]
    while pending:
        route, item = pending.pop()
        if id(item) in opened:
            yield route, f"the same as {opened[id(item)]}"
        elif children := _children(item):
            opened[id(item)] = route
            prefix = f"{route[:_LONGEST_ROUTE]}/" if route else ""
            pending += [(prefix + key, child) for key, child in reversed(children)]
        else:
            yield route or "(all)", item


def _children(item: Any) -> list[tuple[str, Any]]:
    """None for a list of plain values, which reads better on one line."""
    if isinstance(item, dict):
        return [(k[:_LONGEST_ROUTE] if type(k) is str else _brief(k), x) for k, x in item.items()]
    if isinstance(item, list | tuple) and not all(type(x) in SCALARS for x in item):
        return [(str(index), x) for index, x in enumerate(item)]
    return []
