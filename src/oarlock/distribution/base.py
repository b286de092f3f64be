"""What every distribution offers, and the classes that assume little more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from oarlock.autograd.products import vjp
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import Holder, beside_inputs
from oarlock.distribution.helpers import ONE, Values, as_tensor, sample_shape, sum_last
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid, unsupported, wrong_type

__all__ = ["Distribution", "ExponentialFamily", "Independent"]

D = TypeVar("D", bound="Distribution")


class Distribution(Holder):
    """A batch of distributions. A sample's shape is the one asked for, the batch's, the event's."""

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        super().__init__()  # A subclass may be a Layer too.

    @property
    def batch_shape(self) -> Shape:
        """The shape over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Shape:
        """The shape of one outcome."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        """Random outcomes."""
        raise self._lacks("sample")

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        """Random outcomes through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        """The Kullback-Leibler divergence of `other`, of the same family, from this one."""
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, at `value`."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density, or the probability, at `value`."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """The older name of `prob`, which only some distributions answer to."""
        raise self._lacks("probs")

    def _lacks(self, what: str) -> NotImplementedError:
        return unsupported(type(self).__name__, what)

    def _extend_shape(self, shape: Sequence[int]) -> Shape:
        return (*sample_shape(type(self).__name__, shape), *self._batch_shape, *self._event_shape)

    @beside_inputs
    def _outcome(self, value: Values, parameter: Tensor) -> Tensor:
        """`value` in the dtype of the parameters."""
        return as_tensor(type(self).__name__, value, parameter._data.dtype)

    def _require_family(self, other: object, family: type[D]) -> D:
        if not isinstance(other, family):
            raise wrong_type("kl_divergence", f"another {family.__name__}", type(other).__name__)
        return other


class ExponentialFamily(Distribution):
    """Derives the entropy and the divergence from what a subclass defines.

    That is `_natural_parameters`, `_log_normalizer(*parameters)` and `_mean_carrier_measure`.
    """

    @property
    def _natural_parameters(self) -> Sequence[Tensor]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *parameters: Tensor) -> Tensor:
        raise self._lacks("_log_normalizer")

    def _tangent_at(self, point: Sequence[Tensor | float]) -> Tensor:
        """The tangent of the log-normalizer at this distribution, evaluated at `point`."""
        own = list(self._natural_parameters)
        normalizer, slopes = vjp(self._log_normalizer, own)
        height: Tensor = normalizer
        for start, stop, slope in zip(own, point, slopes, strict=True):
            height = height + sum_last((stop - start) * slope, slope.ndim - height.ndim)
        return height

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent_at([0] * len(self._natural_parameters)) - carrier


class Independent(Distribution):
    """`base`, with its last `reinterpreted_batch_rank` batch axes counted as part of one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise wrong_type("Independent", "a Distribution", type(base).__name__)
        batch, rank = tuple(base.batch_shape), reinterpreted_batch_rank
        if not 0 < rank <= len(batch):
            raise invalid("Independent", f"a rank from 1 to {len(batch)}", rank)
        self._base, self._reinterpreted_batch_rank = base, rank
        super().__init__(batch[:-rank], (*batch[-rank:], *base.event_shape))

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = ONE) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)
