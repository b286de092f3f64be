"""The base of initializers, and those that fill in given values."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.convert import to_array
from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.tensor.arguments import number

__all__ = ["Assign", "Constant", "Initializer"]


class Initializer:
    """The base of initializers. A subclass overrides `forward`."""

    def __call__(self, param: Tensor, block: None = None) -> None:
        """Fill `param` in place."""
        name = type(self).__name__
        if not isinstance(param, Tensor):
            raise wrong_type(name, "a Tensor", type(param).__name__)
        if block is not None:
            raise unsupported(name, "a static-graph block")
        self.forward(param, block)

    def forward(self, param: Tensor, block: None = None) -> None:
        """Fill `param` in place."""
        dtype = param._data.dtype
        values = np.asarray(self._values(param._data.shape, dtype)).astype(dtype, copy=False)
        overwrite(type(self).__name__, param, wrap(values), spare_graphs=True)

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        raise NotImplementedError(f"{type(self).__name__} does not define forward()")


class Constant(Initializer):
    """One value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = read_number("Constant", "value", value)

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        return np.array(self._value)


class Assign(Initializer):
    """A copy of an array, a nested list or a tensor of the parameter's shape."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        # A list of Python floats keeps its precision until the parameter's dtype is known.
        dtype = None if isinstance(value, np.ndarray | Tensor) else dtypes.FLOAT64
        self._value = to_array("Assign", value, dtype)

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        if self._value.shape != shape:
            raise invalid("Assign", f"a value of shape {list(shape)}", list(self._value.shape))
        return self._value


def read_number(op: str, what: str, value: object, least: float | None = None) -> float:
    given = float(number(op, repr(what), value))
    if least is not None and not given >= least:
        raise invalid(op, f"{what!r} to be at least {least}", given)
    return given
