"""Turning tensors into arrays, Python values and pickles."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu import copies
from oarlock.core.convert import array_of, elements_of
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import array_on
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.views import narrowed
from oarlock.tensor.arguments import integers
from oarlock.tensor.binding import method

__all__ = ["tolist"]

# A tensor's place among views and in the graph, which a copy does not inherit.
_LINKS = frozenset({"_alias", "_leaf", "_cut_edge", "_flagged", "_unshared_writes"})


@method
def numpy(self: Tensor) -> Array:
    """A row-major copy. bfloat16 comes as its bits, in uint16."""
    array = array_of("numpy", self)
    is_download = devices.is_array(self._data) and array is not self._data
    array = copies.row_major(array) if is_download else copies.row_major_copy(array)
    return array.view(np.uint16) if array.dtype == dtypes.BFLOAT16 else array


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    if copy is False:
        raise invalid("numpy", "to copy the tensor", "copy=False")
    if dtype is None or dtype == np.uint16:
        return np.asarray(numpy(self), dtype)
    return array_of("numpy", self).astype(dtype, order="C")


@method
def tolist(x: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return elements_of("tolist", x).tolist()


@method
def item(self: Tensor, *position: int) -> Any:
    """The only element, or that at a flat position or at one position per axis, as a number."""
    array = elements_of("item", self)
    if not position and array.size != 1:
        raise invalid("item", "a tensor with one element", f"shape {list(array.shape)}")
    try:
        return array.item(*integers("item", "a position", position))
    except (IndexError, ValueError):
        raise invalid("item", f"a position within {list(array.shape)}", list(position)) from None


def _only_element(op: str, x: Tensor) -> Any:
    array = elements_of(op, x)
    if array.size != 1:
        # An AssertionError, as in Paddle.
        raise AssertionError(f"{op}: needs a tensor with one element, got shape {list(x.shape)}")
    return array.item()


@method
def __bool__(self: Tensor) -> bool:
    return bool(_only_element("bool", self))


@method
def __int__(self: Tensor) -> int:
    return int(_only_element("int", self))


@method
def __float__(self: Tensor) -> float:
    return float(_only_element("float", self))


@method
def __complex__(self: Tensor) -> complex:
    return complex(_only_element("complex", self))


@method
def __index__(self: Tensor) -> int:
    # NumPy tries this before `__array__`, so `array[tensor]` would lose an axis of size 1.
    if self.ndim:
        raise wrong_type("index", "a 0-d tensor", f"shape {list(self.shape)}")
    return int(_only_element("index", self))


@method
def __len__(self: Tensor) -> int:
    if not self.ndim:
        raise AssertionError("len: needs a tensor with at least one axis, got a 0-d tensor")
    return self.shape[0]


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if not self.ndim:
        raise wrong_type("iter", "a tensor with at least one axis", "a 0-d tensor")
    return (narrowed(self, 0, position) for position in range(len(self)))


@method
def __reduce_ex__(self: Tensor, protocol: object) -> tuple[Any, ...]:
    return object.__new__, (type(self),), self.__getstate__()


@method
def __getstate__(self: Tensor) -> dict[str, Any]:
    attributes = {name: value for name, value in vars(self).items() if name not in _LINKS}
    array = array_of("pickle", self)
    # Pickle would put the array in row-major order, so it travels with its axes sorted.
    order = np.argsort(np.negative(array.strides), kind="stable")
    data = (array.transpose(order), np.argsort(order).tolist())
    return {**attributes, "_data": data, "stop_gradient": self.stop_gradient}


@method
def __setstate__(self: Tensor, state: dict[str, Any]) -> None:
    attributes = dict(state)
    memory, axes = attributes.pop("_data")
    own = copies.row_major_copy(memory).view(dtypes.numpy_dtype(memory.dtype))
    self._data = array_on("pickle", own).transpose(axes)
    self._edge = self._storage = None
    self.stop_gradient = attributes.pop("stop_gradient")
    vars(self).update(attributes)


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    twin = memo[id(self)] = object.__new__(type(self))
    state = __getstate__(self)
    state.pop("_name", None)
    state = {"_data": state.pop("_data"), **copy.deepcopy(state, memo)}
    with devices.using(devices.device_of(self._data)):
        __setstate__(twin, state)
    return twin


@method
def __copy__(self: Tensor) -> Tensor:
    twin = object.__new__(type(self))
    with devices.using(devices.device_of(self._data)):
        twin.__setstate__(self.__getstate__())
    return twin
