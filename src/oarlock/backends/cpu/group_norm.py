"""Group normalisation, out of batch normalisation's sweeps over [pixels, channels] matrices."""

from __future__ import annotations

import math
from types import ModuleType

import numpy as np

from oarlock.backends.cpu.channel_maps import ChannelMap
from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import normalization as native
from oarlock.backends.cpu.precision import widening_halves
from oarlock.backends.cpu.reference import normalization as reference
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array

# Below this many elements in a sample, transposing the batch costs less than a sweep for each.
_LEAST_OWN_SWEEP = 2**15


class _Samples:
    """A batch as matrices: one for each sample, or one with every sample's channels abreast."""

    def __init__(self, x: Array, groups: int, axis: int) -> None:
        self.groups, self.axis = groups, axis
        self.batch, *self.image, self.channels = np.moveaxis(x, axis, -1).shape
        self.pixels = math.prod(self.image)
        self.abreast = self.pixels * self.channels < _LEAST_OWN_SWEEP or not self.batch
        self.passes: ModuleType = native if x.dtype == FLOAT32 and x.size else reference

    def matrices(self, x: Array) -> Array:
        x = np.moveaxis(x, self.axis, -1)
        if self.abreast:
            dense = row_major(np.moveaxis(x, 0, -2))
            return dense.reshape(1, self.pixels, self.batch * self.channels)
        return row_major(x).reshape(self.batch, self.pixels, self.channels)

    def restored(self, matrices: Array) -> Array:
        if self.abreast:
            x = matrices.reshape(*self.image, self.batch, self.channels)
            matrices = row_major(np.moveaxis(x, -2, 0))
        return np.moveaxis(matrices.reshape(self.batch, *self.image, self.channels), -1, self.axis)

    def grouped(self, vectors: list[tuple[Array, Array]]) -> Array:
        """Each matrix's two results per channel, as two [batch, groups, channels of a group]."""
        return np.array(vectors).swapaxes(0, 1).reshape(2, self.batch, *self.group_shape)

    def per_matrix(self, grouped: Array) -> Array:
        full = np.broadcast_to(grouped, (self.batch, *self.group_shape))
        return full.reshape(1, full.size) if self.abreast else full.reshape(self.batch, -1)

    def channel_maps(self, center: Array, gain: Array, shift: Array) -> list[ChannelMap]:
        parts = map(self.per_matrix, (center, gain, shift))
        return list(map(ChannelMap._make, zip(*parts, strict=True)))

    def by_group(self, vector: Array | None, default: float) -> Array:
        if vector is None:
            return np.full(self.group_shape, default)
        return vector.astype(FLOAT64).reshape(self.group_shape)

    @property
    def group_shape(self) -> tuple[int, int]:
        return self.groups, self.channels // self.groups


@widening_halves
def group_norm(
    x: Array, weight: Array | None, bias: Array | None, groups: int, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    samples = _Samples(x, groups, axis)
    matrices = samples.matrices(x)
    means, variances = samples.grouped(list(map(samples.passes.moments, matrices)))
    width = max(samples.group_shape[1], 1)
    center = means.sum(2, keepdims=True) / width
    variance = (variances + np.square(means - center)).sum(2, keepdims=True) / width
    scale = 1 / np.sqrt(variance + epsilon)
    gain, shift = scale * samples.by_group(weight, 1.0), samples.by_group(bias, 0.0)
    out = empty(matrices.shape, x.dtype)
    for i, channel_map in enumerate(samples.channel_maps(center, gain, shift)):
        samples.passes.normalize(matrices[i], channel_map, None, None, None, out[i])
    return samples.restored(out), center, scale


@widening_halves
def group_norm_grad(
    dy: Array, x: Array, weight: Array | None, center: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    samples = _Samples(x, center.shape[1], axis)
    grads, matrices, passes = samples.matrices(dy), samples.matrices(x), samples.passes
    sweeps = zip(grads, matrices, samples.per_matrix(center), strict=True)
    sums, products = samples.grouped([passes.gradient_sums(g, None, m, c) for g, m, c in sweeps])
    gain = scale * samples.by_group(weight, 1.0)
    share = gain / -max(samples.pixels * samples.group_shape[1], 1)
    slope = (share * products).sum(2, keepdims=True) * np.square(scale)
    through_moments = samples.channel_maps(center, slope, (share * sums).sum(2, keepdims=True))
    dx = empty(matrices.shape, x.dtype)
    for i, direct in enumerate(samples.per_matrix(gain)):
        passes.input_grad(grads[i], None, direct, matrices[i], through_moments[i], False, dx[i])
    weight_grad, bias_grad = (products * scale).sum(0).ravel(), sums.sum(0).ravel()
    return samples.restored(dx), weight_grad, bias_grad
