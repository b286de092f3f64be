"""Initializers that make a weight as a whole do something: rotate, pass on or interpolate."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.foundation import random
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.initializer.basic import Initializer, read_number
from oarlock.nn.initializer.distributions import RandomInitializer

__all__ = ["Bilinear", "Dirac", "Orthogonal"]


class Orthogonal(RandomInitializer):
    """Random orthonormal rows, or columns if those are fewer, times `gain`.

    The axes after the first count as one.
    """

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = read_number("Orthogonal", "gain", gain)

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        if len(shape) < 2:
            raise failed_assertion("Orthogonal", "a tensor with at least 2 axes", list(shape))
        rows, columns = shape[0], math.prod(shape[1:])
        tall = random.generator().standard_normal((max(rows, columns), min(rows, columns)))
        q, r = np.linalg.qr(tall)
        # Without these signs, the factorisation's conventions would favour some rotations.
        q *= np.copysign(1, r.diagonal()) * self._gain
        values: Array = (q.T if rows < columns else q).reshape(shape)
        return values


class Dirac(Initializer):
    """Convolution filters that pass on as many input channels as each of `groups` has room for."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise failed_assertion("Dirac", "a positive number of groups", groups)
        self._groups = groups

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            needs = f"a weight with 3 to 5 axes, whose filters make {self._groups} groups"
            raise failed_assertion("Dirac", needs, list(shape))
        values = np.zeros(shape, dtype)
        centres: Any = (..., *(length // 2 for length in shape[2:]))
        group = np.eye(shape[0] // self._groups, shape[1])
        values[centres] = np.tile(group, (self._groups, 1))
        return values


class Bilinear(Initializer):
    """Square filters with which a transposed convolution upsamples bilinearly."""

    def __init__(self) -> None:
        super().__init__()

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise invalid("Bilinear", "a weight with 4 axes and a square window", list(shape))
        factor = math.ceil(shape[3] / 2)
        centre = (2 * factor - 1 - factor % 2) / 2
        ramp = 1 - abs(np.arange(shape[3]) - centre) / factor
        return np.outer(ramp, ramp)
