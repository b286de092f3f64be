"""Which frequency each element of a spectrum is, and putting zero in the middle."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.ops import joining, memory
from oarlock.ops.views import Span, narrowed
from oarlock.tensor.arguments import accepts_aliases, axes_of, dtype_or, integer, number, shape_of
from oarlock.tensor.devices import Device
from oarlock.tensor.placement import placed


def _frequencies(op: str, n: int, d: float, dtype: DTypeLike | None, has_negatives: bool) -> Tensor:
    n, d = integer(op, "n", n), number(op, "d", d)
    if n < 1 or d == 0:
        raise invalid(op, "a positive n, and a spacing d that is not zero", f"{n} and {d}")
    cycles = memory.count(n if has_negatives else n // 2 + 1, 0, 1, dtypes.FLOAT64)
    if has_negatives:
        cycles = (cycles + n // 2) % n - n // 2
    return memory.cast(cycles / (n * d), dtype_or(op, dtype, dtypes.default_float()))


def fftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each element of the `fft` of `n` samples that are `d` apart."""
    return placed(
        "fftfreq",
        _frequencies("fftfreq", n, d, dtype, True),
        out=out,
        device=device,
        requires_grad=requires_grad,
    )


def rfftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each element of the `rfft` of `n` samples that are `d` apart."""
    frequencies = _frequencies("rfftfreq", n, d, dtype, False)
    return placed("rfftfreq", frequencies, out=out, device=device, requires_grad=requires_grad)


def _halves_swapped(op: str, x: Tensor, axes: Sequence[int] | int | None, inverse: bool) -> Tensor:
    shape = shape_of(op, x)
    for axis in axes_of(op, axes, len(shape)):
        cut = (shape[axis] + (not inverse)) // 2
        halves = [narrowed(x, axis, span) for span in (Span(cut, shape[axis] - cut), Span(0, cut))]
        x = joining.concat(halves, axis)
    return x if shape else memory.clone(x)


@accepts_aliases(input="x", dim="axes")
def fftshift(x: Tensor, axes: Sequence[int] | int | None = None, name: str | None = None) -> Tensor:
    """A spectrum rolled along `axes`, or along all, so that frequency zero is in the middle."""
    return _halves_swapped("fftshift", x, axes, inverse=False)


@accepts_aliases(input="x", dim="axes")
def ifftshift(
    x: Tensor, axes: Sequence[int] | int | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `fftshift`."""
    return _halves_swapped("ifftshift", x, axes, inverse=True)
