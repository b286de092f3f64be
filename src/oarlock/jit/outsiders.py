"""Tensors from outside a trace: arguments, parameters, buffers and any other that an op meets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn
from weakref import ref

from oarlock.core.graph import Value
from oarlock.core.node import Identity, Leaf, Node
from oarlock.core.tensor import Tensor
from oarlock.core.views import alias_of
from oarlock.foundation.dtypes import INEXACT
from oarlock.jit.patterns import TensorLike

_LINKS = ("_alias", "_leaf", "_cut_edge", "_unshared_writes")
_MARK = "_outsider"


class Outsider:
    """For the length of the trace the Tensor object holds a graph value. This holds the rest."""

    def __init__(
        self,
        tensor: Tensor,
        value: Value,
        always_differentiable: bool,
        on_grad: Callable[[], NoReturn],
    ) -> None:
        # Weak: a tensor that is gone when the trace ends was made inside it, and is a constant.
        self.tensor = ref(tensor)
        self.value = value
        # Set if the trace knows where the tensor came from, and can fetch its successor.
        self.pattern: TensorLike | None = None
        self.was_written = False
        self.data, self.storage = tensor._data, tensor._storage
        self._edge, self._flagged = tensor._edge, tensor._flagged
        attributes = vars(tensor)
        self._links = {name: attributes.pop(name) for name in _LINKS if name in attributes}
        attributes[_MARK] = self

        leaf = tensor._leaf = Leaf(value.shape, value.dtype)
        leaf.lock = _Tripwire(on_grad)  # type: ignore[assignment]
        # The node that stands for the tensor's true one. Only a true leaf may refuse writes.
        self.node: Node | None = None
        if value.dtype in INEXACT:
            is_leaf = not always_differentiable and (
                self._edge is None or isinstance(self._edge, Leaf)
            )
            self.node = leaf if is_leaf else Identity((leaf,), value.shape, value.dtype)
        self.first_edge = self.node if always_differentiable or self._edge is not None else None
        tensor._data, tensor._edge, tensor._storage = value, self.first_edge, None
        self.family = alias_of(tensor).family

    @staticmethod
    def of(tensor: Tensor) -> Outsider | None:
        return vars(tensor).get(_MARK)

    def restore(self) -> None:
        if (tensor := self.tensor()) is not None:
            attributes = vars(tensor)
            for name in (*_LINKS, _MARK, "_flagged"):
                attributes.pop(name, None)
            attributes.update(self._links)
            if self._flagged:
                tensor._flagged = True
            tensor._data, tensor._edge, tensor._storage = self.data, self._edge, self.storage


class _Tripwire:
    """Stands in for a leaf's lock, which whatever touches `.grad` takes first."""

    def __init__(self, trip: Callable[[], NoReturn]) -> None:
        self._trip = trip

    def __enter__(self) -> NoReturn:
        self._trip()

    def __exit__(self, *exception: Any) -> None:
        raise AssertionError("never entered")
