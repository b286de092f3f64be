"""YOLOv3's head. For each anchor it has the channels x, y, width, height, objectness, classes."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import invalid
from oarlock.nn import geometry
from oarlock.nn.functional import binary_cross_entropy_with_logits
from oarlock.ops.gather import put_at, take_at
from oarlock.tensor import (
    arange,
    concat,
    full_like,
    maximum,
    minimum,
    nonzero,
    ones_like,
    stack,
    to_tensor,
    where,
    zeros,
    zeros_like,
)
from oarlock.tensor.arguments import as_dtype, integers, widened
from oarlock.vision.ops.arguments import constant_like, floating, layout, real, reals

__all__ = ["yolo_box", "yolo_loss"]


def _anchor_sizes(op: str, like: Tensor, anchors: Sequence[float]) -> Tensor:
    sides = reals(op, "anchors", anchors)
    if not sides or len(sides) % 2:
        raise invalid(op, "a width and a height for each anchor", sides)
    return constant_like(like, sides).reshape([-1, 2])


def _by_cell(x: Tensor, anchors: int) -> Tensor:
    """[image, anchor, row, column, channel]."""
    return x.unflatten(1, [anchors, x.shape[1] // anchors]).transpose([0, 1, 3, 4, 2])


@beside_inputs
def _predicted(cells: Tensor, anchors: Tensor, stride: int, scale: float) -> tuple[Tensor, Tensor]:
    """The centres and sizes of the boxes, as fractions of the image."""
    height, width = cells.shape[2:4]
    shifts = cells[..., :2].sigmoid() * scale - (scale - 1) / 2
    sizes = cells[..., 2:4].exp() * anchors[:, None, None] / stride
    x = shifts[..., 0] + arange(width, dtype=cells.dtype)
    y = shifts[..., 1] + arange(height, dtype=cells.dtype)[:, None]
    centres = stack([x / width, y / height], -1)
    return centres, stack([sizes[..., 0] / width, sizes[..., 1] / height], -1)


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[float],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Boxes in the pixels of `img_size`, (height, width), and each one's scores. No gradients.

    Both are zero below `conf_thresh`. With `iou_aware`, `x` starts with a channel for each anchor.
    """
    op = "yolo_box"
    images, *_ = floating(op, "features", x, "images", "channels", "height", "width")
    layout(op, "img_size", img_size, images, 2)
    wide = widened(x.detach())
    sizes = _anchor_sizes(op, wide, anchors)
    count, classes = sizes.shape[0], geometry.integer(op, "class_num", class_num, 1)
    leading = count if iou_aware else 0
    layout(op, "features", x, images, leading + count * (5 + classes), "height", "width")
    cells = _by_cell(wide[:, leading:], count)
    confidence = cells[..., 4:5].sigmoid()
    if iou_aware:
        share = real(op, "iou_aware_factor", iou_aware_factor)
        if not 0 <= share <= 1:
            raise invalid(op, "an iou_aware_factor from 0 to 1", share)
        confidence = confidence ** (1 - share) * wide[:, :count, :, :, None].sigmoid() ** share
    stride = geometry.integer(op, "downsample_ratio", downsample_ratio, 1)
    centres, sizes = _predicted(cells, sizes, stride, real(op, "scale_x_y", scale_x_y))
    extent = img_size.detach().astype(wide.dtype).flip(1)[:, None, None, None]
    low, high = (centres - sizes / 2) * extent, (centres + sizes / 2) * extent
    if clip_bbox:
        low, high = low.clip(min=0), minimum(high, extent - 1)
    doubtful = confidence < real(op, "conf_thresh", conf_thresh)
    boxes, scores = (
        as_dtype(where(doubtful, zeros_like(part), part).flatten(1, 3), x._data.dtype)
        for part in (concat([low, high], -1), confidence * cells[..., 5:].sigmoid())
    )
    return boxes, scores


