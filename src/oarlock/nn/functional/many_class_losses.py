"""Losses for very many classes, as in vocabularies and face recognition."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import invalid, unsupported
from oarlock.nn.functional.activation import log_sigmoid
from oarlock.nn.functional.affine import linear
from oarlock.nn.functional.loss import cross_entropy
from oarlock.nn.losses import check_loss, check_paired, reduced
from oarlock.ops.comparison import where
from oarlock.ops.embedding import embedding
from oarlock.ops.gather import add_at, nonzero, put_at, take_at
from oarlock.ops.joining import concat
from oarlock.ops.labels import put_labelled, take_labelled
from oarlock.ops.matmul import matmul
from oarlock.ops.memory import cast, full, listed
from oarlock.ops.random import random_permutation
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.softmax import softmax
from oarlock.ops.value_checks import check_values
from oarlock.tensor.arguments import as_dtype, axis_and_size, integer, shape_of, widened

__all__ = [
    "adaptive_log_softmax_with_loss",
    "class_center_sample",
    "hsigmoid_loss",
    "margin_cross_entropy",
]


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability, [N, 1], of the turns that lead down a binary tree to each label.

    Each inner node has a row of `weight` and of `bias`. For a tree of your own, a row of
    `path_table` lists the nodes, up to the first negative one, and `path_code` the turns, as 0 or
    1. An `is_sparse` gradient is stored densely.
    """
    op = "hsigmoid_loss"
    check_loss(op, "none", input=input, label=label, weight=weight)
    if num_classes < 2:
        raise invalid(op, "at least 2 classes", num_classes)
    if path_table is None and path_code is None:
        path_table, path_code = _paths_in_a_heap(op, label.flatten(), int(num_classes))
    elif path_table is None or path_code is None:
        raise invalid(op, "both of path_table and path_code, or neither", "one")
    check_paired(op, "none", path_table=path_table, path_code=path_code)
    rows = path_table._data.shape[:1]
    if input.ndim != 2 or path_table.ndim != 2 or differ(op, input._data.shape[:1], rows):
        needs = "an input [N, features], and a label or a path for each row"
        raise invalid(op, needs, f"shape {list(input.shape)} and {list(rows)} of them")
    is_on_path = cast(path_table < 0, dtypes.INT64).cumsum(1) == 0
    nodes = where(is_on_path, path_table, 0)
    logits = matmul(embedding(weight, nodes, None), input.unsqueeze(2), False, False)
    if bias is not None:
        logits = logits + embedding(bias.reshape([-1, 1]), nodes, None)
    logits = logits.squeeze(2)
    turns = log_sigmoid(where(path_code != 0, logits, -logits))
    return -where(is_on_path, turns, 0).sum(1, keepdim=True)


@beside_inputs
def _paths_in_a_heap(op: str, label: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Leaf first. Counting from 1, node `n` has children `2n` and `2n + 1`; leaves come last."""
    depth = (classes - 1).bit_length()
    strides = listed(tuple(2**level for level in range(depth)), (depth,), dtypes.INT64)
    children = (_class_numbers(op, label, classes) + classes).unsqueeze(1) // strides
    return children // 2 - 1, children % 2


def _class_numbers(op: str, label: Tensor, classes: int) -> Tensor:
    require_dtype(op, "labels", label._data, dtypes.INTEGER)
    label = as_dtype(label, dtypes.INT64)
    check_values(label, 0, classes - 1, f"{op}'s label")
    return label


@beside_inputs
def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each label's log-probability under an adaptive softmax, and minus their mean.

    The head chooses among the classes below `cutoffs[0]` and one cluster for each later cutoff, the
    last of which is the number of classes. A cluster's two `tail_weights` choose within it.
    """
    op = "adaptive_log_softmax_with_loss"
    check_loss(op, "mean", input=input, label=label, head_weight=head_weight)
    if input.ndim not in (1, 2) or differ(op, label._data.shape, input._data.shape[:-1]):
        got = f"shapes {list(input.shape)} and {list(label.shape)}"
        raise invalid(op, "an input [N, features] or [features], and a label for each row", got)
    rows = input if input.ndim == 2 else input.unsqueeze(0)
    classes = head_classes = _class_numbers(op, label.flatten(), cutoffs[-1])
    losses = full(classes._data.shape, 0, input._data.dtype)
    for cluster, (low, high) in enumerate(itertools.pairwise(cutoffs)):
        is_member = (classes >= low) & (classes < high)
        members = [nonzero(is_member).flatten()]
        narrowing, widening = tail_weights[cluster]
        logits = linear(linear(take_at(rows, members), narrowing), widening)
        within = cross_entropy(logits, take_at(classes, members) - low, reduction="none")
        losses = add_at(losses, members, within)
        head_classes = where(is_member, cutoffs[0] + cluster, head_classes)
    head = linear(rows, head_weight, head_bias)
    losses = losses + cross_entropy(head, head_classes, reduction="none")
    return -(losses if input.ndim == 2 else losses.squeeze(0)), losses.mean()


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: object = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Tensor | tuple[Tensor, Tensor]:
    """The cross-entropy of cosines times `scale`, with a margin on each label's angle.

    The label's cosine becomes `cos(margin1 * angle + margin2) - margin3`, as in SphereFace, ArcFace
    and CosFace. All of the classes are in this process.
    """
    op, reduction = "margin_cross_entropy", reduction or "none"
    check_loss(op, reduction, logits=logits, label=label)
    _require_no_group(op, group)
    axis, _ = axis_and_size(op, logits, -1)
    shape, dtype, cosines = logits._data.shape, logits._data.dtype, widened(logits)
    label = label.unsqueeze(axis) if label.ndim == axis else label
    own = take_labelled(cosines, label, axis, None, op)
    turned = own if (margin1, margin2) == (1, 0) else (margin1 * own.acos() + margin2).cos()
    scores = (cosines + put_labelled(turned - margin3 - own, label, shape, axis, None, op)) * scale
    loss = as_dtype(reduced(cross_entropy(scores, label, reduction="none"), reduction), dtype)
    return (loss, as_dtype(softmax(scores, axis), dtype)) if return_softmax else loss


@beside_inputs
def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: object = None
) -> tuple[Tensor, Tensor]:
    """Each label's position in a sample of the classes, and that sample.

    It has every class in `label`, in order, and then random others until it holds `num_samples`.
    """
    op = "class_center_sample"
    _require_no_group(op, group)
    total, wanted = (integer(op, "the counts", count) for count in (num_classes, num_samples))
    if len(shape := shape_of(op, label)) != 1:
        raise invalid(op, "labels with one axis", f"shape {list(shape)}")
    if not 0 < wanted <= total:
        raise invalid(op, f"between 1 and {total} samples", wanted)
    classes, dtype = [_class_numbers(op, label, total)], label._data.dtype
    is_present = put_at(full((total,), 0, dtypes.INT64), classes, full((), 1, dtypes.INT64))
    present, shuffled = nonzero(is_present).flatten(), random_permutation(total, dtypes.INT64)
    absent = shuffled[take_at(is_present, [shuffled]) == 0]
    sample = concat([present, absent], 0)[: largest(present._data.shape[0], wanted)]
    return as_dtype(take_at(is_present.cumsum(0) - 1, classes), dtype), as_dtype(sample, dtype)


def _require_no_group(op: str, group: object) -> None:
    if group is not None and group is not False:
        raise unsupported(op, "spreading the classes over a group of processes")
