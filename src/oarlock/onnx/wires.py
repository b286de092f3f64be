"""The handle by which mappings hold a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.onnx.nodes import Port

if TYPE_CHECKING:
    from oarlock.onnx.builder import Builder


def _operator(kind: str) -> tuple[Callable[[Any, Any], Wire], ...]:
    return (
        lambda self, other: self.builder.node(kind, self, other),
        lambda self, other: self.builder.node(kind, other, self),
    )


@dataclass(frozen=True, eq=False)
class Wire:
    """A value, and what the trace knew of it. Its operators are ONNX's: `/` truncates integers."""

    builder: Builder
    port: Port
    # Only the results of our own ops have these: their sizes, and the op with its arguments.
    sizes: tuple[Any, ...] | None = None
    origin: tuple[Any, ...] = ()

    @property
    def dtype(self) -> NumpyDType:
        return self.port.dtype

    @property
    def array(self) -> Array | None:
        return self.port.array

    @property
    def shape(self) -> tuple[Any, ...]:
        assert self.sizes is not None, "the result of a bare node has no recorded shape"
        return self.sizes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    __add__, __radd__ = _operator("Add")
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div")
    __lt__, __gt__ = _operator("Less")
    __and__, __rand__ = _operator("And")
    __or__, __ror__ = _operator("Or")

    def __invert__(self) -> Wire:
        return self.builder.node("Not", self)
