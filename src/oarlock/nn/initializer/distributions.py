"""Initializers that draw each element at random."""

from __future__ import annotations

import math

import numpy as np

from oarlock.core.known_values import require_eager
from oarlock.foundation import dtypes, random
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn.initializer.basic import Initializer, read_number

__all__ = [
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
]

_CONVOLUTIONS = ("conv{}d", "conv{}d_transpose", "conv_transpose{}d")
_GAINS = {
    "linear": 1.0,
    "sigmoid": 1.0,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
    **{name.format(rank): 1.0 for name in _CONVOLUTIONS for rank in (1, 2, 3)},
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The usual scale for weights that feed `nonlinearity`. `param` is a leaky ReLU's slope."""
    slope = 0.01 if param is None else read_number("calculate_gain", "param", param)
    gains = {**_GAINS, "leaky_relu": math.sqrt(2 / (1 + slope**2))}
    if nonlinearity not in gains:
        raise invalid("calculate_gain", f"one of {', '.join(sorted(gains))}", repr(nonlinearity))
    return gains[nonlinearity]


class RandomInitializer(Initializer):
    """The base of initializers that draw from the generator that `paddle.seed` sets."""

    def _values(self, shape: Shape, dtype: NumpyDType) -> Array:
        if dtype not in dtypes.FLOATING:
            raise wrong_type(type(self).__name__, "a floating tensor", dtype)
        require_eager(
            type(self).__name__, "Create parameters in __init__, or make one call before converting"
        )
        return self._draw(shape, dtypes.FLOAT32 if dtype in dtypes.HALF else dtype)

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        raise NotImplementedError


class Normal(RandomInitializer):
    """Draws from a normal distribution."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean = read_number("Normal", "mean", mean)
        self._std = read_number("Normal", "std", std, least=0)

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        return _normal(shape, dtype, self._mean, self._std)


class TruncatedNormal(RandomInitializer):
    """Draws from a normal distribution cut off at the values `a` and `b`, whatever `std` is."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        self._mean = mean  # Checked on use: PaddleClas makes one with a weight here, and drops it.
        self._std = read_number("TruncatedNormal", "std", std, least=0)
        self._low = read_number("TruncatedNormal", "a", a)
        self._high = read_number("TruncatedNormal", "b", b, least=self._low)

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        from scipy.special import ndtr, ndtri

        mean, std = read_number("TruncatedNormal", "mean", self._mean), self._std
        values: Array = np.array(mean)
        if std:
            # The lower tail of the distribution function is the precise one, so mirror into it.
            if self._low > mean:
                std = -std
            first, last = sorted(ndtr((bound - mean) / std) for bound in (self._low, self._high))
            values = mean + std * ndtri(random.generator().uniform(first, last, shape))
        return np.clip(values, self._low, self._high)


class Uniform(RandomInitializer):
    """Draws evenly between `low` and `high`."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low = read_number("Uniform", "low", low)
        self._high = read_number("Uniform", "high", high, least=self._low)

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        return _uniform(shape, dtype, self._low, self._high)


class _FanScaled(RandomInitializer):
    """Draws around zero, with a spread that depends on the parameter's fans."""

    _is_uniform: bool

    def _draw(self, shape: Shape, dtype: NumpyDType) -> Array:
        gain, fan = self._gain_and_fan(*_fans(shape))
        std = gain / math.sqrt(fan) if fan else 0.0
        if self._is_uniform:
            return _uniform(shape, dtype, -math.sqrt(3) * std, math.sqrt(3) * std)
        return _normal(shape, dtype, 0.0, std)

    def _gain_and_fan(self, fan_in: float, fan_out: float) -> tuple[float, float]:
        raise NotImplementedError

    def _given_fan(self, what: str, fan: float | None) -> float | None:
        return None if fan is None else read_number(type(self).__name__, what, fan, least=0)


class _Xavier(_FanScaled):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in = self._given_fan("fan_in", fan_in)
        self._fan_out = self._given_fan("fan_out", fan_out)
        self._gain = read_number(type(self).__name__, "gain", gain)

    def _gain_and_fan(self, fan_in: float, fan_out: float) -> tuple[float, float]:
        fan_in = fan_in if self._fan_in is None else self._fan_in
        fan_out = fan_out if self._fan_out is None else self._fan_out
        return self._gain, (fan_in + fan_out) / 2


class XavierNormal(_Xavier):
    """Normal draws with variance `gain**2 * 2 / (fan_in + fan_out)`."""

    _is_uniform = False


class XavierUniform(_Xavier):
    """Uniform draws with variance `gain**2 * 2 / (fan_in + fan_out)`. The default for weights."""

    _is_uniform = True


class _Kaiming(_FanScaled):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out"):
            raise invalid(type(self).__name__, "mode 'fan_in' or 'fan_out'", repr(mode))
        if mode == "fan_out" and fan_in is not None:
            raise invalid(type(self).__name__, "no fan_in in mode 'fan_out'", fan_in)
        self._fan_in = self._given_fan("fan_in", fan_in)
        self._gain = calculate_gain(nonlinearity, negative_slope)
        self._mode = mode

    def _gain_and_fan(self, fan_in: float, fan_out: float) -> tuple[float, float]:
        if self._mode == "fan_out":
            return self._gain, fan_out
        return self._gain, fan_in if self._fan_in is None else self._fan_in


class KaimingNormal(_Kaiming):
    """Normal draws with variance `gain**2 / fan`, for the gain of `nonlinearity`."""

    _is_uniform = False


class KaimingUniform(_Kaiming):
    """Uniform draws with variance `gain**2 / fan`, for the gain of `nonlinearity`."""

    _is_uniform = True


def _fans(shape: Shape) -> tuple[int, int]:
    """A matrix is [in, out], and anything larger is a filter, [out, in, *window]."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _normal(shape: Shape, dtype: NumpyDType, mean: float, std: float) -> Array:
    return random.generator().standard_normal(shape, dtype) * std + mean


def _uniform(shape: Shape, dtype: NumpyDType, low: float, high: float) -> Array:
    return random.generator().random(shape, dtype) * (high - low) + low
