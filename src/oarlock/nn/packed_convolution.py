"""A `Conv2D` in eval mode keeps its filters in the order that the kernel reads them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from oarlock.backends.cpu.convolution import packing_for
from oarlock.backends.cpu.copies import row_major
from oarlock.compiler.epilogues import PACKED_CONV2D
from oarlock.compiler.packed_weights import PackedWeights, Recipe
from oarlock.core.linking import current_kernel
from oarlock.core.mode import current_mode
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.windows import Window
from oarlock.nn.functional import convolution
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import Parameter


class _Kept:
    def __init__(self) -> None:
        self.weights = PackedWeights()
        # The last call's sizes and settings, which have been checked, and what follows from them.
        self.last: tuple[Hashable, Recipe, Window, bool] | None = None


# Beside the layers, so that copies and pickles of a layer do not include it.
_kept: WeakKeyDictionary[Layer, _Kept] = WeakKeyDictionary()


def conv2d_of_layer(
    layer: Layer, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    """`conv2d`, whose `settings` follow the bias."""
    if not _may_pack(layer, x, weight, bias):
        if _kept and layer.training and type(layer).__hash__ is not None:
            _kept.pop(layer, None)
        return convolution.conv2d(x, weight, bias, *settings)
    kept = _kept.get(layer) or _kept.setdefault(layer, _Kept())
    images = x._data
    call = images.shape, weight._data.shape, repr(settings)
    last = kept.last
    if last is None or last[0] != call:
        window, groups, channels_last = convolution.geometry_of_conv2d(x, weight, *settings)
        OPS["conv2d"].infer(images, weight._data, None, window, groups, channels_last)
        packing = packing_for(images.shape, weight._data.shape, window, groups, channels_last)
        recipe = Recipe((0, None, None, None, None, None), 0.0, packing)
        last = kept.last = call, recipe, window, channels_last
    _, recipe, window, channels_last = last
    filters, _ = kept.weights.prepared(recipe, [weight])
    shift = None if bias is None else row_major(bias._data)
    kernel = current_kernel(PACKED_CONV2D)
    return wrap(kernel(images, filters, shift, None, recipe.packing, window, channels_last, None))


def _may_pack(layer: Layer, x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    mode = current_mode()
    if mode.interceptor is not None or layer.training or type(layer).__hash__ is None:
        return False
    # A computed weight is new each time, and another library may write to exported memory.
    if not isinstance(weight, Parameter) or (weight._storage and weight._storage.is_exported):
        return False
    for tensor in (x, weight) if bias is None else (x, weight, bias):
        if not isinstance(tensor, Tensor) or tensor._data.dtype != FLOAT32 or not tensor._data.size:
            return False
        if type(tensor._data) is not np.ndarray or (mode.recording and tensor._edge is not None):
            return False
    return bias is None or bias._data.shape == weight._data.shape[:1]
