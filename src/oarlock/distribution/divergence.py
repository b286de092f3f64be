"""The Kullback-Leibler divergence, chosen by the classes of both distributions."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from oarlock.core.tensor import Tensor
from oarlock.distribution.base import Distribution, ExponentialFamily
from oarlock.distribution.choices import Bernoulli, Categorical
from oarlock.distribution.counts import Binomial, Geometric, Poisson
from oarlock.distribution.gamma_family import Beta, Dirichlet, Exponential, Gamma
from oarlock.distribution.gaussian import LogNormal, MultivariateNormal, Normal
from oarlock.distribution.location_scale import Cauchy, Laplace, Uniform
from oarlock.distribution.unit_interval import ContinuousBernoulli
from oarlock.foundation.errors import unsupported, wrong_type

__all__ = ["kl_divergence", "register_kl"]

Formula: TypeAlias = Callable[[Any, Any], Tensor]
F = TypeVar("F", bound=Formula)

_FORMULAS: dict[tuple[type, type], Formula] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `log(p / q)` under `p`, by the formula registered for their nearest classes."""
    p_line, q_line = type(p).__mro__, type(q).__mro__
    pairs = [
        (first, second) for first in p_line for second in q_line if (first, second) in _FORMULAS
    ]
    if not pairs:
        raise _no_formula(p, q)
    nearest_to_q = min(pairs, key=lambda pair: q_line.index(pair[1]))
    if _FORMULAS[pairs[0]] is not _FORMULAS[nearest_to_q]:
        missing = f"register_kl({pairs[0][0].__name__}, {nearest_to_q[1].__name__})"
        warnings.warn(f"kl_divergence: two formulas fit; {missing} would decide", RuntimeWarning, 2)
    return _FORMULAS[pairs[0]](p, q)


def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[F], F]:
    """A decorator: makes `function(p, q)` the formula for these classes and their subclasses."""
    for given in (cls_p, cls_q):
        if not isinstance(given, type) or not issubclass(given, Distribution):
            raise wrong_type("register_kl", "subclasses of Distribution", given)

    def register(function: F) -> F:
        _FORMULAS[cls_p, cls_q] = function
        return function

    return register


def _no_formula(p: object, q: object) -> NotImplementedError:
    pair = f"{type(p).__name__} and {type(q).__name__}"
    return unsupported("kl_divergence", f"the pair {pair}, without a formula from register_kl,")


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _no_formula(p, q)
    point = q._natural_parameters
    return q._log_normalizer(*point) - p._tangent_at(point)


def _by_method(p: Distribution, q: Distribution) -> Tensor:
    return p.kl_divergence(q)


for _family in (
    *(Bernoulli, Binomial, Categorical, Geometric, Poisson),
    *(Beta, ContinuousBernoulli, Dirichlet, Exponential, Gamma),
    *(Cauchy, Laplace, LogNormal, MultivariateNormal, Normal, Uniform),
):
    register_kl(_family, _family)(_by_method)
