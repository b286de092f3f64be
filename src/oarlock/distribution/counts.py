"""Distributions of counts."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution.base import Distribution
from oarlock.distribution.helpers import (
    ONE,
    aligned,
    log_factorial,
    open_uniform,
    parameters,
    spread,
    times_log,
    times_log_complement,
)
from oarlock.foundation.dtypes import FLOAT64, INT64
from oarlock.ops.comparison import where
from oarlock.ops.graph_marks import empty_rows
from oarlock.ops.memory import count
from oarlock.ops.random import random_binomial, random_poisson
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import as_dtype

__all__ = ["Binomial", "Geometric", "Poisson"]


@beside_inputs
def counts_up_to(limits: Tensor, batch_rank: int) -> Tensor:
    """0 to the largest limit, in float64, on an axis in front of a batch."""
    length = empty_rows(as_dtype(limits.detach().max(), INT64) + 1).shape[0]
    return reshaped(count(length, 0, 1, FLOAT64), (length, *[1] * batch_rank))


def expectation(log_mass: Tensor, values: Tensor) -> Tensor:
    """The mean of `values` over the first axis. Impossible outcomes count for nothing."""
    is_impossible = log_mass == -math.inf
    return (log_mass.exp() * where(is_impossible, 0, values)).sum(0)


def binomial_log_mass(trials: Tensor, probs: Tensor, hits: Tensor) -> Tensor:
    """In float64, since the factorials nearly cancel."""
    trials, probs, hits = (as_dtype(x, FLOAT64) for x in (trials, probs, hits))
    is_outside = (hits < 0) | (hits > trials)
    hits = where(is_outside, 0, hits)
    misses = trials - hits
    ways = log_factorial(trials) - log_factorial(hits) - log_factorial(misses)
    chance = times_log(hits, probs) + times_log_complement(misses, probs)
    return where(is_outside, -math.inf, ways + chance)


class Binomial(Distribution):
    """How many of `total_count` trials succeed, each with probability `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: Tensor | int, probs: Tensor | float) -> None:
        (chances,) = parameters("Binomial", probs)
        trials = self._outcome(total_count, chances)
        self.total_count, self.probs = aligned("Binomial", trials, chances)
        self.dtype = self.probs.dtype
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        hits = random_binomial(self.total_count, spread(self.probs, self._extend_shape(shape)))
        return self._outcome(hits, self.probs)

    def _log_mass(self, hits: Tensor) -> Tensor:
        return binomial_log_mass(self.total_count, self.probs, hits)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._outcome(self._log_mass(self._outcome(value, self.probs)), self.probs)

    def entropy(self) -> Tensor:
        log_mass = self._log_mass(counts_up_to(self.total_count, self.probs.ndim))
        return self._outcome(-expectation(log_mass, log_mass), self.probs)

    def kl_divergence(self, other: Binomial) -> Tensor:
        rank = max(self.probs.ndim, self._require_family(other, Binomial).probs.ndim)
        hits = counts_up_to(self.total_count, rank)
        ours, theirs = self._log_mass(hits), other._log_mass(hits)
        # Such an outcome decides the result even if its probability underflows.
        is_surprising = (theirs == -math.inf) & (ours > -math.inf)
        finite = expectation(ours, where(is_surprising, 0, ours - theirs))
        return self._outcome(where(is_surprising.any(0), math.inf, finite), self.probs)


class Poisson(Distribution):
    """How many independent events happen, if `rate` do on average. A number is a batch of one."""

    def __init__(self, rate: Tensor | float) -> None:
        (self.rate,) = parameters("Poisson", [rate] if isinstance(rate, int | float) else rate)
        self.dtype = self.rate._data.dtype.name
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return random_poisson(spread(self.rate.detach(), self._extend_shape(shape)))

    def _log_mass(self, events: Tensor) -> Tensor:
        """In float64, since the terms nearly cancel."""
        rate, events = as_dtype(self.rate, FLOAT64), as_dtype(events, FLOAT64)
        is_outside = events < 0
        events = where(is_outside, 0, events)
        return where(is_outside, -math.inf, times_log(events, rate) - rate - log_factorial(events))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._outcome(self._log_mass(self._outcome(value, self.rate)), self.rate)

    def entropy(self) -> Tensor:
        # Beyond this, the mass is too small for float64 to notice.
        limits = self.rate + 10 * self.rate.sqrt() + 30
        log_mass = self._log_mass(counts_up_to(limits, self.rate.ndim))
        return self._outcome(-expectation(log_mass, log_mass), self.rate)

    def kl_divergence(self, other: Poisson) -> Tensor:
        ours, theirs = self.rate, self._require_family(other, Poisson).rate
        return times_log(ours, ours) - times_log(ours, theirs) + theirs - ours


class Geometric(Distribution):
    """How many trials fail before the first that succeeds, which each does with `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Tensor | float) -> None:
        (self.probs,) = parameters("Geometric", probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return self.variance.sqrt()

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        """Random counts. Being whole numbers, they have a gradient of zero."""
        logarithms = open_uniform(self._extend_shape(shape), self.probs).log()
        return (self._outcome(logarithms, self.probs) / (-self.probs).log1p()).floor()

    def log_prob(self, value: Tensor | int) -> Tensor:
        failures = self._outcome(value, self.probs)
        inside = times_log_complement(failures, self.probs) + self.probs.log()
        return where(failures < 0, -math.inf, inside)

    def log_pmf(self, k: Tensor | int) -> Tensor:
        """The logarithm of `pmf`."""
        return self.log_prob(k)

    def pmf(self, k: Tensor | int) -> Tensor:
        """The probability of exactly `k` failures."""
        return self.log_prob(k).exp()

    def cdf(self, k: Tensor | int) -> Tensor:
        """The probability of at most `k` failures."""
        trials = (self._outcome(k, self.probs) + 1).clip(min=0)
        return -times_log_complement(trials, self.probs).expm1()

    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)

    def kl_divergence(self, other: Geometric) -> Tensor:
        # The log-probability is linear in the count, so its mean is its value at the mean.
        return self.log_prob(self.mean) - self._require_family(other, Geometric).log_prob(self.mean)
