"""The version counter that tensors over the same memory share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock.core.weak import WeakBag

if TYPE_CHECKING:
    from oarlock.core.saved import Saved

# By the id of an array: its copy, the copy's storage, and the array, which keeps the id taken.
Copies: TypeAlias = "dict[int, tuple[Any, Storage, Any]]"


class Storage:
    """Made when memory first gets a second holder: a view, or a grad node that saves it."""

    __slots__ = ("version", "savers", "is_exported", "__weakref__")

    def __init__(self) -> None:
        self.version = 0
        # Tracked only for memory that an optimizer may update, since tracking costs every save.
        self.savers: WeakBag[Saved] | None = None
        # Another library may write to the memory, and `version` does not count that.
        self.is_exported = False

    def track_savers(self) -> None:
        if self.savers is None:
            self.savers = WeakBag()

    def release_savers(self) -> None:
        """Give live graphs their own copies, so that the next write does not concern them."""
        if self.savers:
            give_copies(self.savers)
            self.savers.clear()


def give_copies(savers: WeakBag[Saved]) -> None:
    """Make `savers` independent of their memory. Those of one array share one copy."""
    copies: Copies = {}
    for saved in savers.living():
        saved.take_copy(copies)
