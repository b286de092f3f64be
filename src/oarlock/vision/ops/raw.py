"""The few operators of `paddle._C_ops` that detectors call to predict."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import tensor
from oarlock.core.tensor import Tensor
from oarlock.vision.ops import anchors, selection
from oarlock.vision.ops.anchors import anchor_generator
from oarlock.vision.ops.selection import multiclass_nms3

__all__ = [
    "anchor_generator",
    "argsort",
    "box_coder",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "multiclass_nms3",
    "prior_box",
]


def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    """The sorted values and their positions. The order is always stable."""
    return tensor.sort(x, axis, descending), tensor.argsort(x, axis, descending)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Sequence[float] = (),
) -> Tensor:
    """`vision.ops.box_coder`, with the variances as a tensor, a list, or neither."""
    variances = (variance or [1.0] * 4) if prior_box_var is None else prior_box_var
    return anchors.box_coder(prior_box, variances, target_box, code_type, box_normalized, axis)


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    variances: Sequence[float] = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """`vision.ops.prior_box`, with the steps apart."""
    shapes = (min_sizes, max_sizes, aspect_ratios, variances, flip, clip, (step_w, step_h))
    return anchors.prior_box(input, image, *shapes, offset, min_max_aspect_ratios_order)


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    rois_num: Tensor | None,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[Tensor], list[Tensor] | None, Tensor]:
    """`vision.ops.distribute_fpn_proposals`, with the counts before the restoring indices."""
    boxes, restoring, counts = selection.distribute_fpn_proposals(
        fpn_rois, min_level, max_level, refer_level, refer_scale, pixel_offset, rois_num
    )
    return boxes, counts, restoring


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """`vision.ops.matrix_nms`, with the indices before the counts."""
    limits = (score_threshold, post_threshold, nms_top_k, keep_top_k)
    detections, counts, index = selection.matrix_nms(
        bboxes, scores, *limits, use_gaussian, gaussian_sigma, background_label, normalized, True
    )
    return detections, index, counts


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_shape: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_topN: int,
    post_nms_topN: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`vision.ops.generate_proposals`, always with the counts."""
    limits = (pre_nms_topN, post_nms_topN, nms_thresh, min_size, eta)
    return selection.generate_proposals(
        scores, bbox_deltas, im_shape, anchors, variances, *limits, pixel_offset, True
    )
