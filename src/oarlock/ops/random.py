"""Ops that draw from the process's random generator."""

from __future__ import annotations

import sys

import ml_dtypes
import numpy as np

from oarlock.backends.cpu import ordering
from oarlock.core.declare import primitive
from oarlock.core.op import Effect, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array, DTypeSet, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.foundation.random import generator
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype, require_sizes
from oarlock.ops.value_checks import require_within


def _infer_draw(op: str, shape: Shape, dtype: NumpyDType, accepted: DTypeSet) -> TensorType:
    require_sizes(op, shape)
    if dtype not in accepted:
        raise wrong_type(op, f"one of the dtypes {dtypes.describe(accepted)}", dtype)
    return TensorType(shape, dtype)


def _infer_uniform(
    shape: Shape, dtype: NumpyDType, low: float, high: float, seed: int | None
) -> TensorType:
    if not low <= high:
        raise invalid("uniform", "a minimum that is at most the maximum", f"{low} and {high}")
    return _infer_draw("uniform", shape, dtype, dtypes.FLOATING)


def _uniform_kernel(
    shape: Shape, dtype: NumpyDType, low: float, high: float, seed: int | None
) -> Array:
    source = generator() if seed is None else np.random.default_rng(seed)
    values: Array = source.random(shape, FLOAT64 if dtype == FLOAT64 else FLOAT32)
    if (low, high, dtype) == (0, 1, values.dtype):
        return values
    values = np.asarray(values * (high - low) + low).astype(dtype, copy=False)
    # Rounding can reach `high`, which is excluded.
    below_high = np.nextafter(np.array(high, dtype), np.array(low, dtype))
    np.minimum(values, below_high, out=values)
    return values


@primitive(infer=_infer_uniform, kernel=_uniform_kernel, grads=None, effects=Effect.RANDOM)
def random_uniform(
    shape: Shape, dtype: NumpyDType, low: float, high: float, seed: int | None
) -> Tensor:
    """Numbers in [low, high). With a `seed` they come from a generator of their own."""


def _normal_kernel(shape: Shape, dtype: NumpyDType) -> Array:
    values: Array = generator().standard_normal(shape, FLOAT64 if dtype == FLOAT64 else FLOAT32)
    return values.astype(dtype, copy=False)


@primitive(
    infer=lambda shape, dtype: _infer_draw("normal", shape, dtype, dtypes.FLOATING),
    kernel=_normal_kernel,
    grads=None,
    effects=Effect.RANDOM,
)
def random_normal(shape: Shape, dtype: NumpyDType) -> Tensor:
    """Numbers from the standard normal distribution."""


def _infer_integers(shape: Shape, dtype: NumpyDType, low: int, high: int) -> TensorType:
    inferred = _infer_draw("randint", shape, dtype, dtypes.INTEGER)
    limits = np.iinfo(dtype)
    if not limits.min <= low < high <= limits.max + 1:
        raise invalid("randint", f"low below high, both within {dtype}", f"{low} and {high}")
    return inferred


@primitive(
    infer=_infer_integers,
    kernel=lambda shape, dtype, low, high: generator().integers(low, high, shape, dtype),
    grads=None,
    effects=Effect.RANDOM,
)
def random_integers(shape: Shape, dtype: NumpyDType, low: int, high: int) -> Tensor:
    """Integers in [low, high)."""


@primitive(
    infer=lambda length, dtype: _infer_draw("randperm", (length,), dtype, dtypes.REAL),
    kernel=lambda length, dtype: generator().permutation(length).astype(dtype, copy=False),
    grads=None,
    effects=Effect.RANDOM,
)
def random_permutation(length: int, dtype: NumpyDType) -> Tensor:
    """The integers below `length`, in a random order."""


def _parameters(op: str, what: str, x: Array, high: float = sys.float_info.max) -> Array:
    """A distribution's parameters in float64, once they are known to be from 0 to `high`."""
    wide = x.astype(FLOAT64, order="C")
    require_within(op, what, wide, 0, high)
    return wide


# NumPy counts in int64.
_MOST_EVENTS = 2**62


