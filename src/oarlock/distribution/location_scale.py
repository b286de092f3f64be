"""Distributions on the line that are a fixed shape, moved and stretched."""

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
    common_shape,
    open_uniform,
    parameters,
    spread,
)
from oarlock.distribution.transformed import TransformedDistribution
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.memory import full
from oarlock.ops.random import random_gamma, random_normal, random_uniform
from oarlock.tensor.arguments import as_dtype
from oarlock.tensor.value_checks import require_all

__all__ = ["Cauchy", "Gumbel", "Laplace", "StudentT", "Uniform"]


class Uniform(Distribution):
    """Equal density between `low` and `high`, and none at either."""

    def __init__(self, low: Values, high: Values, name: str | None = None) -> None:
        given = parameters("Uniform", low, high, follow_arrays=True)
        is_constant = not isinstance(low, Tensor) and not isinstance(high, Tensor)
        self.low, self.high = aligned("Uniform", *given) if is_constant else given
        self.name, self.dtype = name or "Uniform", self.low._data.dtype.name
        super().__init__(common_shape("Uniform", *given))

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    @beside_inputs
    def sample(self, shape: Sequence[int] = ONE, seed: int = 0) -> Tensor:
        """Like `rsample`, gradients included. A `seed` other than 0 always gives the same draws."""
        shares = random_uniform(self._extend_shape(shape), self.low._data.dtype, 0, 1, seed or None)
        return self.low + shares * (self.high - self.low)

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.sample(shape)

    def _inside(self, value: Tensor) -> Tensor:
        value = self._outcome(value, self.low)
        return as_dtype((self.low < value) & (value < self.high), self.low._data.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._inside(value).log() - self.entropy()

    def probs(self, value: Tensor) -> Tensor:
        return self._inside(value) / (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    def kl_divergence(self, other: Uniform) -> Tensor:
        self._require_family(other, Uniform)
        is_covered = (other.low <= self.low) & (self.high <= other.high)
        return where(is_covered, other.entropy() - self.entropy(), math.inf)


class Laplace(Distribution):
    """A density that falls exponentially on both sides of `loc`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float) -> None:
        self.loc, self.scale = aligned("Laplace", *parameters("Laplace", loc, scale))
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return math.sqrt(2) * self.scale

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        first, second = open_uniform((2, *self._extend_shape(shape)), self.loc).unbind()
        return self.loc + self.scale * self._outcome((first / second).log(), self.loc)

    def log_prob(self, value: Tensor | float) -> Tensor:
        distance = abs(self._outcome(value, self.loc) - self.loc)
        return -distance / self.scale - (2 * self.scale).log()

    def cdf(self, value: Tensor | float) -> Tensor:
        """The probability of an outcome below `value`."""
        z = (self._outcome(value, self.loc) - self.loc) / self.scale
        is_below = z < 0
        tail = 0.5 * where(is_below, z, -z).exp()
        return where(is_below, tail, 1 - tail)

    def icdf(self, value: Tensor | float) -> Tensor:
        """The inverse of `cdf`."""
        share = self._outcome(value, self.loc)
        is_below = share < 0.5
        z = (2 * where(is_below, share, 1 - share)).log()
        return self.loc + self.scale * where(is_below, z, -z)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    def kl_divergence(self, other: Laplace) -> Tensor:
        distance = abs(self.loc - self._require_family(other, Laplace).loc)
        expected = distance + self.scale * (-distance / self.scale).exp()
        return (other.scale / self.scale).log() + expected / other.scale - 1


class Cauchy(Distribution):
    """A bell around `loc` of half-width `scale`, with tails too heavy for a mean."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, name: str | None = None) -> None:
        self.loc, self.scale = aligned("Cauchy", *parameters("Cauchy", loc, scale))
        self.name, self.dtype = name or "Cauchy", self.loc.dtype
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        raise invalid("mean", "a distribution that has one", "Cauchy")

    @property
    def variance(self) -> Tensor:
        raise invalid("variance", "a distribution that has one", "Cauchy")

    @property
    def stddev(self) -> Tensor:
        """Does not exist."""
        raise invalid("stddev", "a distribution that has one", "Cauchy")

    def sample(self, shape: Sequence[int] = ONE, name: str | None = None) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE, name: str | None = None) -> Tensor:
        angles = math.pi * (open_uniform(self._extend_shape(shape), self.loc) - 0.5)
        return self.loc + self.scale * self._outcome(angles.tan(), self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._outcome(value, self.loc) - self.loc) / self.scale
        return -z.square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome below `value`."""
        return ((self._outcome(value, self.loc) - self.loc) / self.scale).atan() / math.pi + 0.5

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def kl_divergence(self, other: Cauchy) -> Tensor:
        self._require_family(other, Cauchy)
        squares = (self.scale - other.scale).square() + (self.loc - other.loc).square()
        return (squares / (4 * self.scale * other.scale)).log1p()


class Gumbel(TransformedDistribution):
    """The distribution of the largest of many light-tailed draws, with its mode at `loc`."""

    @beside_inputs
    def __init__(self, loc: Tensor | float, scale: Tensor | float) -> None:
        self.loc, self.scale = aligned("Gumbel", *parameters("Gumbel", loc, scale))
        low, high = (full(self.loc._data.shape, end, self.loc._data.dtype) for end in (0, 1))
        self.base_dist, self.transforms = Uniform(low, high), ()
        super().__init__(self.base_dist, self.transforms)

    @property
    def mean(self) -> Tensor:
        return self.loc + np.euler_gamma * self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return math.pi / math.sqrt(6) * self.scale

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        waits = -open_uniform(self._extend_shape(shape), self.loc).log()
        return self.loc - self.scale * self._outcome(waits.log(), self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self.loc - self._outcome(value, self.loc)) / self.scale
        return z - z.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome below `value`."""
        return (-((self.loc - self._outcome(value, self.loc)) / self.scale).exp()).exp()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)


class StudentT(Distribution):
    """Student's t with `df` degrees of freedom. Moments that do not exist are NaN or Inf."""

    def __init__(self, df: Values, loc: Values, scale: Values, name: str | None = None) -> None:
        self.df, self.loc, self.scale = aligned("StudentT", *parameters("StudentT", df, loc, scale))
        needs = "a df and a scale that are not negative"
        require_all("StudentT", needs, (self.df >= 0) & (self.scale >= 0))
        self.name = name or "StudentT"
        super().__init__(self.df.shape)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        is_finite = self.df > 2
        finite = self.scale.square() * self.df / where(is_finite, self.df - 2, 1)
        return where(self.df > 1, where(is_finite, finite, math.inf), math.nan)

    @beside_inputs
    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        whole, half = self._extend_shape(shape), self.df.detach() / 2
        precision = random_gamma(spread(half, whole)) / half
        return self.loc + self.scale * random_normal(whole, half._data.dtype) * precision.rsqrt()

    def _log_normalizer(self) -> Tensor:
        ratio = (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        return self.scale.log() + 0.5 * (math.pi * self.df).log() + ratio

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._outcome(value, self.loc) - self.loc) / self.scale
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_normalizer()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_normalizer()
