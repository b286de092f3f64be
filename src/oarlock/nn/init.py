"""Initializers as functions that fill a tensor in place."""

from __future__ import annotations

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.nn import initializer
from oarlock.nn.initializer import calculate_gain
from oarlock.tensor.arguments import shape_of

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]


def constant_(tensor: Tensor, val: float) -> None:
    """Fill `tensor` with `val`."""
    initializer.Constant(val)(tensor)


def zeros_(tensor: Tensor) -> None:
    """Fill `tensor` with zeros."""
    initializer.Constant(0)(tensor)


def ones_(tensor: Tensor) -> None:
    """Fill `tensor` with ones."""
    initializer.Constant(1)(tensor)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> None:
    """Fill `tensor` with even draws between `a` and `b`."""
    initializer.Uniform(a, b)(tensor)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> None:
    """Fill `tensor` as `initializer.Normal` does."""
    initializer.Normal(mean, std)(tensor)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> None:
    """Fill `tensor` as `initializer.TruncatedNormal` does."""
    initializer.TruncatedNormal(mean, std, a, b)(tensor)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fill `tensor` as `initializer.XavierUniform` does."""
    initializer.XavierUniform(fan_in, fan_out, gain)(tensor)


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fill `tensor` as `initializer.XavierNormal` does."""
    initializer.XavierNormal(fan_in, fan_out, gain)(tensor)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fill `tensor` as `initializer.KaimingUniform` does. `a` is the leaky ReLU's slope."""
    initializer.KaimingUniform(None, a, nonlinearity, mode)(tensor)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fill `tensor` as `initializer.KaimingNormal` does. `a` is the leaky ReLU's slope."""
    initializer.KaimingNormal(None, a, nonlinearity, mode)(tensor)


def orthogonal_(tensor: Tensor, gain: float = 1) -> None:
    """Fill `tensor` as `initializer.Orthogonal` does."""
    initializer.Orthogonal(gain)(tensor)


def dirac_(tensor: Tensor, groups: int = 1) -> None:
    """Fill `tensor` as `initializer.Dirac` does."""
    initializer.Dirac(groups)(tensor)


def eye_(tensor: Tensor) -> None:
    """Fill a matrix with ones on its diagonal, and zeros elsewhere."""
    if len(shape := shape_of("eye_", tensor)) != 2:
        raise failed_assertion("eye_", "a matrix", list(shape))
    initializer.Assign(np.eye(shape[0], shape[1]))(tensor)
