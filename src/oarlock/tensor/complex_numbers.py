"""The parts of complex numbers, and their polar form."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops import arithmetic, comparison, joining, memory, transcendental
from oarlock.ops import complex_numbers as ops
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.views import narrowed
from oarlock.tensor.arguments import delivered, dtype_of, shape_of
from oarlock.tensor.binding import method

__all__ = [
    "angle",
    "as_complex",
    "as_real",
    "complex",
    "imag",
    "isreal",
    "polar",
    "real",
    "sgn",
    "view_as_complex",
    "view_as_real",
]


@method
def real(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of the real part of each element."""
    return memory.cast(x, dtypes.real_dtype(dtype_of("real", x)))


@method
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of the imaginary part of each element of a complex tensor."""
    return ops.imaginary_part(x)


def complex(
    real: Tensor, imag: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The complex numbers that have these parts, which are both float32 or both float64."""
    return delivered("complex", ops.from_parts(real, imag), out)


@method
def polar(
    abs: Tensor, angle: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The complex numbers that have these magnitudes and angles."""
    parts = abs * transcendental.cos(angle), abs * transcendental.sin(angle)
    return delivered("polar", ops.from_parts(*parts), out)


@method
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """The angle of each element from the positive real axis, from -pi to pi."""
    if dtype_of("angle", x) in dtypes.COMPLEX:
        return transcendental.atan2(imag(x), real(x))
    return comparison.where(x < 0, math.pi, abs(x.sign()) * 0.0)  # NaN stays NaN.


@method
def sgn(x: Tensor, name: str | None = None) -> Tensor:
    """Each element over its magnitude, and zero for zero."""
    dtype_of("sgn", x)
    return arithmetic.direction(x)


@method
@beside_inputs
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Which elements have no imaginary part."""
    if dtype_of("isreal", x) in dtypes.COMPLEX:
        return imag(x) == 0
    return memory.full(x._data.shape, True, dtypes.BOOL)


@method
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """Complex numbers copied from the pairs along the last axis."""
    shape = shape_of("as_complex", x)
    if differ("as_complex", shape[-1:], (2,)):
        raise invalid("as_complex", "a last axis of size 2", list(shape))
    return ops.from_parts(narrowed(x, x.ndim - 1, 0), narrowed(x, x.ndim - 1, 1))


@method
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of the two parts of each complex element, along a new last axis."""
    ndim = len(shape_of("as_real", x))
    require_dtype("as_real", "a tensor", x._data, dtypes.COMPLEX)
    return joining.concat([real(x).unsqueeze(-1), imag(x).unsqueeze(-1)], ndim)


@method
def view_as_complex(input: Tensor) -> Tensor:
    """The same as `as_complex`."""
    return as_complex(input)


@method
def view_as_real(input: Tensor) -> Tensor:
    """The same as `as_real`."""
    return as_real(input)
