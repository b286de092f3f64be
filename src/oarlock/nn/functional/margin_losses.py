"""Losses that ask for a margin between scores, or between distances."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn.attending import positions
from oarlock.nn.functional.distance import pairwise_distance
from oarlock.nn.functional.loss import cross_entropy, label_weights
from oarlock.nn.losses import check_loss, check_paired, reduced
from oarlock.ops.activation import relu
from oarlock.ops.arithmetic import maximum, minimum
from oarlock.ops.comparison import where
from oarlock.ops.gather import add_at, nonzero, put_at, take_at
from oarlock.ops.labels import take_labelled
from oarlock.ops.matmul import matmul
from oarlock.ops.memory import cast, full
from oarlock.ops.size_checks import differ, exceeds
from oarlock.ops.value_checks import check_values
from oarlock.ops.views import reshaped

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_label_margin_loss",
    "multi_margin_loss",
    "npair_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]

Distance: TypeAlias = Callable[[Tensor, Tensor], Tensor]

# Paddle adds this to each squared length, so that a zero vector has a cosine.
_LEAST_SQUARED_LENGTH = 1e-11


def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """By how much `input` fails to lead `other` by `margin`; or to trail it, for a label of -1."""
    check_loss("margin_ranking_loss", reduction, input=input, other=other, label=label)
    return reduced(relu((other - input) * label + margin), reduction)


def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The distance `input` for a label of 1, and what it lacks of `margin` for a label of -1."""
    check_loss("hinge_embedding_loss", reduction, input=input, label=label)
    return reduced(_by_sign(label, input, relu(margin - input)), reduction)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """One minus each pair of rows' cosine for a label of 1; for -1, its excess over `margin`."""
    op = "cosine_embedding_loss"
    check_paired(op, reduction, input1=input1, input2=input2)
    check_loss(op, reduction, label=label)
    if input1.ndim > 2 or label.ndim != 1:
        got = f"shapes {list(input1.shape)} and {list(label.shape)}"
        raise invalid(op, "inputs with at most two axes, and labels with one", got)
    first, second = ((x.square().sum(-1) + _LEAST_SQUARED_LENGTH).sqrt() for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second)
    return reduced(_by_sign(label, 1 - cosine, (cosine - margin).clip(min=0)), reduction)


def _by_sign(label: Tensor, alike: Tensor, unlike: Tensor) -> Tensor:
    return where(label == 1, alike, where(label == -1, unlike, 0))


def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """By how much `positive` fails to be `margin` nearer to `input` than `negative` is.

    Distances are `pairwise_distance`s. With `swap`, the negative's is to the nearer of the others.
    """
    distance = functools.partial(pairwise_distance, p=p, epsilon=epsilon)
    op = "triplet_margin_loss"
    return _triplet_loss(op, input, positive, negative, distance, margin, swap, reduction)


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Distance | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_loss` with any distance that is never negative."""
    op = "triplet_margin_with_distance_loss"

    def distance(x: Tensor, y: Tensor) -> Tensor:
        found = (pairwise_distance if distance_function is None else distance_function)(x, y)
        check_values(found, 0, math.inf, f"{op}'s distance")
        return found

    return _triplet_loss(op, input, positive, negative, distance, margin, swap, reduction)


def _triplet_loss(
    op: str,
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance: Distance,
    margin: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    check_paired(op, reduction, input=anchor, positive=positive, negative=negative)
    if margin < 0:
        raise invalid(op, "a margin that is not negative", margin)
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = minimum(far, distance(positive, negative))
    return reduced((near - far + margin).clip(min=0), reduction)


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The cross-entropy of finding, by dot product, the positives that share an anchor's label.

    A quarter of `l2_reg` weighs the mean squared lengths of both sets of rows.
    """
    op = "npair_loss"
    check_paired(op, "mean", anchor=anchor, positive=positive)
    check_loss(op, "mean", labels=labels)
    batch, features = _matrix_shape(op, anchor)
    if exceeds(op, 1, batch * features):
        raise invalid(op, "anchors that are not empty", f"shape {list(anchor.shape)}")
    matches = cast(labels.reshape([batch, 1]) == labels.reshape([batch]), anchor._data.dtype)
    target = matches / matches.sum(1, keepdim=True)
    penalty = (anchor.square() + positive.square()).sum(1).mean() * (l2_reg / 4)
    return cross_entropy(matmul(anchor, positive, False, True), target, soft_label=True) + penalty


@beside_inputs
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """By how much the label's score fails to lead each other class's by `margin`, to the power `p`.

    A row's terms are summed, divided by the number of classes, and weighed by the label's `weight`.
    """
    op = "multi_margin_loss"
    check_loss(op, reduction, input=input, label=label)
    _, classes = shape = _matrix_shape(op, input)
    label = label.reshape([-1, 1])
    shortfall = (margin - take_labelled(input, label, 1, None, op) + input).clip(min=0) ** p
    terms = where(positions(classes) == cast(label, dtypes.INT64), 0, shortfall)
    factors = label_weights(op, weight, label, shape, 1, None)
    return reduced((terms if factors is None else terms * factors).mean(1), reduction)


@beside_inputs
def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """By how much each labelled class's score fails to lead each unlabelled one's by 1.

    A row of `label` lists classes up to its first -1. Its sum is divided by the number of classes.
    """
    op = "multi_label_margin_loss"
    check_loss(op, reduction, input=input, label=label)
    batch, classes = shape = _matrix_shape(op, input)
    if differ(op, _matrix_shape(op, label)[:1], (batch,)):
        raise invalid(op, f"{batch} rows of labels", f"shape {list(label.shape)}")
    check_values(label, -1, classes - 1, f"{op}'s label")
    rows, columns = nonzero(cast(label == -1, dtypes.INT64).cumsum(1) == 0).unbind(1)
    labelled = [rows, take_at(label, [rows, columns])]
    is_labelled = put_at(full(shape, False, dtypes.BOOL), labelled, full((), True, dtypes.BOOL))
    own_scores = reshaped(take_at(input, labelled), (*rows._data.shape, 1))
    shortfall = maximum(1 - own_scores + take_at(input, [rows]), 0)
    sums = where(take_at(is_labelled, [rows]), 0, shortfall).sum(1)
    return reduced(add_at(full((batch,), 0, input._data.dtype), [rows], sums) / classes, reduction)


def _matrix_shape(op: str, x: Tensor) -> tuple[int, int]:
    if x.ndim != 2:
        raise invalid(op, "tensors with two axes", f"shape {list(x.shape)}")
    rows, columns = x._data.shape
    return rows, columns
