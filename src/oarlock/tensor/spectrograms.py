"""Short-time Fourier transforms. `oarlock.signal` exports them."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.ops import fourier as ops
from oarlock.ops import joining, memory
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.value_checks import check_values
from oarlock.ops.views import Span, narrowed
from oarlock.tensor import fourier
from oarlock.tensor.arguments import integer, shape_of
from oarlock.tensor.binding import method

# A window whose squares add up to less than this at some sample has lost that sample.
_LEAST_COVERAGE = 1e-11


def _is_at_front(op: str, axis: int) -> bool:
    if axis not in (0, -1):
        raise invalid(op, "an axis of 0 or -1", axis)
    return axis == 0


def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """Runs of `frame_length` samples that start `hop_length` apart.

    The last axis becomes `[frame_length, frames]`, or the first becomes `[frames, frame_length]`.
    """
    width, hop = (integer("frame", "the lengths", each) for each in (frame_length, hop_length))
    if _is_at_front("frame", axis) and shape_of("frame", x):
        return ops.frames(x.moveaxis(0, -1), width, hop).moveaxis([-2, -1], [0, 1])
    return ops.frames(x, width, hop).moveaxis(-1, -2)


def _joined(rows: Tensor, hop: int) -> Tensor:
    *_, count, width = rows.shape
    return ops.overlap_add(rows, hop, (count - 1) * hop + width)


def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of frames, laid out as `frame` gives them, that start `hop_length` apart."""
    hop = integer("overlap_add", "hop_length", hop_length)
    if len(shape_of("overlap_add", x)) < 2:
        raise invalid("overlap_add", "at least two axes", list(x.shape))
    is_at_front = _is_at_front("overlap_add", axis)
    rows = x.moveaxis([0, 1], [-2, -1]) if is_at_front else x.moveaxis(-1, -2)
    if hop < 1 or exceeds("overlap_add", hop, rows.shape[-1]):
        raise invalid("overlap_add", f"a hop_length from 1 to {rows.shape[-1]}", hop)
    return _joined(rows, hop).moveaxis(-1, 0) if is_at_front else _joined(rows, hop)


def _hop(op: str, n_fft: int, hop_length: int | None) -> int:
    hop = n_fft // 4 if hop_length is None else integer(op, "hop_length", hop_length)
    if hop < 1:
        raise failed_assertion(op, "a positive hop_length", hop)
    return hop


@beside_inputs
def _zero_padded(x: Tensor, before: int, after: int) -> Tensor:
    first, last = (memory.zeros((*x.shape[:-1], size), x._data.dtype) for size in (before, after))
    return joining.concat([first, x, last], x.ndim - 1)


def _window(
    op: str, window: Tensor | None, win_length: int | None, n_fft: int, dtype: NumpyDType
) -> Tensor:
    """The window, or ones, in the middle of `n_fft` samples."""
    width = n_fft if win_length is None else integer(op, "win_length", win_length)
    if not 0 < width <= n_fft:
        raise failed_assertion(op, f"a win_length from 1 to n_fft, {n_fft}", width)
    if window is None:
        window = memory.full((width,), 1, dtypes.real_dtype(dtype))
    if differ(op, shape_of(op, window), (width,)):
        raise failed_assertion(op, f"a window of shape [{width}]", list(window.shape))
    return _zero_padded(window, (n_fft - width) // 2, (n_fft - width + 1) // 2)


def _centred(x: Tensor, margin: int, pad_mode: str) -> Tensor:
    if pad_mode == "constant":
        return _zero_padded(x, margin, margin)
    if pad_mode != "reflect":
        raise failed_assertion("stft", "a pad_mode of 'reflect' or 'constant'", repr(pad_mode))
    if not margin:
        return x
    axis = x.ndim - 1
    first, last = (narrowed(x, axis, Span(at, margin, -1)) for at in (margin, x.shape[-1] - 2))
    return joining.concat([first, x, last], axis)


@method
@beside_inputs
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectrum of each windowed frame of a signal or a batch, as `[..., frequency, frame]`.

    By default frames are `n_fft // 4` apart, and a real signal gives half its spectrum. `center`
    pads the signal so that frame `i` is centred on sample `i * hop_length`.
    """
    shape, n_fft = shape_of("stft", x), integer("stft", "n_fft", n_fft)
    if len(shape) not in (1, 2) or n_fft < 1 or exceeds("stft", n_fft, shape[-1]):
        needs = "one or two axes, and an n_fft from 1 to the length of the last"
        raise failed_assertion("stft", needs, f"{list(shape)} and {n_fft}")
    require_dtype("stft", "a signal", x._data, dtypes.INEXACT)
    hop = _hop("stft", n_fft, hop_length)
    window = _window("stft", window, win_length, n_fft, x._data.dtype)
    rows = ops.frames(_centred(x, n_fft // 2, pad_mode) if center else x, n_fft, hop) * window
    is_complex = rows._data.dtype in dtypes.COMPLEX
    if onesided and is_complex:
        raise failed_assertion("stft", "a real signal and window for onesided=True", rows.dtype)
    is_half = not is_complex if onesided is None else onesided
    transform = fourier.rfft if is_half else fourier.fft
    return transform(rows, norm="ortho" if normalized else "backward").moveaxis(-1, -2)


@method
@beside_inputs
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`, cut to at most `length` samples."""
    shape, n_fft = shape_of("istft", x), integer("istft", "n_fft", n_fft)
    require_dtype("istft", "a spectrogram", x._data, dtypes.INEXACT)
    bins = n_fft // 2 + 1 if onesided else n_fft
    if len(shape) not in (2, 3) or differ("istft", shape[-2:-1], (bins,)):
        raise failed_assertion("istft", f"shape [{bins}, frames], or a batch of it", list(shape))
    hop = _hop("istft", n_fft, hop_length)
    window = _window("istft", window, win_length, n_fft, x._data.dtype)
    if hop > (win_length or n_fft) or exceeds("istft", 1, shape[-1]):
        needs = "at least one frame, and a hop_length of at most win_length"
        raise failed_assertion("istft", needs, f"{shape[-1]} and {hop}")
    if onesided if return_complex else window.is_complex():
        needs = "return_complex=True for a complex window, and onesided=False for that"
        raise failed_assertion("istft", needs, f"{return_complex} and {onesided}")
    transform = fourier.ifft if return_complex else fourier.irfft
    rows = transform(x.moveaxis(-1, -2), n_fft, norm="ortho" if normalized else "backward")
    signal = _joined(rows * window, hop)
    coverage = _joined(memory.broadcast(window * window, (shape[-1], n_fft)), hop)
    margin = n_fft // 2 if center else 0
    end = (
        signal.shape[-1] - margin if length is None else margin + integer("istft", "length", length)
    )
    signal, coverage = signal[..., margin:end], coverage[margin:end]
    check_values(abs(coverage), _LEAST_COVERAGE, math.inf, "istft's sum of squared windows")
    return signal / coverage
