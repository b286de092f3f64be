"""Checks on the elements of arguments, for functions that are not ops."""

from __future__ import annotations

from oarlock.core.known_values import is_tracing
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.ops import graph_marks


def require_all(op: str, needs: str, holds: Tensor) -> None:
    """Raise unless all of `holds` is true. A traced graph checks when it runs."""
    error = invalid(op, needs, "other values")
    if is_tracing():
        graph_marks.check(holds.all(), str(error))
    elif not holds.all():
        raise error
