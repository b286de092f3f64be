"""The passes of batch normalisation, over [pixels, channels] matrices, in float64."""

from __future__ import annotations

import numpy as np

from oarlock.backends.shared.channel_maps import (
    ChannelFormula,
    ChannelMap,
    Moments,
    Rectifier,
    mask_bytes,
)
from oarlock.foundation.dtypes import Array


def for_channels(
    formula: ChannelFormula, results: int, first: Array, *others: Array | float | None
) -> list[Array]:
    wide = [x.astype(np.float64) if isinstance(x, np.ndarray) else x for x in (first, *others)]
    return [np.full(len(first), result, np.float64) for result in formula(np.sqrt, *wide)]


def moments(x: Array) -> Moments:
    wide = x.astype(np.float64)
    mean = wide.sum(0) / max(len(x), 1)
    return Moments(mean, np.square(wide - mean).sum(0) / max(len(x), 1))


def normalize(
    x: Array,
    x_map: ChannelMap,
    z: Array | None,
    z_map: ChannelMap | None,
    rectifier: Rectifier | None,
    out: Array | None = None,
) -> tuple[Array, Array | None]:
    y = _apply(x_map, x)
    if z is not None:
        y += z.astype(np.float64) if z_map is None else _apply(z_map, z)
    if rectifier is None:
        return _narrowed(y, x, out), None
    bits = np.zeros((len(x), 8 * mask_bytes(x.shape[1])), bool)
    bits[:, : x.shape[1]] = (
        y > 0 if rectifier.ceiling is None else (y > 0) & (y < rectifier.ceiling)
    )
    y = np.clip(y, 0, rectifier.ceiling)
    return _narrowed(y, x, out), np.packbits(bits, axis=1, bitorder="little")


def gradient_sums(dy: Array, mask: Array | None, x: Array, center: Array) -> tuple[Array, Array]:
    wide = _masked(dy, mask).astype(np.float64)
    return wide.sum(0), (wide * (x.astype(np.float64) - center)).sum(0)


def input_grad(
    dy: Array,
    mask: Array | None,
    gain: Array,
    x: Array,
    x_map: ChannelMap | None,
    keep_masked: bool,
    out: Array | None = None,
) -> tuple[Array, Array | None]:
    masked = _masked(dy, mask)
    dx = masked.astype(np.float64) * gain + (0 if x_map is None else _apply(x_map, x))
    return _narrowed(dx, dy, out), masked.copy() if keep_masked else None


def _narrowed(wide: Array, like: Array, out: Array | None) -> Array:
    if out is None:
        return wide.astype(like.dtype)
    out[...] = wide
    return out


def _apply(channel_map: ChannelMap, x: Array) -> Array:
    y: Array = (x.astype(np.float64) - channel_map.center) * channel_map.gain + channel_map.shift
    return y


def _masked(dy: Array, mask: Array | None) -> Array:
    if mask is None:
        return dy
    bits = np.unpackbits(mask, axis=1, bitorder="little")[:, : dy.shape[1]]
    return np.where(bits, dy, dy.dtype.type(0))