def _poisson_kernel(rate: Array) -> Array:
    counts = generator().poisson(_parameters("poisson", "rates", rate, _MOST_EVENTS))
    return np.asarray(counts).astype(rate.dtype)


@primitive(
    infer=lambda rate: _infer_draw("poisson", rate.shape, rate.dtype, dtypes.FLOATING),
    kernel=_poisson_kernel,
    grads={"rate": lambda rate_shape, rate_dtype: zeros(rate_shape, rate_dtype)},
    effects=Effect.RANDOM,
)
def random_poisson(rate: Tensor) -> Tensor:
    """A Poisson count for each rate."""


def _gamma_kernel(concentration: Array) -> Array:
    dtype = concentration.dtype
    draws = generator().standard_gamma(_parameters("standard_gamma", "a shape", concentration))
    # A draw that underflows stays positive, since callers take its logarithm or divide by it.
    least = float(ml_dtypes.finfo(dtype).tiny)  # type: ignore[no-untyped-call]
    return np.asarray(np.maximum(draws, least)).astype(dtype)


@primitive(
    infer=lambda x: _infer_draw("standard_gamma", x.shape, x.dtype, dtypes.FLOATING),
    kernel=_gamma_kernel,
    grads=None,
    effects=Effect.RANDOM,
)
def random_gamma(concentration: Tensor) -> Tensor:
    """A draw from the gamma distribution of scale 1 for each concentration."""


def _infer_binomial(trials: Typed, probability: Typed) -> TensorType:
    require_dtype("binomial", "counts", trials, dtypes.REAL)
    require_dtype("binomial", "probabilities", probability, dtypes.FLOATING)
    return TensorType(broadcast_shapes("binomial", trials.shape, probability.shape), dtypes.INT64)


def _binomial_kernel(trials: Array, probability: Array) -> Array:
    require_within("binomial", "counts", trials, 0, _MOST_EVENTS)
    chances = _parameters("binomial", "probabilities", probability, 1)
    return np.asarray(generator().binomial(trials.astype(np.int64), chances), dtypes.INT64)


@primitive(infer=_infer_binomial, kernel=_binomial_kernel, grads=None, effects=Effect.RANDOM)
def random_binomial(trials: Tensor, probability: Tensor) -> Tensor:
    """How many of each number of trials succeed."""


def _infer_categories(weights: Typed, count: int, replacement: bool) -> TensorType:
    require_dtype("multinomial", "weights", weights, dtypes.FLOATING)
    if weights.ndim not in (1, 2) or weights.shape[-1] == 0:
        raise invalid("multinomial", "a vector or a matrix of weights", list(weights.shape))
    if count < 1:
        raise invalid("multinomial", "a positive number of samples", count)
    return TensorType((*weights.shape[:-1], count), dtypes.INT64)


def _categories_kernel(weights: Array, count: int, replacement: bool) -> Array:
    wide = _parameters("multinomial", "weights", weights)
    needed = 1 if replacement else count
    if (fewest := np.min((wide > 0).sum(-1), initial=needed)) < needed:
        raise invalid("multinomial", f"at least {needed} positive weights in each row", fewest)
    if not wide.size:
        return np.empty((0, count), dtypes.INT64)
    if replacement or count == 1:
        totals = (wide / wide.max(-1, keepdims=True)).cumsum(-1)
        # With points in (0, total], a search from the left never stops at a weight of zero.
        points = (1 - generator().random((*wide.shape[:-1], count))) * totals[..., -1:]
        return ordering.search_sorted(totals, points, right=False)
    # The largest log-weights, under Gumbel noise, are successive draws without replacement.
    scores = np.log(wide) + generator().gumbel(size=wide.shape)
    return ordering.leading_positions(scores, wide.ndim - 1, count, descending=True)


@primitive(infer=_infer_categories, kernel=_categories_kernel, grads=None, effects=Effect.RANDOM)
def random_categories(weights: Tensor, count: int, replacement: bool) -> Tensor:
    """For each row, `count` positions drawn in proportion to its weights."""
