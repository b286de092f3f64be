"""Discrete Fourier transforms, by cuFFT."""

from __future__ import annotations

from typing import Any

import cupy

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.runtime import replay
from oarlock.backends.cuda.runtime.walk import replaced
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import Array, complex_dtype, real_dtype


def _transform(name: str, x: Array, *arguments: Any) -> Array:
    # A graph could outlive the plan, which CuPy's cache may drop.
    replay.needs_host()
    # A fresh copy is aligned as cuFFT requires, and CuPy or cuFFT may overwrite it.
    out: Array = getattr(cupy.fft, name)(copies.row_major_copy(x), *arguments)
    return out


@kernel_for("fourier")
def fourier(x: Array, axes: tuple[int, ...], inverse: bool, norm: str) -> Array:
    if not x.size:
        return copies.zeros(x.shape, complex_dtype(x.dtype))
    return _transform("ifftn" if inverse else "fftn", x, None, axes, norm)


@kernel_for("half_spectrum")
def half_spectrum(x: Array, axes: tuple[int, ...], norm: str) -> Array:
    *others, last = axes
    if not x.size:
        return copies.zeros(replaced(x.shape, last, x.shape[last] // 2 + 1), complex_dtype(x.dtype))
    half = _transform("rfft", x, None, last, norm)
    return fourier(half, tuple(others), False, norm) if others else half


@kernel_for("from_half_spectrum")
def from_half_spectrum(x: Array, axes: tuple[int, ...], length: int, norm: str) -> Array:
    *others, last = axes
    if not x.size or not length:
        return copies.zeros(replaced(x.shape, last, length), real_dtype(x.dtype))
    x = fourier(x, tuple(others), True, norm) if others else copies.clone(x)
    # A real signal has no imaginary part at these frequencies, and cuFFT might not ignore one.
    for frequency in (0,) if length % 2 else (0, length // 2):
        copies.fill(x.swapaxes(0, last)[frequency].imag, 0)
    return _transform("irfft", x, length, last, norm)
