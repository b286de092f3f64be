"""The handles through which a predictor takes and gives arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends.devices import Device
from oarlock.core import tensor as core
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import unmet_precondition, unsupported, wrong_type
from oarlock.inference.kinds import DataType
from oarlock.tensor.arguments import integers
from oarlock.tensor.creation import to_tensor


class Tensor:
    """An input or an output of a `Predictor`. It stays valid from run to run."""

    def __init__(self, name: str, dtype: NumpyDType, device: Device) -> None:
        self._device = device
        self._name = name
        self._dtype = dtype
        self._shape = [0]
        self._value: core.Tensor | None = None

    def reshape(self, shape: Sequence[int], /) -> None:
        """Announce the next array's shape. This is optional: an array brings its own."""
        sizes = list(integers("reshape", "the shape", shape))
        if sizes != self._shape:
            self._shape, self._value = sizes, None

    def copy_from_cpu(self, data: Array) -> None:
        """Take a copy of an array."""
        if not isinstance(data, np.ndarray):
            raise wrong_type("copy_from_cpu", "a NumPy array", type(data).__name__)
        self._hold(to_tensor(data, place=self._device.value))

    def share_external_data(self, data: core.Tensor) -> None:
        """Take a tensor itself, so that later runs see what is written to it."""
        if not isinstance(data, core.Tensor):
            raise wrong_type("share_external_data", "a Tensor", type(data).__name__)
        self._hold(data)

    def copy_to_cpu(self) -> Array:
        """A copy of the contents."""
        return self._held("copy_to_cpu").numpy()

    def shape(self) -> list[int]:
        """The shape of the contents, which is `[0]` while there are none."""
        return list(self._shape)

    def type(self) -> DataType:
        """The dtype of the contents."""
        if self._dtype.name.upper() not in DataType.__members__:
            raise unsupported("type", f"a DataType for {self._dtype}")
        return DataType[self._dtype.name.upper()]

    def lod(self) -> list[list[int]]:
        """The levels of sequence offsets, of which there are none."""
        return []

    def set_lod(self, levels: Sequence[Sequence[int]], /) -> None:
        """Accepts only an empty list."""
        if levels:
            raise unsupported("set_lod", "a tensor with sequence offsets")

    def _hold(self, value: core.Tensor) -> None:
        self._value, self._shape, self._dtype = value, list(value.shape), value._data.dtype

    def _held(self, op: str) -> core.Tensor:
        if self._value is None:
            needs = f"data in {self._name!r}, from copy_from_cpu or from a run that succeeded"
            raise unmet_precondition(op, needs, "none")
        return self._value

    def _clear(self) -> None:
        self._value, self._shape = None, [0]
