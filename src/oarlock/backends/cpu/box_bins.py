"""Which pixels, with what weights, make each bin of a box. Rows and columns are independent."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.errors import invalid

# Beyond this, float32 cannot tell one pixel from the next.
_FARTHEST = 2.0**24


def box_owners(counts: Array, total: int, caller: str) -> Array:
    if (counts < 0).any() or counts.sum() != total:
        raise invalid(caller, f"counts of boxes that add up to {total}", counts.tolist())
    return np.repeat(np.arange(len(counts), dtype=INT64), counts)


def box_links(
    boxes: Array, image: Shape, bins: Shape, scale: float, method: str, samples: int, aligned: bool
) -> tuple[Array, Array, Array]:
    from scipy import sparse  # Slow to import, so only on first use.

    if not (np.abs(boxes * scale) < _FARTHEST).all():
        raise invalid(method, "finite boxes, within 2**24 pixels", np.abs(boxes).max())
    axes: list[Any] = []
    for low, high, size, count in zip(boxes.T[1::-1], boxes.T[:1:-1], image, bins, strict=True):
        if method == "roi_align":
            links = _sampled(low * scale, high * scale, size, count, samples, aligned)
        else:
            edges = _snapped_edges if method == "roi_pool" else _scaled_edges
            links = _averaged(*edges(low, high, scale, count), size)
        # This adds up the weights of the samples that touch one pixel.
        axes.append(sparse.csr_array((links[0], links[1:]), (len(boxes) * count, size)))
    rows, columns = axes

    box, bin_row, bin_column = np.indices((len(boxes), *bins)).reshape(3, -1)
    bin_row, bin_column = bin_row + box * bins[0], bin_column + box * bins[1]
    widths = np.diff(columns.indptr)[bin_column]
    targets, position = _enumerated(np.diff(rows.indptr)[bin_row] * widths)
    down, across = np.divmod(position, widths[targets])
    down += rows.indptr[bin_row][targets]
    across += columns.indptr[bin_column][targets]
    weights = rows.data[down] * columns.data[across]
    pixels = rows.indices[down].astype(INT64) * image[1] + columns.indices[across]
    return weights.astype(boxes.dtype, copy=False), targets, pixels


def _enumerated(counts: Array) -> tuple[Array, Array]:
    """Every (i, j) with j < counts[i]."""
    owners = np.repeat(np.arange(len(counts), dtype=INT64), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def _sampled(
    low: Array, high: Array, size: int, bins: int, samples: int, aligned: bool
) -> tuple[Array, Array, Array]:
    """The weight, bin and pixel of each link, where a bin is a mean of interpolated samples."""
    if aligned:
        low, high = low - 0.5, high - 0.5
    extent = (high - low if aligned else np.maximum(high - low, 1)) / bins
    starts = (low[:, None] + extent[:, None] * np.arange(bins, dtype=low.dtype)).ravel()
    extent = extent.repeat(bins)
    if samples > 0:
        counts = np.full_like(extent, samples)
        first, last = np.zeros_like(extent), counts
    else:
        # These samples lie at least half a pixel apart, so few of a huge box's reach the image.
        counts = np.ceil(extent).clip(0)
        per_pixel = counts / np.where(counts > 0, extent, 1)
        first = np.floor((-2 - starts) * per_pixel).clip(0, counts)
        last = np.ceil((size + 1 - starts) * per_pixel).clip(0, counts)
    owners, number = _enumerated((last - first).astype(INT64))
    fraction = (first[owners] + number.astype(low.dtype) + 0.5) / counts[owners]
    place = starts[owners] + extent[owners] * fraction
    near = (place >= -1) & (place <= size)
    owners, place = owners[near], place[near].clip(0, size - 1)
    before = np.floor(place)
    weights = np.stack([1 - (place - before), place - before]) / counts[owners]
    pixels = np.stack([before, np.minimum(before + 1, size - 1)]).astype(INT64)
    return weights.ravel(), np.tile(owners, 2), pixels.ravel()


def _rounded(x: Array) -> Array:
    """Halves go away from zero."""
    rounded: Array = np.trunc(x) + np.trunc(2 * (x - np.trunc(x)))
    return rounded


def _snapped_edges(low: Array, high: Array, scale: float, bins: int) -> tuple[Array, Array]:
    low, high = _rounded(low * scale)[:, None], _rounded(high * scale)[:, None]
    edges = np.maximum(high - low + 1, 1) / bins * np.arange(bins + 1, dtype=low.dtype)
    return low + np.floor(edges[:, :-1]), low + np.ceil(edges[:, 1:])


def _scaled_edges(low: Array, high: Array, scale: float, bins: int) -> tuple[Array, Array]:
    low, high = _rounded(low)[:, None] * scale, (_rounded(high)[:, None] + 1) * scale
    edges = low + np.maximum(high - low, 0.1) / bins * np.arange(bins + 1, dtype=low.dtype)
    return np.floor(edges[:, :-1]), np.ceil(edges[:, 1:])


def _averaged(starts: Array, stops: Array, size: int) -> tuple[Array, Array, Array]:
    """The weight, bin and pixel of each link, where a bin is a mean of whole pixels."""
    starts, stops = (edge.ravel().clip(0, size).astype(INT64) for edge in (starts, stops))
    owners, number = _enumerated(stops - starts)
    return 1 / (stops - starts)[owners], owners, starts[owners] + number
