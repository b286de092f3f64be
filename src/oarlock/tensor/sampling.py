"""Draws from distributions whose parameters are tensors, and draws into a tensor."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import is_negative
from oarlock.foundation.errors import invalid, unsupported
from oarlock.ops import memory, ordering, views
from oarlock.ops import random as ops
from oarlock.ops.comparison import where
from oarlock.ops.shape_rules import require_dtype
from oarlock.tensor.arguments import (
    Ints,
    Number,
    as_dtype,
    delivered,
    dtype_of,
    integer,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.creation import to_tensor
from oarlock.tensor.gathering import take_along_axis
from oarlock.tensor.random import bernoulli, normal, rand, randint, randn_like, uniform

__all__ = [
    "bernoulli_",
    "binomial",
    "cauchy_",
    "geometric_",
    "log_normal",
    "log_normal_",
    "multinomial",
    "poisson",
    "standard_gamma",
]


@method
def multinomial(
    x: Tensor,
    num_samples: int = 1,
    replacement: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Positions drawn in proportion to the weights in a vector, or in each row of a matrix."""
    count = integer("multinomial", "num_samples", num_samples)
    return delivered("multinomial", ops.random_categories(x, count, bool(replacement)), out)


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """A Poisson count for each rate in `x`, in its dtype. The gradient is zero."""
    return ops.random_poisson(x)


def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """How many of `count` trials succeed, each with probability `prob`. The two broadcast."""
    return ops.random_binomial(count, prob)


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """A draw from the gamma distribution of scale 1 for each concentration in `x`."""
    return ops.random_gamma(x)


def log_normal(
    mean: Number = 1.0, std: Number = 2.0, shape: Ints | None = None, name: str | None = None
) -> Tensor:
    """The exponential of `normal`."""
    return normal(mean, std, shape).exp()


def _fill(x: Tensor, draws: Tensor) -> Tensor:
    return x.copy_(as_dtype(draws, x._data.dtype))


@beside_inputs
def _unit_draws(op: str, x: Tensor) -> Tensor:
    """A number in (0, 1] for each element. In float32 there would be too few for the tails."""
    shape = shape_of(op, x)
    require_dtype(op, "a tensor", x._data, dtypes.FLOATING)
    return 1 - rand(shape, dtypes.FLOAT64)


def _parameter(value: Number) -> Tensor:
    if isinstance(value, Tensor):
        return as_dtype(value.detach(), dtypes.FLOAT64)
    return to_tensor(value, dtypes.FLOAT64)


@method
@beside_inputs
def bernoulli_(x: Tensor, p: Number = 0.5, name: str | None = None) -> Tensor:
    """Fill `x` with ones, each with probability `p`, and otherwise zeros.

    As in Paddle, and unlike `bernoulli`, it takes a `p` below 0 or above 1 for that bound.
    """
    chances = memory.broadcast(_parameter(p), shape_of("bernoulli_", x))
    return _fill(x, bernoulli(chances.clip(0, 1)))


@method
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill `x` from `log_normal`."""
    return _fill(x, (randn_like(x) * std + mean).exp())


@method
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` from the exponential distribution of rate `lam`."""
    if not lam > 0:
        raise invalid("exponential_", "a positive rate", lam)
    return _fill(x, _unit_draws("exponential_", x).log() / -lam)


@method
@beside_inputs
def cauchy_(x: Tensor, loc: Number = 0, scale: Number = 1, name: str | None = None) -> Tensor:
    """Fill `x` from the Cauchy distribution."""
    angles = (_unit_draws("cauchy_", x) - 0.5) * math.pi
    return _fill(x, angles.tan() * _parameter(scale) + _parameter(loc))


@method
@beside_inputs
def geometric_(x: Tensor, probs: Number, name: str | None = None) -> Tensor:
    """Fill `x` with real numbers whose floors count the failures before a success."""
    return _fill(x, _unit_draws("geometric_", x).log() / (-_parameter(probs)).log1p())


@method
@beside_inputs
def random_(x: Tensor, from_: int = 0, to: int | None = None, *, generator: None = None) -> Tensor:
    """Fill `x` with integers in [from_, to), in [0, from_), or as high as its dtype counts."""
    dtype = dtype_of("random_", x)
    require_dtype("random_", "a tensor", x._data, dtypes.REAL)
    if generator is not None:
        raise unsupported("random_", "a generator other than the process's")
    is_integer = dtype in dtypes.INTEGER
    if to is None and not from_:
        to = np.iinfo(dtype).max if is_integer else 2 ** (ml_dtypes.finfo(dtype).nmant + 1)  # type: ignore[no-untyped-call]
    return _fill(x, randint(from_, to, x.shape, dtype if is_integer else None))


@method
@beside_inputs
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """For each row of probabilities, a draw from the fewest likeliest that add up to its `ps`.

    Returns the drawn probabilities and their positions, and with `return_top` also the `k` largest
    and theirs. Those below a row's `threshold` are never drawn, except for the likeliest.
    """
    op = "top_p_sampling"
    if topp_seed is not None or mode != "truncated":
        raise unsupported(op, "topp_seed, or a mode other than 'truncated',")
    if len(shape_of(op, x)) != 2 or is_negative(x.shape[1] - 1):
        raise invalid(op, "a matrix of probabilities", list(x.shape))
    rows, width = x.shape

    def column(values: Tensor) -> Tensor:
        return views.reshaped(_parameter(values), (rows, 1))

    order = ordering.argsort(x, 1, True)
    ranked = _parameter(take_along_axis(x, order, 1))
    kept = ranked.cumsum(1) - ranked < column(ps)
    if threshold is not None:
        kept = kept & (ranked >= column(threshold))
    is_first = memory.count(width, 0, 1, dtypes.INT64) == 0
    totals = where(kept | is_first, ranked, 0.0).cumsum(1)
    # A seed of 0 would mean the process's generator to `uniform`.
    points = uniform((rows, 1), dtypes.FLOAT64, seed=max(seed + 1, 0)) * totals[:, -1:]
    positions = take_along_axis(order, (totals < points).sum(1, keepdim=True), 1)
    drawn = (take_along_axis(x, positions, 1), positions)
    return (*drawn, *x.topk(k)) if return_top else drawn
