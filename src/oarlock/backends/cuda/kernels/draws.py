"""Random numbers. Each call draws one key on the host, and each element has its own Philox stream.

So the host's generator holds the whole state, and the numbers do not depend on the launch.
"""

from __future__ import annotations

import sys

import ml_dtypes
import numpy as np

from oarlock.backends.cuda.copies import cast
from oarlock.backends.cuda.kernels.checks import report_outside
from oarlock.backends.cuda.kernels.gathers import take_along
from oarlock.backends.cuda.kernels.ordering import leading_positions, search_sorted
from oarlock.backends.cuda.kernels.scans import wide_cumsum
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.philox import STREAM
from oarlock.backends.cuda.runtime.walk import Along, Walk, dense_steps, only, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT64, INT64, Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.foundation.random import generator

_MOST_EVENTS = 2**62


class _Draw:
    """Fills a row-major `out` by a body that has a `stream` for its element."""

    def __init__(self, name: str, parameters: str, body: str) -> None:
        start = "Stream stream = {key, (uint64)number, 0};"
        self._walk = Walk(
            name, f"T& out, at number, uint64 key, {parameters}", start + body, STREAM
        )

    def __call__(
        self, shape: Shape, dtype: NumpyDType, *arguments: object, seed: int | None = None
    ) -> Array:
        source = generator() if seed is None else np.random.default_rng(seed)
        out, key = empty(shape, dtype), source.bit_generator.random_raw()
        self._walk(shape, out, dense_steps(shape), key, *arguments)
        return out


_uniform = _Draw(
    "uniform",
    "double low, double width, double most",
    """
    const T value = T(stream.uniform<Work<T>>() * Work<T>(width) + Work<T>(low));
    out = Work<T>(value) < Work<T>(most) ? value : T(Work<T>(most));
    """,
)


@kernel_for("random_uniform")
def random_uniform(
    shape: Shape, dtype: NumpyDType, low: float, high: float, seed: int | None
) -> Array:
    # Rounding can reach `high`, which is excluded.
    most = float(np.nextafter(np.array(high, dtype), np.array(low, dtype)))
    return _uniform(shape, dtype, low, high - low, most, seed=seed)


random_normal = kernel_for("random_normal")(
    _Draw("normal", "", "out = T(stream.normal<Work<T>>());")
)

_integers = _Draw(
    "integers",
    "int64 low, uint64 most, uint64 mask",
    """
    uint64 drawn;
    do drawn = stream.bits().at[0] & mask; while (drawn > most);
    out = (uint64)low + drawn;
    """,
)


@kernel_for("random_integers")
def random_integers(shape: Shape, dtype: NumpyDType, low: int, high: int) -> Array:
    most = high - low - 1
    return _integers(shape, dtype, low, most, (1 << most.bit_length()) - 1)


@kernel_for("random_permutation")
def random_permutation(length: int, dtype: NumpyDType) -> Array:
    keys = random_integers((length,), INT64, -(2**63), 2**63)
    return cast(leading_positions(keys, 0, length, False), dtype)


_mask = _Draw(
    "dropout_mask",
    "float p, double factor",
    "out = T(Work<T>(stream.uniform<float>() >= p ? factor : 0));",
)


@kernel_for("dropout_mask")
def dropout_mask(shape: Shape, p: float, factor: float, dtype: NumpyDType) -> Array:
    return _mask(shape, dtype, p, factor)


def _check(op: str, what: str, x: Array, high: float = sys.float_info.max) -> None:
    report_outside(x, 0, high, op, f"{what} from 0 to {high}")


