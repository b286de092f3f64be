"""Discrete Fourier transforms, and cutting signals into frames."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.reductions import in_double
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, DTypeSet, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.complex_numbers import PART_DTYPES
from oarlock.ops.memory import cast, count
from oarlock.ops.shape_rules import require_axes, require_dtype
from oarlock.ops.views import reshaped

# Each `norm`, and the one that scales the opposite transform by the same factor.
OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _check_transform(x: Typed, accepted: DTypeSet, axes: tuple[int, ...], norm: str) -> None:
    require_dtype("fft", "a tensor", x, accepted)
    require_axes("fft", axes, x.ndim)
    if not axes or norm not in OPPOSITE_NORMS:
        needs = f"at least one axis, and a norm among {list(OPPOSITE_NORMS)}"
        raise invalid("fft", needs, f"{list(axes)} and {norm!r}")


def _with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _transform(name: str, result: TensorType, x: Array, **options: Any) -> Any:
    from scipy import fft  # Takes longer to import than all of Oarlock.

    if not x.size:
        return np.zeros(*result)
    return getattr(fft, name)(x, **options).view(result.dtype)


def _infer_fourier(x: Typed, axes: tuple[int, ...], inverse: bool, norm: str) -> TensorType:
    _check_transform(x, PART_DTYPES | dtypes.COMPLEX, axes, norm)
    return TensorType(x.shape, dtypes.complex_dtype(x.dtype))


def _fourier_kernel(x: Array, axes: tuple[int, ...], inverse: bool, norm: str) -> Any:
    result = _infer_fourier(x, axes, inverse, norm)
    return _transform("ifftn" if inverse else "fftn", result, x, axes=axes, norm=norm)


@primitive(
    infer=_infer_fourier,
    kernel=_fourier_kernel,
    grads={
        "x": lambda grad, axes, inverse, norm: fourier(
            grad, axes, not inverse, OPPOSITE_NORMS[norm]
        )
    },
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def fourier(x: Tensor, axes: tuple[int, ...], inverse: bool, norm: str) -> Tensor:
    """The discrete Fourier transform over `axes`, or its inverse."""


def _multiplicities(length: int, axis: int, ndim: int, dtype: NumpyDType) -> Tensor:
    """For each frequency of half a spectrum, how many of the whole it stands for: 1 or 2."""
    frequencies = count(length // 2 + 1, 0, 1, dtypes.INT64)
    has_mirror = (frequencies != 0) & (frequencies * 2 != length)
    shape = _with_size((1,) * ndim, axis, length // 2 + 1)
    return reshaped(cast(has_mirror, dtypes.real_dtype(dtype)) + 1, shape)


def _infer_half_spectrum(x: Typed, axes: tuple[int, ...], norm: str) -> TensorType:
    _check_transform(x, PART_DTYPES, axes, norm)
    shape = _with_size(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1)
    return TensorType(shape, dtypes.complex_dtype(x.dtype))


def _half_spectrum_kernel(x: Array, axes: tuple[int, ...], norm: str) -> Any:
    return _transform("rfftn", _infer_half_spectrum(x, axes, norm), x, axes=axes, norm=norm)


def _half_spectrum_grad(grad: Tensor, x_shape: Shape, axes: tuple[int, ...], norm: str) -> Tensor:
    length = x_shape[axes[-1]]
    shares = grad / _multiplicities(length, axes[-1], grad.ndim, grad._data.dtype)
    return from_half_spectrum(shares, axes, length, OPPOSITE_NORMS[norm])


@primitive(
    infer=_infer_half_spectrum,
    kernel=_half_spectrum_kernel,
    grads={"x": _half_spectrum_grad},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def half_spectrum(x: Tensor, axes: tuple[int, ...], norm: str) -> Tensor:
    """`fourier` of a real tensor, without the negative frequencies along the last of `axes`."""


def _infer_from_half_spectrum(
    x: Typed, axes: tuple[int, ...], length: int, norm: str
) -> TensorType:
    _check_transform(x, dtypes.COMPLEX, axes, norm)
    if x.shape[axes[-1]] != length // 2 + 1:
        raise invalid("fft", f"{length // 2 + 1} frequencies along axis {axes[-1]}", list(x.shape))
    return TensorType(_with_size(x.shape, axes[-1], length), dtypes.real_dtype(x.dtype))


def _from_half_spectrum_kernel(x: Array, axes: tuple[int, ...], length: int, norm: str) -> Any:
    result = _infer_from_half_spectrum(x, axes, length, norm)
    if not length:
        return np.zeros(*result)
    sizes = [result.shape[axis] for axis in axes]
    return _transform("irfftn", result, x, s=sizes, axes=axes, norm=norm)


def _from_half_spectrum_grad(grad: Tensor, axes: tuple[int, ...], length: int, norm: str) -> Tensor:
    spectrum = half_spectrum(grad, axes, OPPOSITE_NORMS[norm])
    return spectrum * _multiplicities(length, axes[-1], grad.ndim, grad._data.dtype)


@primitive(
    infer=_infer_from_half_spectrum,
    kernel=_from_half_spectrum_kernel,
    grads={"x": _from_half_spectrum_grad},
    complex_grads=ComplexGrads.AS_WRITTEN,
    autocast=Autocast.FULL,
)
def from_half_spectrum(x: Tensor, axes: tuple[int, ...], length: int, norm: str) -> Tensor:
    """The inverse of `half_spectrum`, with `length` elements along the last of `axes`."""


def _infer_frames(x: Typed, width: int, hop: int) -> TensorType:
    if not x.ndim or width < 1 or hop < 1 or width > x.shape[-1]:
        needs = "a positive hop_length, and a positive frame_length that the signal can fill"
        raise invalid("frame", needs, f"{hop} and {width} for {list(x.shape)}")
    return TensorType((*x.shape[:-1], (x.shape[-1] - width) // hop + 1, width), x.dtype)


def _frames_kernel(x: Array, width: int, hop: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(x, width, -1)[..., ::hop, :].copy()


@primitive(
    infer=_infer_frames,
    kernel=_frames_kernel,
    grads={"x": lambda grad, x_shape, hop: overlap_add(grad, hop, x_shape[-1])},
    only_moves=True,
)
def frames(x: Tensor, width: int, hop: int) -> Tensor:
    """Runs of `width` elements of the last axis that start `hop` apart, one to a row."""


def _infer_overlap_add(x: Typed, hop: int, length: int) -> TensorType:
    require_dtype("overlap_add", "frames", x, dtypes.NUMERIC)
    if x.ndim < 2 or hop < 1 or (length - x.shape[-1]) // hop + 1 != x.shape[-2]:
        needs = f"a positive hop_length, and the frames of a signal of length {length}"
        raise invalid("overlap_add", needs, f"{hop} and {list(x.shape)}")
    return TensorType((*x.shape[:-2], length), x.dtype)


def _overlap_add_kernel(x: Array, hop: int, length: int) -> Array:
    *batch, rows, width = x.shape
    # The signal as rows of `hop` elements, so that one addition serves a part of every frame.
    parts = -(-width // hop)
    wide = in_double(x.dtype) if x.dtype in dtypes.HALF else x.dtype
    total = np.zeros((*batch, rows + parts, hop), wide)
    for part in range(parts):
        piece = x[..., part * hop : (part + 1) * hop]
        total[..., part : part + rows, : piece.shape[-1]] += piece
    return total.reshape(*batch, (rows + parts) * hop)[..., :length].astype(x.dtype)


@primitive(
    infer=_infer_overlap_add,
    kernel=_overlap_add_kernel,
    grads={"x": lambda grad, x_shape, hop: frames(grad, x_shape[-1], hop)},
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def overlap_add(x: Tensor, hop: int, length: int) -> Tensor:
    """The adjoint of `frames`: a signal to which each row is added where it was cut."""
