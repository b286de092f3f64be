"""Weights as inference kernels read them, kept for as long as their sources do not change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from weakref import ref

import numpy as np

from oarlock.backends.cpu.convolution import Packing, pack_filters
from oarlock.core.storage import Storage
from oarlock.core.tensor import Tensor, storage_of
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array


class Recipe(NamedTuple):
    """How to make one layer's packed weights and its bias."""

    # Positions among the inputs, or None: the weight, its bias, then a batch norm's four vectors.
    sources: tuple[int | None, ...]
    epsilon: float
    packing: Packing


class _Stamp(NamedTuple):
    """Tells whether a tensor has the values that one had. It keeps no memory alive."""

    # Views of one storage differ in their arrays.
    data: ref[Array]
    storage: Storage
    version: int

    @staticmethod
    def of(tensor: Tensor) -> _Stamp:
        storage = storage_of(tensor)
        return _Stamp(ref(tensor._data), storage, storage.version)

    def fits(self, tensor: Tensor) -> bool:
        data, storage, version = self
        is_same = data() is tensor._data and storage is tensor._storage
        return is_same and storage.version == version and not storage.is_exported


class PackedWeights:
    """One segment's, shared by its code for all sizes."""

    def __init__(self) -> None:
        self._entries: dict[Recipe, tuple[dict[int, _Stamp], tuple[Array, Array]]] = {}

    def prepared(self, recipe: Recipe, inputs: Sequence[Tensor]) -> tuple[Array, Array]:
        if (entry := self._entries.get(recipe)) is not None:
            stamps, arrays = entry
            if all(stamp.fits(inputs[position]) for position, stamp in stamps.items()):
                return arrays
        stamps = {at: _Stamp.of(inputs[at]) for at in recipe.sources if at is not None}
        arrays = _prepare(recipe, inputs)
        self._entries[recipe] = stamps, arrays
        return arrays


def _prepare(recipe: Recipe, inputs: Sequence[Tensor]) -> tuple[Array, Array]:
    weight, *vectors = (None if at is None else inputs[at]._data for at in recipe.sources)
    assert weight is not None
    if weight.ndim == 2:  # A linear layer's, shaped [in, out].
        weight = weight.T[:, :, None, None]
    bias, scale, shift, mean, variance = (x if x is None else x.astype(FLOAT64) for x in vectors)
    offset = np.zeros(len(weight)) if bias is None else bias
    if mean is not None and variance is not None:
        gain = (1 if scale is None else scale) / np.sqrt(variance + recipe.epsilon)
        weight = weight * gain.astype(FLOAT32)[:, None, None, None]
        offset = (offset - mean) * gain + (0 if shift is None else shift)
    return pack_filters(weight, recipe.packing), offset.astype(FLOAT32)
