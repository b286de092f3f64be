"""Grad nodes with several outputs, built so that the engine still sees one gradient per node."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from weakref import ref

from oarlock.core.node import Edges, Gradients, Node, Watchers
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INEXACT, NumpyDType

if TYPE_CHECKING:
    from oarlock.core.tensor import Tensor

_ports_lock = threading.RLock()


class Bundle(dict[int, "Tensor"]):
    """The gradients that have reached a junction, by output position."""

    __slots__ = ()


class Junction(Node):
    """A node whose `backward` receives a `Bundle`. Output tensors point at its ports."""

    __slots__ = ("_ports",)

    def __init__(self, edges: Edges) -> None:
        self.edges = edges
        self.saved = ()
        self.watchers = None
        self._ports: dict[int, ref[Port]] = {}

    def port(self, position: int, shape: Shape, dtype: NumpyDType) -> Port:
        """The node for one output: the same object for as long as anything holds it."""
        with _ports_lock:
            known = self._ports.get(position)
            port = known() if known else None
            if port is None:
                port = Port((self,), shape, dtype)
                port.name, port.position = f"{self.name}[{position}]", position
                self._ports[position] = ref(port)
            return port

    def attach(self, position: int, output: Tensor | None) -> Tensor | None:
        """Point an output at its port, unless it is absent or cannot carry a gradient."""
        if output is not None and output._data.dtype in INEXACT:
            output._edge = self.port(position, output._data.shape, output._data.dtype)
        return output


class Stepwise(Junction):
    """A junction with so much work that it gives each gradient as soon as that is ready."""

    __slots__ = ()

    def __init__(self, edges: Edges) -> None:
        super().__init__(edges)
        self.watchers = Watchers()  # Keeps it off the engine's fast path.

    def steps(self, grad: Bundle, edges: Edges, frees: bool) -> Iterator[tuple[int, Tensor]]:
        """The gradients by position. With `frees`, each saved value goes after its last use."""
        raise NotImplementedError

    def backward(self, grad: Bundle, edges: Edges) -> Gradients:
        found = dict(self.steps(grad, edges, frees=False))
        return [found.get(position) for position in range(len(edges))]


class Port(Node):
    """One output of a junction."""

    __slots__ = ("name", "position")
    position: int

    def backward(self, grad: Tensor, edges: Edges) -> Sequence[Bundle]:
        return (Bundle({self.position: grad}),)
