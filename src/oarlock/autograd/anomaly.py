"""Finding the op that first made a NaN or an Inf."""

from __future__ import annotations

import cmath
import enum
import linecache
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from oarlock.backends.devices import is_array, on_host
from oarlock.core.junction import Bundle, Port
from oarlock.core.mode import Interceptor, Mode, current_mode, intercepting
from oarlock.core.node import Edges, Node
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import INEXACT

__all__ = ["detect_anomaly"]

_OWN_SOURCES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, "<oarlock op ")


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise at the op in this block that first makes a NaN or an Inf, forward or backward.

    The error quotes the program's line that called the op. The checks make every op slower.
    """
    with intercepting(_Detector()):
        yield


def is_detecting() -> bool:
    """Whether this thread is inside `detect_anomaly`."""
    interceptor = current_mode().interceptor
    while interceptor is not None and not isinstance(interceptor, _Detector):
        interceptor = interceptor.outer
    return interceptor is not None


class Health(enum.IntEnum):
    """The worst kind of number in some data. Only an op that makes it worse is at fault."""

    FINITE = 0
    Inf = 1
    NaN = 2


def health_of(values: Iterable[object]) -> Health:
    worst = Health.FINITE
    for value in values:
        if isinstance(value, Tensor):
            data = value._data
            is_numbers = is_array(data) and data.dtype in INEXACT
            if is_numbers and not np.isfinite(data := on_host(data)).all():
                worst = max(worst, Health.NaN if np.isnan(data).any() else Health.Inf)
        elif isinstance(value, float | complex | np.floating) and not cmath.isfinite(value):
            worst = max(worst, Health.NaN if cmath.isnan(value) else Health.Inf)
        elif isinstance(value, list | tuple):
            worst = max(worst, health_of(value))
    return worst


@dataclass(frozen=True)
class _Call:
    """An op and the program's line that called it. As a supervisor it checks the op's backward."""

    name: str
    file: str
    line: int

    def __call__(self, node: Node, grad: Any, edges: Edges) -> Sequence[Any]:
        before = health_of(grad.values() if isinstance(grad, Bundle) else [grad])
        token = _differentiated.set(self)
        try:
            grads = node.backward(grad, edges)
        finally:
            _differentiated.reset(token)
        after = health_of(g for g, edge in zip(grads, edges, strict=True) if edge is not None)
        if after > before:
            raise self.error(f"the gradient of {self.name} first made {after.name}")
        return grads

    def error(self, finding: str) -> RuntimeError:
        source = linecache.getline(self.file, self.line).strip()
        where = f'  File "{self.file}", line {self.line}\n    {source}'
        return RuntimeError(f"detect_anomaly: {finding}. Its forward call:\n{where}")


# The call whose gradient is being computed. A rule may mask a NaN on the way, so only its
# results count.
_differentiated: ContextVar[_Call | None] = ContextVar("oarlock_anomaly", default=None)


def inspect_call(name: str, before: Health, results: Iterable[object], node: Node | None) -> None:
    """Check the results of a call whose inputs had health `before`, and watch its backward."""
    call = _differentiated.get()
    if call is None:
        call = _Call(name, *_calling_line())
        if (after := health_of(results)) > before:
            raise call.error(f"{name} first made {after.name}")
    if node is not None:
        node.watch().supervisor = call


def _calling_line() -> tuple[str, int]:
    frame: FrameType = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OWN_SOURCES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class _Detector(Interceptor):
    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        result = self.proceed(op, mode, arguments)
        outputs = op.as_tuple(result)
        node = None if outputs[0] is None else outputs[0]._edge
        node = node.edges[0] if isinstance(node, Port) else node
        inspect_call(op.name, health_of(arguments), outputs, node)
        return result
