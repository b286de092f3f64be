"""Jacobians and Hessians, computed a row at a time as they are indexed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.autograd.arguments import Tensors, tensor_list
from oarlock.autograd.products import gradients_or_zeros
from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import beside
from oarlock.core.views import with_edge
from oarlock.foundation.dtypes import COMPLEX
from oarlock.foundation.errors import invalid, out_of_range, unsupported, wrong_type
from oarlock.ops.joining import concat
from oarlock.ops.memory import clone, full
from oarlock.ops.views import reshaped

__all__ = ["Hessian", "Jacobian", "hessian", "jacobian"]


class Jacobian:
    """The derivatives of `ys` by `xs`. Index it like a tensor; only those rows are computed.

    Its shape is the batch axis if there is one, then the axis of `ys`, then that of `xs`.
    """

    def __init__(self, ys: Tensor, xs: Tensor, is_batched: bool = False) -> None:
        self._row_axis = batch = int(is_batched)
        for name, tensor in (("ys", ys), ("xs", xs)):
            if tensor.ndim - batch not in (0, 1):
                needs = f"{name} with {batch} or {batch + 1} axes"
                raise invalid("jacobian", needs, list(tensor.shape))
            if tensor._data.dtype in COMPLEX:
                raise unsupported("jacobian", f"complex {name}")
        if ys.shape[:batch] != xs.shape[:batch]:
            got = f"{list(ys.shape)} and {list(xs.shape)}"
            raise invalid("jacobian", "ys and xs with one batch size", got)
        if xs._edge is None:
            raise invalid("jacobian", "floating xs with stop_gradient=False", "a constant")
        # Later writes to the originals must not change which derivative this is.
        self._ys, self._xs = with_edge(ys, ys._edge), with_edge(xs, xs._edge)
        self._rows: dict[int | None, Tensor] = {}

    @property
    def shape(self) -> list[int]:
        """The size of each axis."""
        return [*self._ys.shape, *self._xs.shape[self._row_axis :]]

    def __getitem__(self, index: Any) -> Tensor:
        entries = _full_index(index, self.shape)
        axis = self._row_axis
        if self._ys.ndim == axis:
            selected: Any = clone(self._row(None))
        else:
            entry, numbers = entries[axis], range(self.shape[axis])
            is_slice = isinstance(entry, slice)
            selected = self._stacked(numbers[entry] if is_slice else [numbers[entry]])
            entries[axis] = slice(None) if is_slice else 0
        result: Tensor = selected[tuple(entries)] if entries else selected
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[...], name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape})"

    def _stacked(self, numbers: Any) -> Tensor:
        shape, axis = self._xs._data.shape, self._row_axis
        if not numbers:
            nothing = full((*shape[:axis], 0, *shape[axis:]), 0, self._xs._data.dtype)
            return beside("jacobian", nothing, self._xs)
        row_shape = (*shape[:axis], 1, *shape[axis:])
        return concat([reshaped(self._row(number), row_shape) for number in numbers], axis)

    def _row(self, number: int | None) -> Tensor:
        if number not in self._rows:
            seed = np.zeros(self._ys._data.shape, self._ys._data.dtype)
            seed[... if number is None else (..., number)] = 1
            (self._rows[number],) = gradients_or_zeros([self._ys], [self._xs], [wrap(seed)])
        return self._rows[number]


class Hessian(Jacobian):
    """The second derivatives of one number per sample. Index it like a tensor."""


def _forwarded(operation: Callable[[Any, Any], Any], reflected: bool) -> Callable[..., Any]:
    def evaluate(self: Jacobian, other: Any) -> Any:
        other = other[...] if isinstance(other, Jacobian) else other
        return operation(other, self[...]) if reflected else operation(self[...], other)

    return evaluate


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    setattr(Jacobian, f"__{_name}__", _forwarded(getattr(operator, _name), reflected=False))
    setattr(Jacobian, f"__r{_name}__", _forwarded(getattr(operator, _name), reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Jacobian, f"__{_name}__", _forwarded(getattr(operator, _name), reflected=False))


def _full_index(index: Any, shape: list[int]) -> list[Any]:
    """An integer or a slice for each axis."""
    entries = list(index) if isinstance(index, tuple) else [index]
    gap = next((at for at, entry in enumerate(entries) if entry is ...), len(entries))
    del entries[gap : gap + 1]
    if len(entries) > len(shape):
        raise out_of_range("Jacobian", f"at most {len(shape)} indices", len(entries))
    entries[gap:gap] = [slice(None)] * (len(shape) - len(entries))
    for entry, size in zip(entries, shape, strict=True):
        if isinstance(entry, bool) or not isinstance(entry, slice | int | np.integer):
            raise wrong_type("Jacobian", "integers or slices as indices", type(entry).__name__)
        if not isinstance(entry, slice) and not -size <= entry < size:
            raise out_of_range("Jacobian", f"an index within an axis of size {size}", entry)
    return entries


def jacobian(ys: Tensors, xs: Tensors, batch_axis: int | None = None) -> Any:
    """The `Jacobian` of `ys` by `xs`, in a tuple for each of the two that is a sequence.

    With `batch_axis=0`, the samples along that axis must be independent of one another.
    """
    return _table(Jacobian, ys, xs, _is_batched("jacobian", batch_axis))


def hessian(ys: Tensor, xs: Tensors, batch_axis: int | None = None) -> Any:
    """The `Hessian` of `ys`, which has one element (per sample), or a table for several `xs`."""
    batch = int(_is_batched("hessian", batch_axis))
    if not isinstance(ys, Tensor):
        raise wrong_type("hessian", "a Tensor for 'ys'", type(ys).__name__)
    if ys.ndim < batch or any(size != 1 for size in ys.shape[batch:]):
        raise invalid("hessian", "ys with one element per sample", list(ys.shape))
    with recording_as(True):
        ys = reshaped(ys, ys._data.shape[:batch])
        slopes = [Jacobian(ys, x, bool(batch))[...] for x in tensor_list("hessian", "xs", xs)]
    return _table(Hessian, slopes[0] if isinstance(xs, Tensor) else slopes, xs, bool(batch))


def _is_batched(op: str, batch_axis: int | None) -> bool:
    if batch_axis not in (None, 0):
        raise invalid(op, "a batch_axis of None or 0", batch_axis)
    return batch_axis is not None


def _table(kind: type[Jacobian], ys: Any, xs: Any, is_batched: bool) -> Any:
    if isinstance(ys, list | tuple):
        return tuple(_table(kind, y, xs, is_batched) for y in ys)
    if isinstance(ys, Jacobian):
        with recording_as(True):
            ys = ys[...]
    (y,) = tensor_list("jacobian", "ys", ys)
    row = tuple(kind(y, x, is_batched) for x in tensor_list("jacobian", "xs", xs))
    return row[0] if isinstance(xs, Tensor) else row
