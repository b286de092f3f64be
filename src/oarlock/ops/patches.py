"""Copying an image's windows out, and adding them back. Each op is the other's gradient."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.shared.precision import widening_halves
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Window
from oarlock.ops.convolution import convolved_shape
from oarlock.ops.images import split_image_shape
from oarlock.ops.shape_rules import require_shape, require_sizes, shared_dtype


def _patches_shape(op: str, shape: Shape, size: Shape, window: Window) -> Shape:
    batch, _, channels = split_image_shape(op, shape, False)
    positions = convolved_shape(op, shape, (1, channels, *size), window, 1, False)[2:]
    return (batch, channels, *size, *positions)


def _padded_zeros(shape: Shape, window: Window, like: Array) -> tuple[Array, Array]:
    """Room for padded images, and the part of it that is not padding."""
    (top, left), (bottom, right), (height, width) = window.pad_before, window.pad_after, shape[2:]
    padded = np.zeros((*shape[:2], top + height + bottom, left + width + right), like.dtype)
    return padded, padded[..., top : top + height, left : left + width]


def _taps(shape: Shape, window: Window) -> Iterator[tuple[Any, Any]]:
    """For each element of the window: its index in the patches, and in the padded images."""

    def under(axis: int, tap: int) -> slice:
        start, stride = tap * window.dilation[axis], window.stride[axis]
        return slice(start, start + (shape[4 + axis] - 1) * stride + 1, stride)

    for row, column in itertools.product(range(shape[2]), range(shape[3])):
        yield np.s_[:, :, row, column], (..., under(0, row), under(1, column))


def _take_kernel(x: Array, size: Shape, window: Window) -> Array:
    padded, interior = _padded_zeros(x.shape, window, x)
    interior[...] = x
    patches = empty(_patches_shape("take_patches", x.shape, size, window), x.dtype)
    for tap, pixels in _taps(patches.shape, window):
        patches[tap] = padded[pixels]
    return patches


@primitive(
    infer=lambda x, size, window: TensorType(
        _patches_shape("take_patches", x.shape, size, window),
        shared_dtype("take_patches", dtypes.FLOATING | dtypes.COMPLEX, x),
    ),
    kernel=_take_kernel,
    grads={"x": lambda grad, x_shape, window: add_patches(grad, x_shape, window)},
)
def take_patches(x: Tensor, size: Shape, window: Window) -> Tensor:
    """The windows of NCHW images, as [N, C, *size, rows of windows, columns of windows]."""


def _infer_add_patches(patches: Typed, shape: Shape, window: Window) -> TensorType:
    op = "add_patches"
    require_sizes(op, shape)
    if patches.ndim != 6:
        raise invalid(op, "patches with 6 axes", list(patches.shape))
    require_shape(op, "patches", patches, _patches_shape(op, shape, patches.shape[2:4], window))
    return TensorType(shape, shared_dtype(op, dtypes.FLOATING | dtypes.COMPLEX, patches))


@widening_halves
def _add_kernel(patches: Array, shape: Shape, window: Window) -> Array:
    padded, interior = _padded_zeros(shape, window, patches)
    for tap, pixels in _taps(patches.shape, window):
        padded[pixels] += patches[tap]
    return interior.copy()


@primitive(
    infer=_infer_add_patches,
    kernel=_add_kernel,
    grads={
        "patches": lambda grad, patches_shape, window: take_patches(
            grad, patches_shape[2:4], window
        )
    },
)
def add_patches(patches: Tensor, shape: Shape, window: Window) -> Tensor:
    """Images of `shape`, in which each pixel is the sum of what `take_patches` would make of it."""
