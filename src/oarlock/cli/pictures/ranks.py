"""The little that the ranks of a run tell one another, and the user."""

from __future__ import annotations

from typing import TypeVar

from oarlock import distributed
from oarlock.cli import terminal
from oarlock.foundation import job

_Item = TypeVar("_Item")


def gathered(item: _Item) -> list[_Item]:
    """Every rank's `item`, in order of rank."""
    if job.size() == 1:
        return [item]
    distributed.get_group()
    items: list[_Item] = []
    distributed.all_gather_object(items, item)
    return items


def note(text: str) -> None:
    """Print on standard error, once for the whole job."""
    if job.rank() == 0:
        terminal.note(text)
