"""The detection operators of `vision.ops`, and the raw ones that detectors call."""

import numpy as np

from conformance.language import check, each, integers, layer, normal, tensor, uniform
from conformance.subject import paddle

if paddle.__name__ == "oarlock":  # Only `as_paddle` gives them Paddle's names.
    from oarlock.vision.ops import legacy_raw as LEGACY_C_OPS
    from oarlock.vision.ops import raw as C_OPS
else:
    C_OPS, LEGACY_C_OPS = paddle._C_ops, paddle._legacy_C_ops

BOTH = each(False, True)


def boxes(*shape, extent=10.0, seed=0, dtype="float32"):
    """Boxes crowded enough to overlap."""
    generator = np.random.default_rng(seed)
    corners = generator.uniform(0, 0.5, (*shape, 2))
    sizes = generator.uniform(0.15, 0.5, (*shape, 2))
    return tensor(np.concatenate([corners, corners + sizes], -1) * extent, dtype, grad=False)


def counts(*values):
    return tensor(values, "int32")


# Pooling under boxes

AWKWARD_BOXES = tensor(
    [[-3.0, -2, 4, 3], [5, 6, 14, 13], [2, 2, 2.3, 2.2], [20, 20, 30, 30], [0.5, 1.5, 6.5, 4.5]],
    grad=False,
)
BOXES = each(boxes(5), AWKWARD_BOXES)
SIZES, SCALES = each(2, (3, 2)), each(1.0, 0.5)
FEATURES = normal(3, 2, 8, 9)
ALIGNING = ("vision.ops.roi_align", FEATURES)
check(*ALIGNING, BOXES, counts(2, 0, 3), SIZES, SCALES, each(-1, 2), aligned=False)
check(*ALIGNING, boxes(5, extent=16), counts(2, 0, 3), SIZES, SCALES, each(-1, 2))
# Paddle's gradient is wrong for an aligned box that is narrower than a pixel.
check.using(gradients=False)(*ALIGNING, AWKWARD_BOXES, counts(2, 0, 3), SIZES, SCALES, each(-1, 2))
check("vision.ops.roi_pool", FEATURES, BOXES, counts(2, 0, 3), SIZES, SCALES)
check("vision.ops.roi_pool", integers(1, 2, 8, 9, dtype="float32"), boxes(5), counts(5), 2)
check("vision.ops.psroi_pool", normal(3, 12, 8, 9), BOXES, counts(2, 0, 3), SIZES, SCALES)
POOLS = each("vision.ops.roi_align", "vision.ops.roi_pool", "vision.ops.psroi_pool")
check(POOLS, normal(1, 8, 8, 9, dtype="float64"), boxes(3, dtype="float64"), counts(3), 2)
check(POOLS, normal(1, 8, 8, 9), boxes(0), counts(0), 2)
check(each("vision.ops.roi_align", "vision.ops.psroi_pool"), FEATURES, boxes(3), counts(1, 1, 1), 0)
check(POOLS, normal(1, 8, 8, 9), normal(3, 5), counts(3), 2)
check(POOLS, normal(2, 8, 8, 9), boxes(3), counts(3), 2)
check("vision.ops.psroi_pool", normal(1, 5, 8, 9), boxes(3), counts(3), 2)
for pool in ("RoIAlign", "RoIPool", "PSRoIPool"):
    check(layer(f"vision.ops.{pool}", 2, 0.8), normal(2, 8, 8, 9), boxes(3), counts(1, 2))

# Deformable convolution

