"""The normal distribution and its relatives."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution.base import Distribution
from oarlock.distribution.helpers import (
    ONE,
    Values,
    aligned,
    as_tensor,
    common_shape,
    open_uniform,
    parameters,
    spread,
)
from oarlock.distribution.transform import ExpTransform
from oarlock.distribution.transformed import TransformedDistribution
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import COMPLEX, COMPLEX64, real_dtype
from oarlock.foundation.errors import invalid
from oarlock.linalg import cholesky, triangular_solve
from oarlock.ops.complex_numbers import conjugated
from oarlock.ops.matrix_rules import identity, transposed
from oarlock.ops.random import random_normal
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import as_dtype
from oarlock.tensor.creation import to_tensor

__all__ = ["LogNormal", "MultivariateNormal", "Normal"]

_LOG_TAU = math.log(math.tau)


def _complex_tensor(loc: Values) -> Tensor | None:
    if isinstance(loc, Tensor):
        return loc if loc._data.dtype in COMPLEX else None
    if isinstance(loc, list | tuple) and any(isinstance(item, Tensor) for item in loc):
        return None
    if not np.iscomplexobj(loc):
        return None
    return to_tensor(loc, None if isinstance(loc, np.ndarray) else COMPLEX64)


class Normal(Distribution):
    """The normal distribution with deviation `scale`. A complex `loc` makes it circular."""

    @beside_inputs
    def __init__(self, loc: Values, scale: Values, name: str | None = None) -> None:
        if (centre := _complex_tensor(loc)) is not None:
            given = [centre, as_tensor("Normal", scale, real_dtype(centre._data.dtype))]
        else:
            given = parameters("Normal", loc, scale, follow_arrays=True)
        is_constant = not isinstance(loc, Tensor) and not isinstance(scale, Tensor)
        self.loc, self.scale = aligned("Normal", *given) if is_constant else given
        self.name, self.dtype = name or "Normal", self.loc._data.dtype.name
        self._is_complex = centre is not None
        super().__init__(common_shape("Normal", *given))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def sample(self, shape: Sequence[int] = ONE, seed: int = 0) -> Tensor:
        """Like `rsample`, gradients included. A `seed` other than 0 always gives the same draws."""
        return self._draw(shape, seed)

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self._draw(shape, 0)

    def _draw(self, shape: Sequence[int], seed: int) -> Tensor:
        whole = self._extend_shape(shape)
        if not self._is_complex:
            return self.loc + self._noise(whole, seed) * self.scale
        parts = self._noise((2, *whole), seed) * (self.scale * math.sqrt(0.5))
        return self.loc + parts[0] + parts[1] * 1j

    @beside_inputs
    def _noise(self, shape: Shape, seed: int) -> Tensor:
        dtype = self.scale._data.dtype
        if not seed:
            return random_normal(shape, dtype)
        quantiles = open_uniform(shape, self.scale, seed)
        return as_dtype((2 * quantiles - 1).erfinv() * math.sqrt(2), dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._outcome(value, self.loc) - self.loc) / self.scale
        if self._is_complex:
            return -(conjugated(z) * z) - (2 * self.scale.log() + math.log(math.pi))
        return -0.5 * z.square() - (self.scale.log() + 0.5 * _LOG_TAU)

    def probs(self, value: Tensor) -> Tensor:
        return self.prob(value)

    def entropy(self) -> Tensor:
        width = spread(self.scale, self.batch_shape).log()
        if self._is_complex:
            return 2 * width + (1 + math.log(math.pi))
        return width + 0.5 * (1 + _LOG_TAU)

    def kl_divergence(self, other: Normal) -> Tensor:
        if self._require_family(other, Normal)._is_complex != self._is_complex:
            raise invalid("kl_divergence", "two real or two complex distributions", "one of each")
        ratio, z = (self.scale / other.scale).square(), (self.loc - other.loc) / other.scale
        total = conjugated(z) * z + (ratio - 1 - ratio.log())
        return total if self._is_complex else 0.5 * total


class LogNormal(TransformedDistribution):
    """The distribution of `exp(x)` for `x` from `Normal(loc, scale)`."""

    _base: Normal

    def __init__(self, loc: Values, scale: Values) -> None:
        super().__init__(Normal(loc, scale), [ExpTransform()])
        self.loc, self.scale = self._base.loc, self._base.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self._base.variance / 2).exp()

    @property
    def variance(self) -> Tensor:
        return self._base.variance.expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def probs(self, value: Tensor) -> Tensor:
        return self.prob(value)

    def kl_divergence(self, other: LogNormal) -> Tensor:
        return self._base.kl_divergence(self._require_family(other, LogNormal)._base)


class MultivariateNormal(Distribution):
    """Normal vectors, given their covariance, its inverse, or its lower Cholesky factor."""

    @beside_inputs
    def __init__(
        self,
        loc: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        op = "MultivariateNormal"
        options = (covariance_matrix, precision_matrix, scale_tril)
        given = [matrix for matrix in options if matrix is not None]
        if len(given) != 1:
            raise invalid(
                op, "one of covariance_matrix, precision_matrix and scale_tril", len(given)
            )
        (centre,) = parameters(op, loc)
        centre = centre if centre.ndim else centre.unsqueeze(0)
        matrix, event = self._outcome(given[0], centre), centre._data.shape[-1:]
        if differ(op, matrix._data.shape[-2:], event * 2):
            raise invalid(op, f"matrices of shape {[*event * 2]}", list(matrix.shape))
        batch = broadcast_shapes(op, centre._data.shape[:-1], matrix._data.shape[:-2])
        self.loc, self.dtype = spread(centre, batch + event), centre._data.dtype.name
        self.covariance_matrix, self.precision_matrix, self.scale_tril = (
            None if option is None else spread(matrix, batch + event * 2) for option in options
        )
        if precision_matrix is not None:
            # Factored from the other corner, the precision is the inverse factor's Gram matrix.
            inverse = transposed(cholesky(matrix.flip([-2, -1])).flip([-2, -1]))
            ones = identity(event[0], event[0], matrix._data.dtype)
            self._factor = triangular_solve(inverse, ones, upper=False)
        else:
            self._factor = matrix if covariance_matrix is None else cholesky(matrix)
        super().__init__(batch, event)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return spread(self._factor.square().sum(-1), self.batch_shape + self.event_shape)

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    @beside_inputs
    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        noise = random_normal(self._extend_shape(shape), self.loc._data.dtype)
        if self._factor.ndim == 2:  # One product in place of one for each sample.
            return self.loc + noise @ transposed(self._factor)
        return self.loc + (self._factor @ noise.unsqueeze(-1)).squeeze(-1)

    def _whitened_squares(self, columns: Tensor) -> Tensor:
        return triangular_solve(self._factor, columns, upper=False).square().sum([-2, -1])

    def _log_volume(self) -> Tensor:
        return self._factor.diagonal(0, -2, -1).log().sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        squares = self._whitened_squares((self._outcome(value, self.loc) - self.loc).unsqueeze(-1))
        return -0.5 * (squares + self.event_shape[0] * _LOG_TAU) - self._log_volume()

    def entropy(self) -> Tensor:
        total = self._log_volume() + 0.5 * self.event_shape[0] * (1 + _LOG_TAU)
        return spread(total, self.batch_shape)

    def kl_divergence(self, other: MultivariateNormal) -> Tensor:
        event = self._require_family(other, MultivariateNormal).event_shape
        if differ("kl_divergence", self.event_shape, event):
            raise invalid("kl_divergence", f"events of shape {list(self.event_shape)}", list(event))
        offset = (self.loc - other.loc).unsqueeze(-1)
        squares = other._whitened_squares(self._factor) + other._whitened_squares(offset)
        return other._log_volume() - self._log_volume() + 0.5 * (squares - event[0])
