"""Choosing boxes, and sorting them among images and levels. Nothing here has a gradient."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import failed_assertion
from oarlock.ops import boxes as box_ops
from oarlock.tensor import arange, argsort, concat, nonzero, to_tensor
from oarlock.tensor.arguments import as_dtype, integer, integers, shape_of, widened
from oarlock.vision.ops.arguments import floating, layout, real

__all__ = ["distribute_fpn_proposals", "generate_proposals", "matrix_nms", "nms"]


@beside_inputs
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The indices of the boxes that no better survivor of their category overlaps too much.

    They come best first. Without `scores`, earlier is better. Only `categories` are kept.
    """
    count, _ = floating("nms", "boxes", boxes, "boxes", 4)
    order = arange(count)
    if scores is not None:
        layout("nms", "scores", scores, count)
        order = argsort(scores, descending=True)
    groups = None
    if category_idxs is not None:
        layout("nms", "category_idxs", category_idxs, count)
        if categories is None:
            raise failed_assertion("nms", "categories to go with category_idxs", None)
        wanted = to_tensor(list(integers("nms", "categories", categories)), category_idxs.dtype)
        order = order[(category_idxs[order][:, None] == wanted).any(1)]
        groups = category_idxs[order]
    threshold = real("nms", "iou_threshold", iou_threshold)
    kept = order[box_ops.suppress(widened(boxes)[order], groups, threshold)]
    if top_k is not None and (top_k := integer("nms", "top_k", top_k)) < 0:
        raise failed_assertion("nms", "a top_k that is not negative", top_k)
    return kept if top_k is None else kept[:top_k]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower the scores, [images, classes, boxes], of boxes that better ones overlap.

    Gives rows of (class, score, box), how many each image has, and their places among `bboxes`.
    """
    op = "matrix_nms"
    images, count, _ = floating(op, "boxes", bboxes, "images", "boxes", 4)
    floating(op, "scores", scores, images, "classes", count)
    detections, index, counts = box_ops.decay_by_class(
        widened(bboxes),
        widened(scores),
        integer(op, "background_label", background_label),
        real(op, "score_threshold", score_threshold),
        integer(op, "nms_top_k", nms_top_k),
        integer(op, "keep_top_k", keep_top_k),
        real(op, "post_threshold", post_threshold),
        real(op, "gaussian_sigma", gaussian_sigma) if use_gaussian else None,
        0 if normalized else 1,
    )
    return detections, counts if return_rois_num else None, index if return_index else None


@beside_inputs
def multiclass_nms3(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """`nms` for each image and class. Gives rows of (class, score, box), their places, and counts.

    `scores` is [images, classes, boxes], or [boxes, classes] with `rois_num` boxes in each image.
    """
    op = "multiclass_nms3"
    count, _, _ = floating(op, "boxes", bboxes, "images", "boxes", 4)
    images, owners = count, None
    if len(shape_of(op, scores)) == 2:
        rois_num = to_tensor([count]) if rois_num is None else rois_num
        (images,) = layout(op, "rois_num", rois_num, "images")
        owners = box_ops.box_owners(rois_num, count, op)
    return box_ops.suppress_by_class(
        widened(bboxes),
        widened(scores),
        owners,
        images,
        integer(op, "background_label", background_label),
        real(op, "score_threshold", score_threshold),
        integer(op, "nms_top_k", nms_top_k),
        integer(op, "keep_top_k", keep_top_k),
        real(op, "nms_threshold", nms_threshold),
        real(op, "nms_eta", nms_eta),
        0 if normalized else 1,
    )


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """A region proposal network's boxes, their scores, and how many each image has.

    `scores` is [images, A, H, W], `bbox_deltas` [images, 4A, H, W] and `anchors` [H, W, A, 4].
    """
    op = "generate_proposals"
    images, kinds, *grid = floating(op, "scores", scores, "images", "anchors", "height", "width")
    floating(op, "bbox_deltas", bbox_deltas, images, 4 * kinds, *grid)
    layout(op, "img_size", img_size, images, 2)
    for given in (anchors, variances):
        shape_of(op, given)
    scores = widened(scores).transpose([0, 2, 3, 1]).flatten(1)
    deltas = bbox_deltas.transpose([0, 2, 3, 1]).unflatten(3, [kinds, 4]).flatten(1, 3)
    others = (deltas, img_size, anchors.reshape([-1, 4]), variances.reshape([-1, 4]))
    deltas, img_size, anchors, variances = (as_dtype(x, scores._data.dtype) for x in others)
    boxes, box_scores, counts = box_ops.propose_boxes(
        scores,
        deltas,
        img_size,
        anchors,
        variances,
        integer(op, "pre_nms_top_n", pre_nms_top_n) or -1,
        integer(op, "post_nms_top_n", post_nms_top_n) or -1,
        real(op, "nms_thresh", nms_thresh),
        real(op, "eta", eta),
        real(op, "min_size", min_size),
        1 if pixel_offset else 0,
    )
    return boxes, box_scores, counts if return_rois_num else None


@beside_inputs
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Share boxes among a pyramid's levels: one of side `refer_scale` goes to `refer_level`.

    Gives each level's boxes, the indices that restore their order, and each level's `rois_num`.
    """
    op = "distribute_fpn_proposals"
    count, _ = floating(op, "boxes", fpn_rois, "boxes", 4)
    if not 0 < min_level < max_level < min_level + 99:
        needs = "from 2 to 99 positive levels"
        raise failed_assertion(op, needs, f"{min_level} to {max_level}")
    boxes = fpn_rois.detach()
    sides = widened(boxes[:, 2:]) - widened(boxes[:, :2])
    areas = (sides + (1 if pixel_offset else 0)).prod(1)
    areas = areas.masked_fill(~(sides >= 0).all(1), 0)
    level = ((areas.sqrt() / refer_scale + 1e-6).log2() + refer_level).floor()
    level = level.clip(min_level, max_level)
    members = [nonzero(level == number)[:, 0] for number in range(min_level, max_level + 1)]
    restoring = argsort(concat(members)).astype("int32")[:, None]
    counts = None
    if rois_num is not None:
        (images,) = layout(op, "rois_num", rois_num, "images")
        owned = box_ops.box_owners(rois_num, count, op)[:, None] == arange(images)
        counts = [owned[chosen].sum(0).astype("int32") for chosen in members]
    return [boxes[chosen] for chosen in members], restoring, counts
