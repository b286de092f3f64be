"""Choices between two outcomes or several."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution.base import Distribution, ExponentialFamily
from oarlock.distribution.counts import binomial_log_mass, expectation
from oarlock.distribution.helpers import (
    ONE,
    Values,
    log_factorial,
    log_odds,
    off_the_ends,
    open_uniform,
    parameters,
    sample_shape,
    spread,
    times_log,
)
from oarlock.foundation.dtypes import FLOAT64, INT64
from oarlock.foundation.errors import invalid
from oarlock.nn.functional import log_sigmoid, log_softmax
from oarlock.ops.comparison import where
from oarlock.ops.gather import add_at
from oarlock.ops.memory import count, full, zeros
from oarlock.ops.random import random_categories
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import as_dtype, shape_of

__all__ = ["Bernoulli", "Categorical", "Multinomial"]


class Bernoulli(ExponentialFamily):
    """1 with probability `probs`, and otherwise 0. `probs` is kept just inside (0, 1)."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Values, name: str | None = None) -> None:
        self.probs = off_the_ends(*parameters("Bernoulli", probs))
        self.logits = log_odds(self.probs)
        self.name, self.dtype = name or "Bernoulli", self.probs._data.dtype.name
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _uniform(self, shape: Sequence[int]) -> Tensor:
        return open_uniform(self._extend_shape(shape), self.probs)

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        draws = self._uniform(shape)
        return self._outcome(draws < self._outcome(self.probs, draws), self.probs)

    def rsample(self, shape: Sequence[int] = ONE, temperature: float = 1.0) -> Tensor:
        """The logits of relaxed outcomes. Their sigmoid nears 0 or 1 as `temperature` falls."""
        return (
            self.logits + self._outcome(log_odds(self._uniform(shape)), self.probs)
        ) / temperature

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._outcome(value, self.probs)
        return value * log_sigmoid(self.logits) + (1 - value) * log_sigmoid(-self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome of at most `value`."""
        value = self._outcome(value, self.probs)
        return where(value < 0, 0, where(value < 1, 1 - self.probs, 1))

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    def kl_divergence(self, other: Bernoulli) -> Tensor:
        theirs = self._require_family(other, Bernoulli).log_prob(self.probs)
        return self.log_prob(self.probs) - theirs


@beside_inputs
def _draw_categories(weights: Tensor, draws: int) -> Tensor:
    """A row of `draws` positions for each vector of weights."""
    *batch, size = weights._data.shape
    rows = reshaped(weights.detach(), (math.prod(batch), size))
    if isinstance(draws, int) and not draws:
        return zeros((math.prod(batch), 0), INT64)
    return random_categories(rows, draws, True)


class Categorical(Distribution):
    """A position along the last axis of `logits`.

    As in Paddle, `sample`, `entropy` and `kl_divergence` take the softmax of `logits`, whereas
    `probs` and `log_prob` divide them by their sum.
    """

    def __init__(self, logits: Values, name: str | None = None) -> None:
        (self.logits,) = parameters("Categorical", logits, follow_arrays=True)
        if not self.logits.ndim:
            raise invalid("Categorical", "logits with at least one axis", "a number")
        self.name, self.dtype = name or "Categorical", self.logits._data.dtype.name
        super().__init__(self.logits.shape[:-1])

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        draws = math.prod(sample_shape("Categorical", shape))
        rows = _draw_categories(log_softmax(self.logits.detach()).exp(), draws)
        return reshaped(rows.transpose([1, 0]), self._extend_shape(shape))

    def probs(self, value: Tensor) -> Tensor:
        """The shares at `value`, whose last axis lists positions for each distribution."""
        shares, shape = self.logits / self.logits.sum(-1, keepdim=True), shape_of("probs", value)
        if not self.batch_shape:
            return reshaped(shares.gather(value.flatten()), shape)
        if len(shape) not in (1, shares.ndim):
            raise invalid("Categorical", f"positions with 1 or {shares.ndim} axes", list(shape))
        batch = broadcast_shapes("Categorical", self.batch_shape, shape[:-1])
        positions = spread(value, (*batch, shape[-1]))
        return spread(shares, (*batch, shares.shape[-1])).take_along_axis(positions, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs(value).log()

    def entropy(self) -> Tensor:
        ours = log_softmax(self.logits)
        return -(ours.exp() * where(ours == -math.inf, 0, ours)).sum(-1)

    def kl_divergence(self, other: Categorical) -> Tensor:
        """The divergence of `other` from this one. It keeps the last axis, with size 1."""
        ours = log_softmax(self.logits)
        gaps = ours - log_softmax(self._require_family(other, Categorical).logits)
        return (ours.exp() * where(ours == -math.inf, 0, gaps)).sum(-1, keepdim=True)


class Multinomial(Distribution):
    """How often each position is chosen in `total_count` draws, in proportion to `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: int, probs: Tensor) -> None:
        if not isinstance(total_count, int) or total_count < 1:
            raise invalid("Multinomial", "a positive integer for total_count", total_count)
        (weights,) = parameters("Multinomial", probs)
        if not weights.ndim:
            raise invalid("Multinomial", "probs with at least one axis", "a number")
        self.total_count, self.probs = total_count, weights / weights.sum(-1, keepdim=True)
        super().__init__(weights.shape[:-1], weights.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    @beside_inputs
    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        whole = self._extend_shape(shape)
        chosen = _draw_categories(spread(self.probs, whole), self.total_count)
        rows = count(chosen.shape[0], 0, 1, INT64).unsqueeze(1)
        tally = add_at(
            zeros((chosen.shape[0], whole[-1]), INT64), [rows, chosen], full((), 1, INT64)
        )
        return self._outcome(reshaped(tally, whole), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        # In float64, since the factorials nearly cancel.
        probs = as_dtype(self.probs, FLOAT64)
        hits = self._outcome(value, probs)
        terms = times_log(hits, probs) - log_factorial(hits)
        return self._outcome(log_factorial(hits.sum(-1)) + terms.sum(-1), self.probs)

    @beside_inputs
    def entropy(self) -> Tensor:
        probs, trials = as_dtype(self.probs, FLOAT64), self.total_count
        hits = count(trials + 1, 0, 1, FLOAT64).reshape([-1, *[1] * probs.ndim])
        # Each position's count is binomial.
        log_mass = binomial_log_mass(full((), trials, FLOAT64), probs, hits)
        terms = expectation(log_mass, log_factorial(hits)) - trials * times_log(probs, probs)
        return self._outcome(terms.sum(-1) - math.lgamma(trials + 1), self.probs)
