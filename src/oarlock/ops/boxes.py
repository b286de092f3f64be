"""The steps of detection whose results' sizes depend on the boxes. None has a gradient.

A negative `most_candidates` or `most_kept` is no limit. An `offset` of 1 counts the last pixel of
each side of a box.
"""

from __future__ import annotations

from typing import Any

from oarlock.backends.cpu import box_bins, suppression
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, INT32, INT64, INTEGER, DTypeSet, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype, require_shape, shared_dtype

# A half cannot count the pixels of an ordinary image.
_COORDINATES: DTypeSet = frozenset({FLOAT32, FLOAT64})


def require_layout(op: str, what: str, x: Typed, *sizes: int | str) -> None:
    """Check a shape. A size given as a word may be anything."""
    if x.ndim != len(sizes) or any(
        not isinstance(wanted, str) and size != wanted
        for size, wanted in zip(x.shape, sizes, strict=True)
    ):
        raise invalid(op, f"{what} of shape [{', '.join(map(str, sizes))}]", list(x.shape))


def _infer_owners(counts: Typed, total: int, caller: str) -> TensorType:
    require_layout(caller, "counts of boxes", counts, "images")
    require_dtype(caller, "counts of boxes", counts, INTEGER)
    if counts.shape[0] == 0 and total > 0:
        raise invalid(caller, f"an image for {total} boxes", "none")
    return TensorType((total,), INT64)


@primitive(infer=_infer_owners, kernel=box_bins.box_owners, grads=None)
def box_owners(counts: Tensor, total: int, caller: str) -> Tensor:
    """The image of each of `total` boxes, given how many each image has."""


def _infer_links(
    boxes: Typed, image: Shape, bins: Shape, scale: float, method: str, *_: Any
) -> tuple[TensorType, ...]:
    require_layout(method, "boxes", boxes, "boxes", 4)
    require_dtype(method, "boxes", boxes, _COORDINATES)
    if any(size < 1 for size in (*image, *bins)):
        raise invalid(method, "positive sizes", f"an image of {list(image)} and {list(bins)} bins")
    return tuple(TensorType((None,), dtype) for dtype in (boxes.dtype, INT64, INT64))


@primitive(
    infer=_infer_links, kernel=box_bins.box_links, grads=None, outputs=("weights", "bin", "pixel")
)
def box_links(
    boxes: Tensor, image: Shape, bins: Shape, scale: float, method: str, samples: int, aligned: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The pixels of each bin of each box, for "roi_align", "roi_pool" or "psroi_pool"."""


def _infer_suppress(boxes: Typed, groups: Typed | None, threshold: float) -> TensorType:
    require_layout("nms", "boxes", boxes, "boxes", 4)
    require_dtype("nms", "boxes", boxes, _COORDINATES)
    if groups is not None:
        require_shape("nms", "categories", groups, boxes.shape[:1])
    return TensorType((None,), INT64)


@primitive(infer=_infer_suppress, kernel=suppression.suppress, grads=None)
def suppress(boxes: Tensor, groups: Tensor | None, threshold: float) -> Tensor:
    """The boxes that no earlier survivor of their group overlaps by more than `threshold`."""


def _detections(images: int, dtype: NumpyDType) -> tuple[TensorType, ...]:
    return TensorType((None, 6), dtype), TensorType((None, 1), INT32), TensorType((images,), INT32)


def _check_shared_boxes(op: str, boxes: Typed, scores: Typed) -> None:
    require_layout(op, "boxes", boxes, "images", "boxes", 4)
    require_layout(op, "scores", scores, boxes.shape[0], "classes", boxes.shape[1])


def _infer_suppress_by_class(
    boxes: Typed, scores: Typed, owners: Typed | None, images: int, *_: Any
) -> tuple[TensorType, ...]:
    op = "multiclass_nms3"
    if owners is None:
        _check_shared_boxes(op, boxes, scores)
        require_layout(op, "boxes", boxes, images, "boxes", 4)
    else:
        require_layout(op, "boxes", boxes, "boxes", "classes", 4)
        require_shape(op, "scores", scores, boxes.shape[:2])
        require_shape(op, "owners", owners, boxes.shape[:1])
    return _detections(images, shared_dtype(op, _COORDINATES, boxes, scores))


@primitive(
    infer=_infer_suppress_by_class,
    kernel=suppression.suppress_by_class,
    grads=None,
    outputs=("detections", "index", "counts"),
)
def suppress_by_class(
    boxes: Tensor,
    scores: Tensor,
    owners: Tensor | None,
    images: int,
    background: int,
    least_score: float,
    most_candidates: int,
    most_kept: int,
    threshold: float,
    eta: float,
    offset: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of (class, score, box), by image and class. `eta` lowers a threshold above a half.

    The classes share an image's boxes or, given `owners`, each has its own.
    """


def _infer_decay_by_class(boxes: Typed, scores: Typed, *_: Any) -> tuple[TensorType, ...]:
    _check_shared_boxes("matrix_nms", boxes, scores)
    return _detections(boxes.shape[0], shared_dtype("matrix_nms", _COORDINATES, boxes, scores))


@primitive(
    infer=_infer_decay_by_class,
    kernel=suppression.decay_by_class,
    grads=None,
    outputs=("detections", "index", "counts"),
)
def decay_by_class(
    boxes: Tensor,
    scores: Tensor,
    background: int,
    least_score: float,
    most_candidates: int,
    most_kept: int,
    least_decayed: float,
    sigma: float | None,
    offset: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of (class, score, box), best first. Overlap lowers scores, linearly if no `sigma`."""


def _infer_proposals(
    scores: Typed, deltas: Typed, image_sizes: Typed, anchors: Typed, variances: Typed, *_: Any
) -> tuple[TensorType, ...]:
    op = "generate_proposals"
    require_layout(op, "scores", scores, "images", "anchors")
    images, count = scores.shape
    require_shape(op, "deltas", deltas, (images, count, 4))
    require_shape(op, "image sizes", image_sizes, (images, 2))
    require_shape(op, "anchors", anchors, (count, 4))
    require_shape(op, "variances", variances, (count, 4))
    dtype = shared_dtype(op, _COORDINATES, scores, deltas, image_sizes, anchors, variances)
    return TensorType((None, 4), dtype), TensorType((None, 1), dtype), TensorType((images,), INT32)


@primitive(
    infer=_infer_proposals,
    kernel=suppression.propose_boxes,
    grads=None,
    outputs=("boxes", "box_scores", "counts"),
)
def propose_boxes(
    scores: Tensor,
    deltas: Tensor,
    image_sizes: Tensor,
    anchors: Tensor,
    variances: Tensor,
    most_candidates: int,
    most_kept: int,
    threshold: float,
    eta: float,
    least_size: float,
    offset: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's best anchors, moved by their deltas, clipped to it, and thinned out."""
