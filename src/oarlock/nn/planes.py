"""Presenting signals and volumes as images, so that the 2-D kernels serve every rank."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.geometry import Extent, Pair
from oarlock.ops.memory import clone
from oarlock.ops.views import reshaped, transpose


def in_plane(sizes: Extent, filler: int) -> Pair:
    """The entries for the height and the width. A signal's height gets `filler`."""
    height, width = (filler, *sizes)[-2:]
    return height, width


def as_row(signals: Tensor, channels_last: bool = False) -> Tensor:
    """Signals as images that are one pixel high."""
    shape, axis = signals._data.shape, 1 if channels_last else 2
    return reshaped(signals, (*shape[:axis], 1, *shape[axis:]))


def from_row(images: Tensor, channels_last: bool = False) -> Tensor:
    shape, axis = images._data.shape, 1 if channels_last else 2
    return reshaped(images, (*shape[:axis], *shape[axis + 1 :]))


def as_frames(volumes: Tensor) -> Tensor:
    """NDHWC volumes as one NHWC batch of their planes."""
    batch, depth, *plane = volumes._data.shape
    return reshaped(volumes, (batch * depth, *plane))


def from_frames(frames: Tensor, batch: int, depth: int) -> Tensor:
    return reshaped(frames, (batch, depth, *frames._data.shape[1:]))


def to_channels_last(x: Tensor, channels_last: bool) -> Tensor:
    return x if channels_last else transpose(x, (0, *range(2, x.ndim), 1))


def from_channels_last(x: Tensor, channels_last: bool) -> Tensor:
    """`x` in the caller's format. It is copied because a result must count as contiguous."""
    return x if channels_last else clone(transpose(x, (0, x.ndim - 1, *range(1, x.ndim - 1))))
