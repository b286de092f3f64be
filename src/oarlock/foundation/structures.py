"""Nests of lists, tuples and dicts. A dict's values come in the order of its sorted keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.foundation.errors import invalid

__all__ = ["flatten", "is_sequence", "map_structure", "pack_sequence_as"]


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a dict, or a sequence other than a string."""
    return isinstance(seq, dict | Sequence) and not isinstance(seq, str)


def listed(value: Any) -> list[Any]:
    """The items of an argument that may be None, one thing, or a list or a tuple of them."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def flatten(nest: Any) -> list[Any]:
    """The leaves of `nest`."""
    if not is_sequence(nest):
        return [nest]
    children = [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else nest
    return [leaf for child in children for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """`structure` with these leaves in place of its own: the inverse of `flatten`."""
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise invalid("pack_sequence_as", f"{count} leaves", len(flat_sequence))
    return _refilled(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the given ones, which holds `func` of their corresponding leaves."""
    leaves = [flatten(nest) for nest in structure]
    if len(counts := {len(each) for each in leaves}) != 1:
        raise invalid("map_structure", "nests with equally many leaves", sorted(counts))
    return _refilled(structure[0], map(func, *leaves))


def _refilled(nest: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(nest):
        return next(leaves)
    if isinstance(nest, dict):
        values = {key: _refilled(nest[key], leaves) for key in sorted(nest)}
        return type(nest)((key, values[key]) for key in nest)
    children = [_refilled(child, leaves) for child in nest]
    return nest._make(children) if hasattr(nest, "_make") else type(nest)(children)
