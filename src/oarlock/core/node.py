"""The vertices of the autograd graph.

A node receives one gradient and passes one along each of its `edges`. A tensor that needs a
gradient points at a node; nodes never point back at tensors, so the graph has no cycles.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock.backends.devices import Device
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import NumpyDType

if TYPE_CHECKING:
    from oarlock.core.tensor import Tensor

Edges: TypeAlias = "Sequence[Node | None]"
Gradients: TypeAlias = "Sequence[Tensor | None]"


class Node:
    """The backward half of one op call. Generated code fills in the slots directly."""

    __slots__ = ("edges", "shape", "dtype", "saved", "watchers", "__weakref__")

    name = "node"
    edges: Edges
    # The engine brings every incoming gradient to this shape and dtype.
    shape: Shape
    dtype: NumpyDType
    # What `backward` needs from the forward pass; None once the engine has freed it.
    saved: Any
    watchers: Watchers | None

    def __init__(self, edges: Edges, shape: Shape, dtype: NumpyDType) -> None:
        self.edges = edges
        self.shape = shape
        self.dtype = dtype
        self.saved = ()
        self.watchers = None

    def backward(self, grad: Any, edges: Edges) -> Sequence[Any]:
        """One gradient per edge. `edges` has None where this run wants none."""
        raise NotImplementedError

    def watch(self) -> Watchers:
        fresh = Watchers()
        if self.watchers is None:  # Tested after the call, in which another thread may have run.
            self.watchers = fresh
        return self.watchers

    def __repr__(self) -> str:
        return f"<grad node of {self.name}>"


class Identity(Node):
    """Gives a tensor a place of its own in the graph."""

    __slots__ = ()
    name = "identity"

    def backward(self, grad: Tensor, edges: Edges) -> Gradients:
        return (grad,)


class Leaf(Node):
    """Where a tensor's `.grad` accumulates. `accumulation` holds the logic."""

    __slots__ = ("grad", "is_zero", "device", "lock")
    name = "leaf"

    def __init__(self, shape: Shape, dtype: NumpyDType) -> None:
        super().__init__((), shape, dtype)
        self.grad: Tensor | None = None
        # The gradient is all zeros that nobody has looked at, so they are not written yet.
        self.is_zero = False
        # Where those zeros belong.
        self.device = Device.CPU
        self.lock = threading.RLock()


class Watchers:
    """The rarely used parts of a node."""

    __slots__ = ("hooks", "listeners", "supervisor")

    def __init__(self) -> None:
        # Run in order on the incoming gradient, and may replace it.
        self.hooks: dict[int, Callable[[Tensor], Tensor | None]] = {}
        # Told when a whole-graph pass reaches the node: for a leaf, once `.grad` has its share.
        self.listeners: list[Callable[[Node], None]] = []
        # Calls `node.backward(grad, edges)` in the engine's stead.
        self.supervisor: Callable[[Node, Any, Edges], Sequence[Any]] | None = None
