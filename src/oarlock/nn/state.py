"""Changing a layer's tensors in place, so that optimizers and other holders keep up."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.devices import Device, device_of, on_host
from oarlock.core.accumulation import replace_gradient
from oarlock.core.convert import array_of
from oarlock.core.mutation import overwrite
from oarlock.core.rebinding import adopt_memory, leave_graph
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.transfer import array_on
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import wrong_type


class Mismatches(NamedTuple):
    """The keys that `load_state_dict` found no value for, and those it had no use for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Loading:
    """A state dict matched against a layer's tensors. Nothing changes until `commit`."""

    def __init__(self, op: str, targets: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping):
            raise wrong_type(op, "a dict of tensors or arrays", type(state).__name__)
        self._op = op
        self._matches: dict[str, tuple[Tensor, Tensor]] = {}
        self._skipped: dict[str, str] = {}
        for key, target in targets.items():
            if (given := state.get(key)) is None:
                self._skipped[key] = "the dict has no such key"
                continue
            value = self._as_tensor(key, given)
            if value.shape != target.shape:
                self._skipped[key] = f"needs shape {list(target.shape)}, got {list(value.shape)}"
            elif value._data.dtype != target._data.dtype:
                # An AssertionError, as in Paddle.
                wanted, got = target._data.dtype, value._data.dtype
                raise AssertionError(f"{op}: needs {key!r} in {wanted}, got {got}")
            else:
                self._matches[key] = target, value
        unused = [key for key in state if key not in self._matches]
        self.mismatches = Mismatches(list(self._skipped), unused)

    def _as_tensor(self, key: str, value: object) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if not isinstance(value, np.ndarray | np.generic):
            raise wrong_type(self._op, f"a tensor or an array for {key!r}", type(value).__name__)
        array = np.asarray(value)
        dtype = dtypes.numpy_dtype(array.dtype, self._op)
        is_bits = array.dtype == np.uint16
        return wrap(array.view(dtype) if is_bits else array.astype(dtype, copy=False))

    def commit(self) -> None:
        for key, reason in self._skipped.items():
            warnings.warn(f"{self._op}: skipped {key!r}: {reason}", stacklevel=3)
        for target, value in self._matches.values():
            overwrite(self._op, target, value, spare_graphs=True)


def convert(tensor: Tensor, dtype: NumpyDType) -> None:
    """Give `tensor` and its gradient a floating dtype. It becomes a leaf if it was not."""
    convert_all({tensor: dtype})


def convert_all(dtypes: Mapping[Tensor, NumpyDType], device: Device | None = None) -> None:
    """`convert`, and move to `device` in the same layout. If memory runs out, nothing changes."""

    def converted(x: Tensor, dtype: NumpyDType) -> Array:
        array = array_of("to", x).astype(dtype, copy=False)
        return array_on("to", array, device or device_of(x._data))

    changes = [
        (x, converted(x, dtype), None if x.grad is None else converted(x.grad, dtype))
        for x, dtype in dtypes.items()
        if x._data.dtype != dtype or device not in (None, device_of(x._data))
    ]
    for tensor, data, grad in changes:
        stop_gradient = tensor.stop_gradient
        if not tensor.is_leaf:
            leave_graph(tensor)
        _move(tensor, data)
        tensor.stop_gradient = stop_gradient
        if grad is not None and tensor._leaf is not None:
            replace_gradient(tensor._leaf, wrap(grad))


def store_channels_last(weight: Tensor) -> None:
    """Keep an [out, in, *window] filter in the memory order that convolutions read."""
    if any(weight._data.strides):  # A lazy parameter has no memory yet.
        arranged = np.moveaxis(np.moveaxis(on_host(weight._data), 1, -1).copy(), -1, 1)
        _move(weight, array_on("Layer", arranged, device_of(weight._data)))


def _move(tensor: Tensor, data: Array) -> None:
    """Put `tensor` on new memory. Its views, and graphs that saved it, keep the old."""
    adopt_memory("Layer", tensor, wrap(data))
    storage_of(tensor).track_savers()