for moving in (1, 2):
    for groups in (1, 2):
        check(
            "vision.ops.deform_conv2d",
            normal(2, 4, 5, 6),
            normal(2, moving * 12, 3, 5),
            normal(6, 4 // groups, 3, 2),
            each(None, normal(6)),
            deformable_groups=moving,
            groups=groups,
            mask=each(None, uniform(2, moving * 6, 3, 5)),
        )
# Whole offsets, as at the start of training, put samples on kinks and on the border.
WHOLE = integers(1, 18, 3, 4, low=-1, high=2, dtype="float32")
check(
    "vision.ops.deform_conv2d",
    normal(1, 2, 5, 6),
    each(normal(1, 18, 3, 4), WHOLE),
    normal(3, 2, 3, 3),
    stride=(2, 1),
    padding=(1, 1),
    dilation=(1, 2),
)
check(
    "vision.ops.deform_conv2d", normal(1, 2, 4, 4), normal(1, each(8, 18), 3, 2), normal(3, 2, 3, 3)
)
check(
    layer("vision.ops.DeformConv2D", 4, 2, 3, padding=1, groups=2, bias_attr=each(None, False)),
    normal(1, 4, 4, 4),
    normal(1, 18, 4, 4),
    each(None, uniform(1, 9, 4, 4)),
)
check(layer("vision.ops.DeformConv2D", 3, 2, 3, groups=2), normal(1, 3, 3, 3), normal(1, 18, 1, 1))
check.using(training=False)(
    layer("vision.ops.ConvNormActivation", 2, 4, each(1, 3), dilation=2, bias=each(None, True)),
    normal(2, 2, 5, 5),
)
check(
    layer("vision.ops.ConvNormActivation", 2, 4, norm_layer=None, activation_layer=None),
    normal(2, 2, 5, 5),
)

# Suppression

check("vision.ops.nms", boxes(30), each(0.1, 0.5), each(None, uniform(30)))
check(
    "vision.ops.nms",
    boxes(30),
    0.3,
    uniform(30),
    integers(30, high=3),
    each([0, 1, 2], [2, 0]),
    each(None, 4),
)
check("vision.ops.nms", boxes(4), 0.3, uniform(4), integers(4))
check("vision.ops.nms", tensor([[1.0, 1, 1, 1]] * 2 + [[0, 0, 2, 2]] * 2))
check("vision.ops.nms", normal(3, 5))
check(
    "vision.ops.matrix_nms",
    boxes(2, 12),
    uniform(2, 3, 12),
    0.3,
    0.2,
    nms_top_k=each(-1, 5),
    keep_top_k=each(-1, 6),
    use_gaussian=BOTH,
    background_label=each(0, -1),
    normalized=BOTH,
    return_index=True,
)
check(
    "vision.ops.matrix_nms",
    boxes(1, 150),
    uniform(1, 2, 150),
    each(0.0, 1.0),
    0.1,
    -1,
    -1,
    return_rois_num=BOTH,
)


def raw(name, *arguments):
    return getattr(C_OPS, name)(*arguments)


def legacy(name, *tensors, **attributes):
    pairs = [part for pair in attributes.items() for part in pair]
    return getattr(LEGACY_C_OPS, name)(*tensors, *pairs)


LIMITS = (0.2, each(-1, 8), each(-1, 5), 0.6, BOTH, each(1.0, 0.8), 0)
check(raw, "multiclass_nms3", boxes(2, 20), uniform(2, 3, 20), None, *LIMITS)
check(raw, "multiclass_nms3", boxes(20, 3), uniform(20, 3), counts(8, 0, 12), *LIMITS)
check(
    legacy,
    "multiclass_nms3",
    boxes(2, 20),
    uniform(2, 3, 20),
    None,
    background_label=-1,
    score_threshold=each(0.3, 1.0),
    nms_top_k=10,
    nms_threshold=0.3,
    keep_top_k=10,
    nms_eta=1.0,
    normalized=False,
)
check(raw, "matrix_nms", boxes(2, 12), uniform(2, 3, 12), 0.3, 8, 6, 0.1, True, 1.5, -1, False)
check(
    legacy,
    "matrix_nms",
    boxes(2, 12),
    uniform(2, 3, 12),
    score_threshold=0.3,
    nms_top_k=8,
    keep_top_k=6,
    post_threshold=0.1,
)
check(raw, "argsort", normal(3, 4), each(0, -1), BOTH, False)
check(legacy, "argsort", normal(5), axis=0, descending=True)

# Proposals

RPN = (
    uniform(2, 3, 4, 5),
    normal(2, 12, 4, 5),
    tensor([[40.0, 50], [30, 35]]),
    boxes(4, 5, 3, extent=50),
    uniform(4, 5, 3, 4),
)
check(
    "vision.ops.generate_proposals",
    *RPN,
    pre_nms_top_n=each(30, -1),
    post_nms_top_n=each(5, 100),
    nms_thresh=each(0.3, 0.7),
    min_size=8,
    eta=0.9,
    pixel_offset=BOTH,
    return_rois_num=True,
)
check(
    "vision.ops.generate_proposals",
    *RPN,
    min_size=each(0.1, 1000),
    nms_thresh=each(0.0, 0.5),
    return_rois_num=True,
)
check(raw, "generate_proposals", *RPN, 30, 10, 0.5, 0.1, 1.0, True)
check(
    legacy,
    "generate_proposals_v2",
    *RPN,
    pre_nms_topN=30,
    post_nms_topN=10,
    nms_thresh=0.5,
    min_size=0.1,
    eta=1.0,
    pixel_offset=False,
)
ROIS = each(boxes(12, extent=900), tensor([[0.0, 0, 224, 224], [9, 9, 3, 3], [0, 0, 111, 111]] * 4))
check("vision.ops.distribute_fpn_proposals", ROIS, 2, each(5, 2), 4, 224, BOTH, counts(5, 0, 7))
check(raw, "distribute_fpn_proposals", ROIS, counts(5, 7), 2, 5, 4, 224, False)
check(
    legacy,
    "distribute_fpn_proposals",
    ROIS,
    counts(5, 7),
    4,
    4,
    min_level=2,
    max_level=5,
    refer_level=4,
    refer_scale=224,
    pixel_offset=False,
)

# Anchors and deltas

MAPS = (normal(1, 2, 3, 4), normal(1, 3, 20, 30))
check(
    "vision.ops.prior_box",
    *MAPS,
    [4.0, 8.0],
    each(None, [9.0, 16.0]),
    [1.0, 2.0, 0.5, 3.0],
    flip=BOTH,
    clip=BOTH,
    steps=each([0.0, 0.0], [6.0, 5.0]),
    min_max_aspect_ratios_order=BOTH,
)
check("vision.ops.prior_box", *MAPS, 4, each(None, [2.0], [5.0, 6.0]), offset=0.2)
check("vision.ops.prior_box", *MAPS, [4.0], steps=[1.0])
VARIANCES = [0.1, 0.2, 0.3, 0.4]
check(raw, "prior_box", *MAPS, [4.0], [6.0], [2.0], VARIANCES, True, False, 0.0, 0.0, 0.5, False)
check(
    legacy,
    "prior_box",
    *MAPS,
    min_sizes=[4.0],
    aspect_ratios=[2.0],
    variances=VARIANCES,
    step_w=3.0,
    step_h=2.0,
)
check(
    legacy,
    "anchor_generator",
    MAPS[0],
    anchor_sizes=[32.0],
    aspect_ratios=[0.5],
    variances=VARIANCES,
    stride=[4.0, 4.0],
    offset=0.0,
)

PRIORS = (boxes(3), each(VARIANCES, uniform(3, 4)))
check("vision.ops.box_coder", *PRIORS, boxes(5, seed=1), box_normalized=BOTH)
check("vision.ops.box_coder", *PRIORS, normal(5, 3, 4), "decode_center_size", BOTH)
check("vision.ops.box_coder", *PRIORS, normal(3, 5, 4), "decode_center_size", BOTH, axis=1)
check("vision.ops.box_coder", boxes(3), each(None, [0.1]), boxes(5))
check(
    "vision.ops.box_coder",
    boxes(3),
    VARIANCES,
    normal(5, 2, 4),
    each("decode_center_size", "other"),
)
check(
    raw, "box_coder", boxes(3), None, boxes(2), "encode_center_size", True, 0, each([], VARIANCES)
)
check(
    legacy,
    "box_coder",
    boxes(3),
    None,
    normal(2, 3, 4),
    code_type="decode_center_size",
    box_normalized=False,
    axis=0,
    variance=VARIANCES,
)

# YOLO

ANCHORS = [10, 13, 16, 30, 33, 23, 30, 61]
IMAGE_SIZES = tensor([[60, 80], [100, 50]], "int32")
for channels, iou_aware in ((16, False), (18, True)):
    check(
        "vision.ops.yolo_box",
        normal(2, channels, 3, 4),
        IMAGE_SIZES,
        ANCHORS[:4],
        3,
        each(0.0, 0.5),
        8,
        clip_bbox=BOTH,
        scale_x_y=each(1.0, 1.2),
        iou_aware=iou_aware,
        iou_aware_factor=0.3,
    )
check("vision.ops.yolo_box", normal(2, 15, 3, 4), IMAGE_SIZES, ANCHORS[:4], 3, 0.1, 8)
APART = tensor(
    [
        [[0.4, 0.6, 0.3, 0.5], [0.1, 0.1, 0.15, 0.2], [0.8, 0.3, 0.55, 0.35], [0, 0, 0, 0]],
        [[0.6, 0.6, 0.5, 0.9], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
    ],
    grad=False,
)
LABELS = integers(2, 4, high=3, dtype="int32")
# Paddle's gradient is wrong for boxes that share a cell and an anchor.
for truths, gradients in ((APART, True), (uniform(2, 4, 4, low=0.3, high=0.5, grad=False), False)):
    check.using(gradients=gradients)(
        "vision.ops.yolo_loss",
        normal(2, 16, 4, 4),
        truths,
        LABELS,
        ANCHORS,
        each([1, 2], [3, 0]),
        3,
        0.3,
        16,
        gt_score=each(None, uniform(2, 4, grad=False)),
        use_label_smooth=BOTH,
        scale_x_y=each(1.0, 1.3),
    )
check(
    "vision.ops.yolo_loss",
    normal(2, 16, 4, 4),
    APART,
    LABELS,
    ANCHORS,
    each([1], [1, 4]),
    3,
    0.3,
    16,
)
check(
    "vision.ops.yolo_loss",
    normal(1, 16, 4, 4),
    tensor([[[0.0] * 4]]),
    integers(1, 1, dtype="int32"),
    ANCHORS,
    [1, 2],
    3,
    0.3,
    16,
)
