"""The gamma distribution, its special cases, and shares of a sum of gamma draws."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution.base import ExponentialFamily
from oarlock.distribution.helpers import (
    ONE,
    Values,
    aligned,
    common_shape,
    open_uniform,
    parameters,
    spread,
    times_log,
)
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.memory import full
from oarlock.ops.random import random_gamma
from oarlock.ops.reparameterization import at_gamma_quantile
from oarlock.ops.softmax import softmax
from oarlock.tensor import stack
from oarlock.tensor.arguments import as_dtype, widened
from oarlock.tensor.value_checks import require_all

__all__ = ["Beta", "Chi2", "Dirichlet", "Exponential", "Gamma"]


class Exponential(ExponentialFamily):
    """The wait for an event that comes at `rate`."""

    def __init__(self, rate: Values) -> None:
        (self.rate,) = parameters("Exponential", rate)
        self.dtype = self.rate._data.dtype.name
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean.square()

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        waits = -open_uniform(self._extend_shape(shape), self.rate).log()
        return self._outcome(waits, self.rate) / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._outcome(value, self.rate)
        return where(value < 0, -math.inf, self.rate.log() - self.rate * value)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome below `value`."""
        value = self._outcome(value, self.rate)
        return -(-self.rate * where(value < 0, 0, value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        return -(-self._outcome(value, self.rate)).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    def kl_divergence(self, other: Exponential) -> Tensor:
        ratio = self._require_family(other, Exponential).rate / self.rate
        return ratio - 1 - ratio.log()


class Gamma(ExponentialFamily):
    """A density proportional to `x ** (concentration - 1) * exp(-rate * x)`."""

    def __init__(self, concentration: Values, rate: Values) -> None:
        given = parameters("Gamma", concentration, rate)
        is_constant = not isinstance(concentration, Tensor) and not isinstance(rate, Tensor)
        self.concentration, self.rate = aligned("Gamma", *given) if is_constant else given
        self.dtype = self.rate._data.dtype.name
        super().__init__(common_shape("Gamma", *given))

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        concentration = spread(self.concentration, self._extend_shape(shape))
        return at_gamma_quantile(random_gamma(concentration), concentration) / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        value, shape = self._outcome(value, self.rate), self.concentration
        normalizer = shape.lgamma() - shape * self.rate.log()
        return times_log(shape - 1, value) - self.rate * value - normalizer

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape + shape.lgamma() + (1 - shape) * shape.digamma() - self.rate.log()

    def kl_divergence(self, other: Gamma) -> Tensor:
        ours, theirs = self.concentration, self._require_family(other, Gamma).concentration
        ratio = other.rate / self.rate
        of_shapes = (ours - theirs) * ours.digamma() + theirs.lgamma() - ours.lgamma()
        return of_shapes + ours * (ratio - 1) - theirs * ratio.log()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws."""

    @beside_inputs
    def __init__(self, df: Values) -> None:
        (self.df,) = parameters("Chi2", df)
        require_all("Chi2", "a positive df", self.df > 0)
        super().__init__(self.df / 2, full(self.df._data.shape, 0.5, self.df._data.dtype))


def random_shares(concentration: Tensor, shape: Shape) -> Tensor:
    """Dirichlet draws, made from logarithms because small concentrations underflow otherwise."""
    wide = spread(widened(concentration.detach()), shape)
    logarithms = random_gamma(wide + 1).log() + open_uniform(shape, wide).log() / wide
    return as_dtype(softmax(logarithms, len(shape) - 1), concentration._data.dtype)


class Dirichlet(ExponentialFamily):
    """Shares that sum to 1 along the last axis, with means proportional to `concentration`."""

    def __init__(self, concentration: Tensor) -> None:
        (self.concentration,) = parameters("Dirichlet", concentration)
        shape = self.concentration._data.shape
        if not shape or any(isinstance(size, int) and not size for size in shape):
            raise invalid("Dirichlet", "a concentration with an axis and elements", list(shape))
        super().__init__(shape[:-1], shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, keepdim=True)
        return self.mean * (total - self.concentration) / (total * (total + 1))

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return random_shares(self.concentration, self._extend_shape(shape))

    def _log_beta(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_logarithms(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        shares = self._outcome(value, self.concentration)
        return times_log(self.concentration - 1, shares).sum(-1) - self._log_beta()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_logarithms()).sum(-1)

    def kl_divergence(self, other: Dirichlet) -> Tensor:
        excess = self.concentration - self._require_family(other, Dirichlet).concentration
        return (excess * self._mean_logarithms()).sum(-1) + other._log_beta() - self._log_beta()


class Beta(ExponentialFamily):
    """A density on (0, 1) proportional to `x ** (alpha - 1) * (1 - x) ** (beta - 1)`."""

    def __init__(self, alpha: Tensor | float, beta: Tensor | float) -> None:
        self.alpha, self.beta = aligned("Beta", *parameters("Beta", alpha, beta))
        super().__init__(self.alpha.shape)

    def _as_shares(self) -> Dirichlet:
        return Dirichlet(stack([self.alpha, self.beta], -1))

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        return self._as_shares().variance[..., 0]

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        """Random outcomes. As in Paddle, a last axis of size 1 is dropped."""
        draws = self._as_shares().sample(shape)[..., 0]
        return draws.squeeze(-1) if draws.ndim else draws

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._outcome(value, self.alpha)
        return self._as_shares().log_prob(stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._as_shares().entropy()

    def kl_divergence(self, other: Beta) -> Tensor:
        return self._as_shares().kl_divergence(self._require_family(other, Beta)._as_shares())
