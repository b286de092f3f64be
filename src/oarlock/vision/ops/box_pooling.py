"""Pooling the features under each box to a fixed size.

`boxes` holds a (left, top, right, bottom) for each, which `spatial_scale` takes to the pixels of
`x`. They are in the order of the images, and `boxes_num` says how many each image has.
"""

from __future__ import annotations

from typing import NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn import geometry
from oarlock.nn.geometry import Pair, PairLike
from oarlock.ops.boxes import box_links, box_owners
from oarlock.ops.gather import take_at
from oarlock.ops.row_links import largest_rows, mix_rows
from oarlock.tensor import arange, where, zeros_like
from oarlock.tensor.arguments import as_dtype, integer, widened
from oarlock.vision.ops.arguments import floating, layout, real

__all__ = ["psroi_pool", "roi_align", "roi_pool"]


class _Links(NamedTuple):
    """Which pixels of the whole batch make which bins."""

    weights: Tensor
    bins: Tensor
    pixels: Tensor
    box_count: int
    grid: Pair

    @property
    def bin_count(self) -> int:
        return self.box_count * self.grid[0] * self.grid[1]

    def mixed(self, rows: Tensor, sources: Tensor) -> Tensor:
        wide = widened(rows)
        weights = as_dtype(self.weights, wide._data.dtype)
        mixed = mix_rows(wide, weights, self.bins, sources, self.bin_count)
        return self.as_images(as_dtype(mixed, rows._data.dtype))

    def as_images(self, bins: Tensor) -> Tensor:
        return bins.reshape([self.box_count, *self.grid, bins.shape[1]]).transpose([0, 3, 1, 2])


def _links(
    op: str,
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: PairLike,
    spatial_scale: float,
    samples: int = 0,
    aligned: bool = False,
) -> _Links:
    images, _, height, width = floating(op, "features", x, "images", "channels", "height", "width")
    count, _ = floating(op, "boxes", boxes, "boxes", 4)
    if boxes_num is None:
        raise failed_assertion(op, "boxes_num", None)
    layout(op, "boxes_num", boxes_num, images)
    grid = geometry.pair(op, "output_size", output_size)
    scale = real(op, "spatial_scale", spatial_scale)
    if not scale > 0:
        raise invalid(op, "a positive spatial_scale", scale)
    weights, bins, pixels = box_links(
        widened(boxes), (height, width), grid, scale, op, samples, aligned
    )
    owners = take_at(box_owners(boxes_num, count, op), [bins // (grid[0] * grid[1])])
    return _Links(weights, bins, owners * (height * width) + pixels, count, grid)


def _pixel_rows(x: Tensor) -> Tensor:
    return x.transpose([0, 2, 3, 1]).flatten(0, 2)


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: PairLike,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Each bin's mean of `sampling_ratio` squared bilinear samples, or of about one a pixel.

    `aligned` puts a pixel's centre, not its corner, half a unit from its edges.
    """
    op = "roi_align"
    samples = integer(op, "sampling_ratio", sampling_ratio)
    links = _links(op, x, boxes, boxes_num, output_size, spatial_scale, samples, bool(aligned))
    return links.mixed(_pixel_rows(x), links.pixels)


@beside_inputs
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: PairLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Each bin's maximum over whole pixels. A bin outside the image gives 0."""
    links = _links("roi_pool", x, boxes, boxes_num, output_size, spatial_scale)
    rows = _pixel_rows(x)
    winners = largest_rows(rows, links.bins, links.pixels, links.bin_count)
    largest = take_at(rows, [winners, arange(rows.shape[1])])
    return links.as_images(where(winners >= 0, largest, zeros_like(largest)))


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: PairLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Each bin's mean over whole pixels, read from channels that belong to that bin alone."""
    links = _links("psroi_pool", x, boxes, boxes_num, output_size, spatial_scale)
    bins = links.grid[0] * links.grid[1]
    if x.shape[1] % bins:
        raise invalid("psroi_pool", f"channels that divide among {bins} bins", x.shape[1])
    rows = _pixel_rows(x).unflatten(1, [x.shape[1] // bins, bins]).transpose([0, 2, 1])
    return links.mixed(rows.flatten(0, 1), links.pixels * bins + links.bins % bins)
