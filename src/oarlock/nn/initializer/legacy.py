"""The initializers of Paddle's first releases, which older programs still import."""

from __future__ import annotations

from typing import Any

from oarlock.foundation.errors import unsupported
from oarlock.nn.initializer.basic import Assign, Constant
from oarlock.nn.initializer.distributions import (
    KaimingUniform,
    Normal,
    TruncatedNormal,
    Uniform,
    XavierUniform,
)

__all__ = [
    "ConstantInitializer",
    "MSRAInitializer",
    "NormalInitializer",
    "NumpyArrayInitializer",
    "TruncatedNormalInitializer",
    "UniformInitializer",
    "XavierInitializer",
]


class ConstantInitializer(Constant):
    """`Constant`. Every tensor is on the CPU, whatever `force_cpu` is."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        super().__init__(value)


class NumpyArrayInitializer(Assign):
    """`Assign`."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)


class NormalInitializer(Normal):
    """`Normal`."""

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        _refuse_seed(self, seed)
        super().__init__(loc, scale)


class TruncatedNormalInitializer(TruncatedNormal):
    """`TruncatedNormal`."""

    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float = -2.0, b: float = 2.0
    ) -> None:
        _refuse_seed(self, seed)
        super().__init__(loc, scale, a, b)


class UniformInitializer(Uniform):
    """`Uniform`. It sets no diagonal."""

    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        _refuse_seed(self, seed)
        if diag_num or diag_step:
            raise unsupported("UniformInitializer", "a diagonal")
        super().__init__(low, high)


class XavierInitializer(XavierUniform):
    """`XavierUniform`, or `XavierNormal` if not `uniform`."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        _refuse_seed(self, seed)
        super().__init__(fan_in, fan_out, gain)
        self._is_uniform = uniform


class MSRAInitializer(KaimingUniform):
    """`KaimingUniform`, or `KaimingNormal` if not `uniform`."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        _refuse_seed(self, seed)
        super().__init__(fan_in, negative_slope, nonlinearity, mode)
        self._is_uniform = uniform


def _refuse_seed(initializer: object, seed: int) -> None:
    if seed:
        raise unsupported(type(initializer).__name__, "a seed other than that of `paddle.seed`")
