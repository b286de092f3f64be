"""What an op's grad node is mixed with when its call involved complex numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.junction import Bundle
from oarlock.core.node import Edges, Node
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import COMPLEX
from oarlock.foundation.errors import unsupported


def _conjugated(grad: Any) -> Any:
    if type(grad) is Bundle:
        return Bundle({position: _conjugated(part) for position, part in grad.items()})
    return OPS["conj"].forward(grad) if grad is not None and grad._data.dtype in COMPLEX else grad


class Conjugating(Node):
    """Real rules multiply by the transposed Jacobian. The gradient needs its conjugate."""

    __slots__ = ()

    def backward(self, grad: Any, edges: Edges) -> Sequence[Any]:
        return [_conjugated(each) for each in super().backward(_conjugated(grad), edges)]


class RealOnly(Node):
    """Raises in backward, not before: the program may never ask for this gradient."""

    __slots__ = ()

    def backward(self, grad: Any, edges: Edges) -> Sequence[Any]:
        raise unsupported(self.name, "a gradient through complex numbers")
