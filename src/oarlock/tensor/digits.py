"""Splitting numbers at a digit: rounding, fractions, and mantissa and exponent."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.core.views import detach
from oarlock.foundation import dtypes
from oarlock.ops import (
    comparison,
    complex_numbers,
    floats,
    memory,
    powers,
    rounding,
)
from oarlock.tensor.arguments import (
    as_dtype,
    delivered,
    dtype_of,
    integer,
    widened,
)
from oarlock.tensor.binding import in_place_twin, method, retyping_twin
from oarlock.tensor.complex_numbers import imag, real

__all__ = ["frac", "frac_", "frexp", "ldexp", "ldexp_", "round", "round_", "trunc", "trunc_"]


@method
def round(
    x: Tensor, decimals: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Each element rounded to `decimals` places, and a half to the even digit."""
    dtype, decimals = dtype_of("round", x), integer("round", "decimals", decimals)
    if dtype in dtypes.COMPLEX:
        parts = round(real(x), decimals), round(imag(x), decimals)
        return delivered("round", complex_numbers.from_parts(*parts), out)
    if dtype in dtypes.INTEGER and decimals >= 0:
        return delivered("round", memory.clone(x), out)
    if decimals == 0:
        return delivered("round", rounding.rint(x), out)
    wide = as_dtype(x, dtypes.FLOAT64) if dtype in dtypes.INTEGER else widened(x)
    unit = 10.0 ** abs(decimals)
    result = (
        rounding.rint(wide * unit) / unit if decimals > 0 else rounding.rint(wide / unit) * unit
    )
    return delivered("round", as_dtype(result, dtype), out)


@method
def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded towards zero."""
    return rounding.trunc(input)


@method
def frac(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The part of each element after the point, with the element's sign."""
    return delivered("frac", x - rounding.trunc(x), out)


@method
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A mantissa of magnitude from 0.5 to below 1, and the power of two that makes it `x`."""
    exponent = memory.cast(floats.binary_exponent(x), x._data.dtype)
    return _times_power_of_two(x, -exponent), exponent


@method
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * 2**y`: in float64 if either is, and otherwise in the default floating dtype."""
    is_double = dtypes.FLOAT64 in (dtype_of("ldexp", x), dtype_of("ldexp", y))
    dtype = dtypes.FLOAT64 if is_double else dtypes.default_float()
    return _times_power_of_two(as_dtype(x, dtype), as_dtype(y, dtype))


def _times_power_of_two(x: Tensor, exponent: Tensor) -> Tensor:
    # In two steps, since the power alone may be out of range where the product is not.
    half = comparison.where(exponent.isfinite(), rounding.trunc(detach(exponent) / 2), 0)
    return x * powers.pow(2, half) * powers.pow(2, exponent - half)


frac_ = in_place_twin(frac)
ldexp_ = retyping_twin(ldexp)
round_ = in_place_twin(round)
trunc_ = in_place_twin(trunc)
