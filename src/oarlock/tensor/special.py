"""Special functions whose Paddle signature is more than their op's."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import failed_assertion
from oarlock.ops import arithmetic, comparison, memory, reduction, transcendental
from oarlock.ops import special as ops
from oarlock.tensor.arguments import as_dtype, dtype_of, integer, number, widened
from oarlock.tensor.binding import in_place_twin, method

__all__ = [
    "digamma",
    "digamma_",
    "gammaln",
    "gammaln_",
    "i0",
    "i0_",
    "i0e",
    "i1",
    "i1e",
    "logit",
    "logit_",
    "multigammaln",
    "multigammaln_",
    "polygamma",
    "polygamma_",
    "sinc",
    "sinc_",
    "stanh",
]


def as_inexact(op: str, x: Tensor) -> Tensor:
    """`x`, in the default floating dtype if it holds integers or truth values."""
    return memory.cast(x, dtypes.default_float()) if dtype_of(op, x) in dtypes.EXACT else x


@method
def gammaln(x: Tensor, name: str | None = None) -> Tensor:
    """The same as `lgamma`."""
    return ops.lgamma(x)


@method
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """The derivative of `lgamma` at each element."""
    return ops.polygamma(as_inexact("digamma", x), 0)


@method
def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The `n`-th derivative of `digamma` at each element."""
    return ops.polygamma(as_inexact("polygamma", x), integer("polygamma", "n", n))


@method
@beside_inputs
def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function of dimension `p` at each element."""
    x, p = as_inexact("multigammaln", x), integer("multigammaln", "p", p)
    if p < 1:
        raise failed_assertion("multigammaln", "a dimension of at least 1", p)
    wide = widened(x)
    terms = ops.lgamma(wide.unsqueeze(-1) + memory.count(p, 0, -0.5, wide._data.dtype))
    total = reduction.sum(terms, (x.ndim,), False) + p * (p - 1) / 4 * math.log(math.pi)
    return as_dtype(total, x._data.dtype)


@method
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return ops.bessel(as_inexact("i0", x), 0, False)


@method
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """`i0(x) * exp(-abs(x))`, without overflow."""
    return ops.bessel(as_inexact("i0e", x), 0, True)


@method
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return ops.bessel(as_inexact("i1", x), 1, False)


@method
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """`i1(x) * exp(-abs(x))`, without overflow."""
    return ops.bessel(as_inexact("i1e", x), 1, True)


@method
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`, with `x` first brought within [eps, 1 - eps] if `eps` is given."""
    if not eps:
        return ops.log_odds(x)
    x, eps = as_inexact("logit", x), number("logit", "eps", eps)
    return as_dtype(ops.log_odds(arithmetic.clip(widened(x), eps, 1 - eps)), x._data.dtype)


@method
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at zero and 0 at the infinities."""
    x = as_inexact("sinc", x)
    angle = widened(x) * math.pi
    # Near zero the quotient's derivatives cancel badly, and the series is exact.
    is_small, is_infinite = abs(angle) < 0.1, comparison.isinf(angle)
    square = comparison.where(is_small, angle, 0).square()
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    angle = comparison.where(is_small | is_infinite, 1, angle)
    quotient = comparison.where(is_infinite, 0, transcendental.sin(angle) / angle)
    return as_dtype(comparison.where(is_small, series, quotient), x._data.dtype)


@method
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    return transcendental.tanh(arithmetic.multiply(x, scale_a)) * scale_b


digamma_ = in_place_twin(digamma)
gammaln_ = in_place_twin(gammaln)
i0_ = in_place_twin(i0)
logit_ = in_place_twin(logit)
multigammaln_ = in_place_twin(multigammaln)
polygamma_ = in_place_twin(polygamma)
sinc_ = in_place_twin(sinc)