@beside_inputs
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[float],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss, for the head that predicts the anchors in `anchor_mask`.

    `gt_box` holds centres and sizes as fractions of the image; one of no size is padding.
    """
    op = "yolo_loss"
    mask = list(integers(op, "anchor_mask", anchor_mask))
    classes = geometry.integer(op, "class_num", class_num, 1)
    stride = geometry.integer(op, "downsample_ratio", downsample_ratio, 1)
    channels = len(mask) * (5 + classes)
    images, _, height, width = floating(op, "features", x, "images", channels, "height", "width")
    _, count, _ = floating(op, "gt_box", gt_box, images, "boxes", 4)
    layout(op, "gt_label", gt_label, images, count)
    wide = widened(x)
    anchor_sizes = _anchor_sizes(op, wide, anchors)
    if not mask or not all(0 <= number < anchor_sizes.shape[0] for number in mask):
        raise invalid(op, f"an anchor_mask within {anchor_sizes.shape[0]} anchors", mask)
    cells, own_anchors = _by_cell(wide, len(mask)), to_tensor(mask)
    truths = gt_box.detach().astype(wide.dtype)
    scores = ones_like(truths[..., 0])
    if gt_score is not None:
        layout(op, "gt_score", gt_score, images, count)
        scores = gt_score.detach().astype(wide.dtype)
    centres, sizes = truths[..., :2], truths[..., 2:]
    is_real = (sizes >= 1e-6).all(-1)

    # A true box is learned by the cell under its centre, if the anchor most like it is this head's.
    grid = stack([full_like(scores, width), full_like(scores, height)], -1)
    pixel_sizes, origin = sizes * grid * stride, zeros([2], wide.dtype)
    likest = _overlaps(origin, pixel_sizes[:, :, None], origin, anchor_sizes).argmax(-1)
    image, box, anchor = nonzero((likest[..., None] == own_anchors) & is_real[..., None]).unbind(1)
    place = (centres * grid)[image, box]
    corner = minimum(place.floor(), grid[image, box] - 1).clip(min=0)
    column, row = corner.astype("int64").unbind(1)
    chosen, score = take_at(cells, [image, anchor, row, column]), scores[image, box]

    growth = (pixel_sizes[image, box] / anchor_sizes[own_anchors[anchor]]).log()
    placing = _cross_entropy(chosen[:, :2], place - corner) + (chosen[:, 2:4] - growth).abs()
    doubt = min(1 / classes, 1 / 40) if use_label_smooth else 0.0
    is_class = gt_label.astype("int64")[image, box][:, None] == arange(classes)
    naming = _cross_entropy(chosen[:, 5:], is_class.astype(wide.dtype) * (1 - 2 * doubt) + doubt)
    box_losses = (placing.sum(1) * (2 - sizes[image, box].prod(1)) + naming.sum(1)) * score
    loss = put_at(zeros_like(scores), [image, box], box_losses).sum(1)

    # Any other cell learns that it is empty, unless its box is already close to a true one.
    scale = real(op, "scale_x_y", scale_x_y)
    guess = _predicted(cells.detach(), anchor_sizes[own_anchors], stride, scale)
    centre, size = (part.flatten(1, 3)[:, :, None] for part in guess)
    close = _overlaps(centre, size, centres[:, None], sizes[:, None])
    close = (close > real(op, "ignore_thresh", ignore_thresh)) & is_real[:, None]
    ignored = close.any(-1).unflatten(1, [len(mask), height, width]).astype(wide.dtype)
    state = put_at(-ignored, [image, anchor, row, column], score)
    occupied = state > 1e-5
    weights = where(occupied, state, (state > -0.5).astype(wide.dtype))
    objectness = _cross_entropy(cells[..., 4], occupied.astype(wide.dtype)) * weights
    return as_dtype(loss + objectness.sum([1, 2, 3]), x._data.dtype)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _overlaps(centre: Tensor, size: Tensor, other_centre: Tensor, other_size: Tensor) -> Tensor:
    """Intersection over union. The last axis of each is (x, y)."""
    low = maximum(centre - size / 2, other_centre - other_size / 2)
    high = minimum(centre + size / 2, other_centre + other_size / 2)
    shared, area, other_area = (
        s[..., 0] * s[..., 1] for s in ((high - low).clip(min=0), size, other_size)
    )
    return shared / (area + other_area - shared)