# Each of these gives zero for a parameter that is reported, on which a loop might never end.
_poisson = _Draw(
    "poisson",
    "const T& given, double most",
    """
    const double rate = Work<T>(given);
    out = T(Work<T>(rate >= 0 && rate <= most ? stream.poisson(rate) : 0));
    """,
)
_gamma = _Draw(
    "standard_gamma",
    "const T& given, double most, double least",
    """
    const double shape = Work<T>(given);
    out = T(Work<T>(fmax(shape > 0 && shape <= most ? stream.gamma(shape) : 0.0, least)));
    """,
)
_binomial = _Draw(
    "binomial",
    "const C& trials, const P& chance, double most",
    """
    const double p = Work<P>(chance), n = Work<C>(trials);
    out = n >= 0 && n <= most && p >= 0 && p <= 1 ? stream.binomial(Work<C>(trials), p) : 0;
    """,
)


@kernel_for("random_poisson")
def random_poisson(rate: Array) -> Array:
    _check("poisson", "rates", rate, _MOST_EVENTS)
    return _poisson(rate.shape, rate.dtype, rate, _MOST_EVENTS)


@kernel_for("random_gamma")
def random_gamma(shape: Array) -> Array:
    _check("standard_gamma", "a shape", shape)
    # A draw that underflows stays positive, since callers take its logarithm or divide by it.
    least = float(ml_dtypes.finfo(shape.dtype).tiny)  # type: ignore[no-untyped-call]
    return _gamma(shape.shape, shape.dtype, shape, sys.float_info.max, least)


@kernel_for("random_binomial")
def random_binomial(trials: Array, probability: Array) -> Array:
    _check("binomial", "counts", trials, _MOST_EVENTS)
    _check("binomial", "probabilities", probability, 1)
    shape = np.broadcast_shapes(trials.shape, probability.shape)
    return _binomial(shape, INT64, trials, probability, _MOST_EVENTS)


_scores = _Draw(
    "gumbel_scores",
    "const W& weight",
    """
    const double wait = -log((stream.bits().at[0] >> 12) * 0x1p-52 + 0x1p-53);
    out = log(double(Work<W>(weight))) - log(wait);
    """,
)
_check_chosen = Walk(
    "check_chosen",
    "const int64& chosen, const W& weights, int64 step, at turn, int64 count, "
    "int64* faults, int site",
    """
    auto is_positive = [&](int64 place) { return Work<W>(beyond(weights, place * step)) > 0; };
    if (!is_positive(chosen) && (turn == 0 || is_positive(beyond(chosen, -1)))) {
        report(faults, site, turn, count);
    }
    """,
)
_relative = Walk(
    "relative_weights",
    "double& out, const W& weight, const W& largest",
    "out = double(Work<W>(weight)) / double(Work<W>(largest));",
)
# With points in (0, total], a search from the left never stops at a weight of zero.
_points = _Draw("points", "const double& total", "out = (1 - stream.uniform()) * total;")


@kernel_for("random_categories")
def random_categories(weights: Array, count: int, replacement: bool) -> Array:
    _check("multinomial", "weights", weights)
    axis, needed = weights.ndim - 1, 1 if replacement else count
    if needed > weights.shape[axis] and weights.size:
        needs = f"at least {needed} positive weights in each row"
        raise invalid("multinomial", needs, f"rows of {weights.shape[axis]}")
    is_scored = not replacement or count == 1
    # The largest log-weights, under Gumbel noise, are successive draws without replacement.
    scores = _scores(weights.shape, FLOAT64, weights) if is_scored else weights
    chosen = leading_positions(scores, axis, needed, True)
    *rows, step = steps_of(weights)
    fault = faults.watch(invalid, "multinomial", "at least {limit} positive weights in each row")
    turns = only(axis, weights.ndim)
    _check_chosen(chosen.shape, chosen, Along(weights, (*rows, 0)), step, turns, needed, *fault)
    if is_scored:
        return chosen
    shares = empty(weights.shape, FLOAT64)
    _relative(shares.shape, shares, weights, take_along(weights, chosen, axis))
    totals = wide_cumsum(shares, axis)
    points = _points((*weights.shape[:-1], count), FLOAT64, totals[..., -1:])
    return search_sorted(totals[..., :-1], points, False)
