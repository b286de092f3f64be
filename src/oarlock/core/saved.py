"""Tensors kept for backward, and the check that nothing overwrote them meanwhile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.backends.devices import is_array
from oarlock.core.mode import Mode, current_mode, set_mode
from oarlock.core.node import Node
from oarlock.core.registry import OPS
from oarlock.core.storage import Copies, Storage
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.views import alias_of
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid, wrong_type


class Saved:
    """A tensor's value and place in the graph. Holding the Tensor itself could make a cycle."""

    __slots__ = ("data", "edge", "storage", "version", "__weakref__")

    def __init__(self, tensor: Tensor) -> None:
        self.data = tensor._data
        self.edge = tensor._edge
        self.storage = storage = tensor._storage or storage_of(tensor)
        self.version = storage.version
        if storage.savers is not None:
            storage.savers.include(self)

    def restore(self, saver: str, edge: Node | None = None) -> Tensor:
        """The tensor again. A node's own output is saved with no edge, and gets `edge` here."""
        storage = self.storage
        if storage.version != self.version:
            raise self.overwritten_error(saver, self.data.shape)
        tensor = wrap(self.data, edge or self.edge)
        tensor._storage = storage
        return tensor

    def take_copy(self, copies: Copies) -> None:
        """Stop sharing memory with the tensor. A value that is already lost stays lost."""
        if self.storage.version == self.version:
            data = self.data
            if id(data) not in copies:
                copies[id(data)] = _copy_of(data), Storage(), data
            self.data, self.storage, _ = copies[id(data)]
            self.version = 0

    def overwritten_error(self, saver: str, shape: Shape) -> RuntimeError:
        return RuntimeError(
            f"{saver}: backward needs a tensor of shape {list(shape)} as it was in the forward "
            f"pass, but it has been overwritten in place since (version {self.version}, now "
            f"{self.storage.version}). Write to a clone() of it instead."
        )


class Packed(Saved):
    """A saved tensor that the user's `saved_tensors_hooks` have turned into something else."""

    __slots__ = ("unpack", "shape", "dtype", "kept")

    def __init__(
        self, pack: Callable[[Tensor], Any], unpack: Callable[[Any], Any], x: Tensor, mode: Mode
    ) -> None:
        self.unpack = unpack
        self.edge = x._edge
        self.shape, self.dtype = x._data.shape, x._data.dtype
        shown = wrap(x._data)
        shown._storage = self.storage = storage_of(x)
        self.version = self.storage.version
        family = alias_of(shown).family
        set_mode(Mode(recording=False, interceptor=mode.interceptor))
        try:
            self.data: Any = pack(shown)
        finally:
            set_mode(mode)
        del shown
        # If the hook kept the tensor or a view of it, that is guarded like any saved tensor.
        self.kept = family or None
        if self.kept and self.storage.savers is not None:
            self.storage.savers.include(self)

    def restore(self, saver: str, edge: Node | None = None) -> Tensor:
        if self.kept and self.storage.version != self.version:
            raise self.overwritten_error(saver, self.shape)
        mode = current_mode()
        set_mode(Mode(recording=False, interceptor=mode.interceptor))
        try:
            tensor = self.unpack(self.data)
        finally:
            set_mode(mode)
        if not isinstance(tensor, Tensor):
            raise wrong_type(saver, "a Tensor from the unpack hook", type(tensor).__name__)
        if (tensor._data.shape, tensor._data.dtype) != (self.shape, self.dtype):
            needs = f"the unpack hook to return {self.dtype}{list(self.shape)}"
            raise invalid(saver, needs, f"{tensor._data.dtype}{list(tensor._data.shape)}")
        restored = wrap(tensor._data, edge or self.edge)
        restored._storage = storage_of(tensor)
        return restored

    def take_copy(self, copies: Copies) -> None:
        if self.kept and self.storage.version == self.version:
            self.kept.move_to(_copy_of(self.kept.root))
            self.storage, self.version = Storage(), 0
            for member in self.kept.living():
                member._storage = self.storage


def _copy_of(data: Any) -> Any:
    # A graph value never changes.
    return OPS["clone"].launch(data) if is_array(data) else data


class Constant(Tensor):
    """A Python number as an operand. Nothing can write to it, so it is its own saved form."""

    __slots__ = ()

    def __init__(self, data: Any) -> None:
        data.flags.writeable = False
        self._data, self._edge, self._storage = data, None, Storage()

    def restore(self, saver: str) -> Tensor:
        return self


def save(tensor: Tensor, mode: Mode) -> Saved | Constant:
    """Keep `tensor` for a backward pass."""
    if type(tensor) is Constant:
        return tensor
    return Saved(tensor) if mode.saver is None else mode.saver(tensor, mode)
