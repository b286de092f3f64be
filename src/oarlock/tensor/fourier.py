"""Discrete Fourier transforms with Paddle's signatures. `oarlock.fft` exports them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest, smallest
from oarlock.foundation.errors import invalid
from oarlock.ops import fourier as ops
from oarlock.ops import joining, memory
from oarlock.ops.complex_numbers import conj, conjugated
from oarlock.ops.size_checks import exceeds
from oarlock.ops.views import Span, narrowed
from oarlock.tensor.arguments import (
    accepts_aliases,
    as_dtype,
    axes_of,
    axis_of,
    delivered,
    integers,
    shape_of,
    widened,
)
from oarlock.tensor.special import as_inexact

_Sizes: TypeAlias = "Sequence[int] | None"
_Axes: TypeAlias = tuple[int, ...]
# Takes the tensor, the signal's size along each axis if they are given, the axes and the norm.
_Transform: TypeAlias = Callable[[Tensor, _Sizes, _Axes, str], Tensor]

_one_axis = accepts_aliases(input="x", dim="axis")
_several_axes = accepts_aliases(input="x", dim="axes")


@beside_inputs
def _resized(x: Tensor, sizes: _Sizes, axes: _Axes) -> Tensor:
    """`x` cut, or filled with zeros, at the end of each axis."""
    for size, axis in zip(sizes or (), axes, strict=False):
        shape = x._data.shape
        x = narrowed(x, axis, Span(0, smallest(size, shape[axis])))
        missing = largest(size - shape[axis], 0)
        if not isinstance(missing, int) or missing:
            filler = memory.zeros((*shape[:axis], missing, *shape[axis + 1 :]), x._data.dtype)
            x = joining.concat([x, filler], axis)
    return x


def _forward(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    return ops.fourier(_resized(x, sizes, axes), axes, False, norm)


def _inverse(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    return ops.fourier(_resized(x, sizes, axes), axes, True, norm)


def _of_real(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    return ops.half_spectrum(_resized(x, sizes, axes), axes, norm)


def _to_real(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    length = sizes[-1] if sizes else 2 * (x.shape[axes[-1]] - 1)
    x = _resized(x, [*sizes[:-1], length // 2 + 1] if sizes else None, axes)
    x = as_dtype(x, dtypes.complex_dtype(x._data.dtype))
    return ops.from_half_spectrum(x, axes, length, norm)


def _of_hermitian(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    return _to_real(conjugated(x), sizes, axes, ops.OPPOSITE_NORMS[norm])


def _to_hermitian(x: Tensor, sizes: _Sizes, axes: _Axes, norm: str) -> Tensor:
    return conj(_of_real(x, sizes, axes, ops.OPPOSITE_NORMS[norm]))


def _over_axes(
    op: str, transform: _Transform, x: Tensor, s: Any, axes: Any, norm: str, out: Tensor | None
) -> Tensor:
    ndim = len(shape_of(op, x))
    if norm not in ops.OPPOSITE_NORMS:
        raise invalid(op, f"a norm among {list(ops.OPPOSITE_NORMS)}", repr(norm))
    sizes = None if s is None else integers(op, "the sizes", s)
    if axes is None:
        axes = range(-(ndim if sizes is None else len(sizes)), 0)
    given = integers(op, "the axes", axes)
    if not given or len(axes_of(op, given, ndim)) != len(given):
        raise invalid(op, f"at least one axis of shape {list(x.shape)}", list(given))
    if sizes is not None and (len(sizes) != len(given) or any(exceeds(op, 1, n) for n in sizes)):
        raise invalid(op, f"a positive size for each of the axes {list(given)}", list(sizes))
    positions = tuple(axis_of(op, axis, ndim) for axis in given)
    return delivered(op, transform(widened(as_inexact(op, x)), sizes, positions, norm), out)


def _over_one_axis(
    op: str, transform: _Transform, x: Tensor, n: Any, axis: Any, norm: str, out: Tensor | None
) -> Tensor:
    sizes, axes = None if n is None else [n], [-1 if axis is None else axis]
    return _over_axes(op, transform, x, sizes, axes, norm, out)


def _over_two_axes(
    op: str, transform: _Transform, x: Tensor, s: Any, axes: Any, norm: str, out: Tensor | None
) -> Tensor:
    if axes is not None and len(integers(op, "the axes", axes)) != 2:
        raise invalid(op, "two axes", axes)
    if s is not None and len(integers(op, "the sizes", s)) != 2:
        raise invalid(op, "two sizes", s)
    return _over_axes(op, transform, x, s, axes, norm, out)


@_one_axis
def fft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The discrete Fourier transform along `axis`, of `x` cut or filled with zeros to `n` elements.

    `norm` names the direction that divides by `n`. With "ortho" both divide by its root.
    """
    return _over_one_axis("fft", _forward, x, n, axis, norm, out)


@_one_axis
def ifft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `fft`."""
    return _over_one_axis("ifft", _inverse, x, n, axis, norm, out)


@_one_axis
def rfft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fft` of a real signal, without the negative frequencies, which mirror the others."""
    return _over_one_axis("rfft", _of_real, x, n, axis, norm, out)


@_one_axis
def irfft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `rfft`: `n` real samples, by default an even number of them."""
    return _over_one_axis("irfft", _to_real, x, n, axis, norm, out)


@_one_axis
def hfft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The `n` real frequencies of a conjugate-symmetric signal, from its first half."""
    return _over_one_axis("hfft", _of_hermitian, x, n, axis, norm, out)


@_one_axis
def ihfft(
    x: Tensor,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfft`."""
    return _over_one_axis("ihfft", _to_hermitian, x, n, axis, norm, out)


@_several_axes
def fft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fftn` over two axes, by default the last."""
    return _over_two_axes("fft2", _forward, x, s, axes, norm, out)


@_several_axes
def ifft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`ifftn` over two axes, by default the last."""
    return _over_two_axes("ifft2", _inverse, x, s, axes, norm, out)


@_several_axes
def rfft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`rfftn` over two axes, by default the last."""
    return _over_two_axes("rfft2", _of_real, x, s, axes, norm, out)


@_several_axes
def irfft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`irfftn` over two axes, by default the last."""
    return _over_two_axes("irfft2", _to_real, x, s, axes, norm, out)


@_several_axes
def hfft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`hfftn` over two axes, by default the last."""
    return _over_two_axes("hfft2", _of_hermitian, x, s, axes, norm, out)


@_several_axes
def ihfft2(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`ihfftn` over two axes, by default the last."""
    return _over_two_axes("ihfft2", _to_hermitian, x, s, axes, norm, out)


@_several_axes
def fftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fft` over `axes`, with the sizes `s`. By default, over the last `len(s)` axes or all."""
    return _over_axes("fftn", _forward, x, s, axes, norm, out)


@_several_axes
def ifftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `fftn`."""
    return _over_axes("ifftn", _inverse, x, s, axes, norm, out)


@_several_axes
def rfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fftn` of a real signal, without the negative frequencies along the last of `axes`."""
    return _over_axes("rfftn", _of_real, x, s, axes, norm, out)


@_several_axes
def irfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `rfftn`. `s` has the sizes of the result."""
    return _over_axes("irfftn", _to_real, x, s, axes, norm, out)


@_several_axes
def hfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`hfft` over several axes, of which the last holds half the signal."""
    return _over_axes("hfftn", _of_hermitian, x, s, axes, norm, out)


@_several_axes
def ihfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfftn`."""
    return _over_axes("ihfftn", _to_hermitian, x, s, axes, norm, out)
