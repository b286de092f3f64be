"""The Tensor: data, and a place in the autograd graph."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, cast, overload

from oarlock.core.mode import announce_change
from oarlock.core.node import Leaf, Node
from oarlock.core.storage import Storage
from oarlock.core.tensor_methods import TensorMethods
from oarlock.foundation.dims import Dim
from oarlock.foundation.dtypes import INEXACT, DType, public_dtype
from oarlock.foundation.errors import out_of_range, wrong_type

if TYPE_CHECKING:
    from oarlock.core.views import Alias

_unnamed = itertools.count()


class Size(list[int]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    # Paddle's shapes mix with tuples, as PyTorch's do.
    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return list.__ne__(self, list(other) if isinstance(other, tuple) else other)

    def __add__(self, other: Sequence[int]) -> Size:  # type: ignore[override]
        return Size((*self, *other)) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Sequence[int]) -> Size:
        return Size((*other, *self)) if isinstance(other, list | tuple) else NotImplemented

    @overload
    def __getitem__(self, index: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Size: ...
    def __getitem__(self, index: Any) -> Any:
        item = list.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __repr__(self) -> str:
        return f"paddle.Size({super().__repr__()})"


class _GivesShape:
    """Paddle's `x.size` is a number that can also be called, as PyTorch's method is."""

    _shape: Size

    @overload
    def __call__(self, dim: None = None) -> Size: ...
    @overload
    def __call__(self, dim: int) -> int: ...
    def __call__(self, dim: int | None = None) -> Size | int:
        if dim is None:
            return self._shape
        if not -len(self._shape) <= dim < len(self._shape):
            raise out_of_range("size", f"an axis of shape {list(self._shape)}", dim)
        return self._shape[dim]


class ElementCount(_GivesShape, int):
    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _SymbolicElementCount(_GivesShape, Dim):
    pass


class Tensor(TensorMethods):
    """An n-dimensional array that can record how it was computed."""

    # Every op fills these three slots; the rest keep their class defaults on most tensors.
    __slots__ = ("_data", "_edge", "_storage", "__dict__", "__weakref__")

    # An array, or a graph value while tracing. Both have `shape`, `ndim` and `dtype`.
    _data: Any
    # The node that receives this tensor's gradient; None if it needs none.
    _edge: Node | None
    # None promises that nothing else holds the memory.
    _storage: Storage | None

    # In a trace, a Python number that tensors decide. It promotes as a number does.
    _is_number = False
    # Such a number as a symbolic size, or None if it is not an int.
    _as_size: Callable[[], Any]
    _alias: Alias | None = None
    # Holds `.grad`: also while `stop_gradient` is set, and for a non-leaf that retains it.
    _leaf: Leaf | None = None
    # The node that `stop_gradient = True` cut off, should it be set back.
    _cut_edge: Node | None = None
    # Integer tensors keep the flag, as in Paddle, though they get no gradient.
    _flagged = False
    # In-place writes from the time when there was no storage to count them.
    _unshared_writes = 0
    _name: str | None = None
    persistable = False

    __hash__ = object.__hash__
    # Makes `array + tensor` call the Tensor's reflected operator.
    __array_priority__ = 100

    @property
    def shape(self) -> Size:
        """The size of each axis."""
        return Size(self._data.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._data.shape)

    @property
    def size(self) -> ElementCount:
        """The number of elements. `size()` is the shape, and `size(axis)` one of its sizes."""
        count: Any = math.prod(self._data.shape)
        size = (
            _SymbolicElementCount(count.expression)
            if isinstance(count, Dim)
            else ElementCount(count)
        )
        size._shape = self.shape
        return cast(ElementCount, size)

    @property
    def dtype(self) -> DType:
        """The element type."""
        return public_dtype(self._data.dtype)

    @property
    def name(self) -> str:
        """A name that is unique unless the program sets it."""
        if self._name is None:
            self._name = f"generated_tensor_{next(_unnamed)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op produced this tensor."""
        edge = self._edge or self._cut_edge
        return edge is None or isinstance(edge, Leaf)

    @property
    def stop_gradient(self) -> bool:
        """Whether ops treat this tensor as a constant."""
        return self._edge is None and not self._flagged

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if stop not in (True, False):
            raise wrong_type("stop_gradient", "True or False", repr(stop))
        if stop != self.stop_gradient:
            announce_change(self, is_write=False)
        if stop:
            self._stop_gradient()
        elif self._edge is None:
            self._require_gradient()

    def _stop_gradient(self) -> None:
        self._flagged = False
        if self._edge is not None:
            self._cut_edge, self._edge = self._edge, None
        if self._alias is not None:
            self._alias.follows_base = False

    def _require_gradient(self) -> None:
        dtype = self._data.dtype
        if dtype not in INEXACT:
            self._flagged = True
        elif self._cut_edge is not None:
            self._edge, self._cut_edge = self._cut_edge, None
            if self._alias is not None:
                self._alias.follows_base = True
        else:
            self._edge = self._leaf = self._leaf or Leaf(self._data.shape, dtype)
            storage_of(self).track_savers()
            if self._alias is not None:
                self._alias.base = None


# What an elementwise op accepts. Its operands are promoted to one dtype.
Operand: TypeAlias = "Tensor | complex"


def wrap(data: Any, edge: Node | None = None) -> Tensor:
    """A Tensor around `data`, which nothing else may hold."""
    tensor = object.__new__(Tensor)
    tensor._data = data
    tensor._edge = edge
    tensor._storage = None
    return tensor


def storage_of(tensor: Tensor) -> Storage:
    """The tensor's storage, for a caller that is about to hold its memory."""
    if tensor._storage is None:
        fresh = Storage()
        if tensor._storage is None:  # Another thread may have run during the call.
            tensor._storage = fresh
    return tensor._storage
