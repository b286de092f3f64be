"""The continuous Bernoulli distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.distribution.base import Distribution
from oarlock.distribution.helpers import ONE, log_odds, off_the_ends, open_uniform, parameters
from oarlock.foundation.dtypes import FLOAT64
from oarlock.ops.comparison import where
from oarlock.tensor.arguments import as_dtype

__all__ = ["ContinuousBernoulli"]


class ContinuousBernoulli(Distribution):
    """A density on [0, 1] proportional to `probs ** x * (1 - probs) ** (1 - x)`.

    The formulas are 0 / 0 at one half, so series replace them for `probs` within `lims`. They
    cancel badly well beyond that, so they run in float64. A number is a batch of one.
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Tensor | float, lims: Sequence[float] = (0.499, 0.501)) -> None:
        given = [probs] if isinstance(probs, int | float) else probs
        self.probs = off_the_ends(*parameters("ContinuousBernoulli", given))
        self.lims, self.dtype = self._outcome(lims, self.probs), self.probs.dtype
        # The density is proportional to exp(slope * x).
        self._slope = log_odds(as_dtype(self.probs, FLOAT64))
        self._is_flat = (self.lims[0] < self.probs) & (self.probs <= self.lims[1])
        self._steep = where(self._is_flat, 1, self._slope)
        super().__init__(self.probs.shape)

    def _narrowed(self, x: Tensor) -> Tensor:
        return self._outcome(x, self.probs)

    def _log_normalizer(self) -> Tensor:
        series = self._slope / 2 + self._slope**2 / 24 - self._slope**4 / 2880
        return where(self._is_flat, series, (self._steep.expm1() / self._steep).log())

    def _mean(self) -> Tensor:
        series = 0.5 + self._slope / 12 - self._slope**3 / 720
        return where(self._is_flat, series, -1 / (-self._steep).expm1() - 1 / self._steep)

    def _log_density(self, x: Tensor) -> Tensor:
        return self._slope * x - self._log_normalizer()

    @property
    def mean(self) -> Tensor:
        return self._narrowed(self._mean())

    @property
    def variance(self) -> Tensor:
        series = 1 / 12 - self._slope**2 / 240 + self._slope**4 / 6048
        exact = self._steep**-2 - (2 * (self._steep / 2).sinh()) ** -2
        return self._narrowed(where(self._is_flat, series, exact))

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.icdf(open_uniform(self._extend_shape(shape), self.probs))

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._outcome(value, self._slope)
        return self._narrowed(where((x < 0) | (x > 1), -math.inf, self._log_density(x)))

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome below `value`."""
        x = self._outcome(value, self._slope).clip(0, 1)
        series = x - self._slope * x * (1 - x) * (0.5 - self._slope * (1 - 2 * x) / 12)
        exact = (self._steep * x).expm1() / self._steep.expm1()
        return self._narrowed(where(self._is_flat, series, exact))

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        u = self._outcome(value, self._slope)
        series = u + self._slope * u * (1 - u) * (0.5 + self._slope * (1 - 2 * u) / 6)
        exact = (u * self._steep.expm1()).log1p() / self._steep
        return self._narrowed(where(self._is_flat, series, exact))

    def entropy(self) -> Tensor:
        return self._narrowed(-self._log_density(self._mean()))

    def kl_divergence(self, other: ContinuousBernoulli) -> Tensor:
        mean = self._mean()
        theirs = self._require_family(other, ContinuousBernoulli)._log_density(mean)
        return self._narrowed(self._log_density(mean) - theirs)
