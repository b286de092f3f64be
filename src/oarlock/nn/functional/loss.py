"""Losses for a choice among classes. As in Paddle, their labels are constants."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.views import detach
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.losses import check_loss, check_paired, reduced, require_tensor
from oarlock.ops import labels
from oarlock.ops.comparison import where
from oarlock.ops.memory import broadcast, cast
from oarlock.ops.reduction import reduced_shape
from oarlock.ops.shape_rules import (
    require_dtype,
    require_shape,
)
from oarlock.ops.size_checks import check_early, differ
from oarlock.ops.softmax import log_softmax, softmax
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import accepts_aliases, as_dtype, axis_and_size, integer, number

__all__ = ["cross_entropy", "dice_loss", "kl_div", "nll_loss", "softmax_with_cross_entropy"]


@accepts_aliases(target="label")
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """The cross-entropy of logits, or without `use_softmax` probabilities, against `label`.

    `label` holds class numbers, or with `soft_label` a distribution along `axis`. `weight` has a
    factor per class, and "mean" divides by the sum of the labels' factors. Without `weight` it
    divides by the number of labels, leaving out ignored ones only if `ignore_index >= 0`.
    """
    op = "cross_entropy"
    check_loss(op, reduction, input=input, label=label)
    shape, dtype = input._data.shape, input._data.dtype
    axis, classes = axis_and_size(op, input, axis)
    ignore_index = integer(op, "'ignore_index'", ignore_index)
    label_smoothing = number(op, "'label_smoothing'", label_smoothing)
    if not 0 <= label_smoothing <= 1:
        raise invalid(op, "a label_smoothing between 0 and 1", label_smoothing)

    # Smoothing takes either kind of label, whatever `soft_label` says.
    is_soft = soft_label
    if label_smoothing:
        is_soft = label.ndim == len(shape) and label._data.shape[axis] == classes
    if is_soft:
        if ignore_index >= 0:
            raise invalid(op, "no ignore_index with soft labels", ignore_index)
        if differ(op, label._data.shape, shape):
            raise invalid(op, f"soft labels of shape {list(shape)}", list(label.shape))
        target = as_dtype(detach(label), dtype)
        if label_smoothing:
            target = target * (1 - label_smoothing) + label_smoothing / classes
        loss, shares = _soft_losses(input, target, weight, axis, use_softmax)
        return reduced(loss, reduction, shares)

    label = _class_numbers(label)
    if label_smoothing:
        target = _smoothed(label, shape, dtype, axis, ignore_index, label_smoothing)
        loss, shares = _soft_losses(input, target, weight, axis, use_softmax)
    elif use_softmax and reduction == "mean" and weight is None and ignore_index < 0:
        return labels.cross_entropy(input, label, axis, ignore_index, True)[0]
    else:
        loss = _hard_losses(input, label, axis, ignore_index, use_softmax)
        shares = label_weights(op, weight, label, shape, axis, ignore_index)
        loss = loss if shares is None else loss * shares
    if shares is None and ignore_index >= 0:
        shares = label != ignore_index
    return reduced(loss, reduction, shares)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    """Each sample's `cross_entropy`, with the class axis kept, and on request the softmax too.

    The computation is the stable one in either `numeric_stable_mode`.
    """
    op = "softmax_with_cross_entropy"
    check_loss(op, "none", logits=logits, label=label)
    axis, _ = axis_and_size(op, logits, axis)
    if soft_label:
        loss = cross_entropy(logits, label, reduction="none", soft_label=True, axis=axis)
    else:
        label = label.unsqueeze(axis) if label.ndim == logits.ndim - 1 else label
        loss = cross_entropy(logits, label, None, ignore_index, "none", axis=axis)
    return (loss, softmax(logits, axis)) if return_softmax else loss


def _hard_losses(
    input: Tensor, label: Tensor, axis: int, ignore_index: int, use_softmax: bool
) -> Tensor:
    if use_softmax:
        return labels.cross_entropy(input, label, axis, ignore_index, False)[0]
    probability = labels.take_labelled(input, label, axis, ignore_index, "cross_entropy")
    return -where(label == ignore_index, 1, probability).log()


def _smoothed(
    label: Tensor, shape: Shape, dtype: NumpyDType, axis: int, ignore_index: int, smoothing: float
) -> Tensor:
    """Class numbers as smoothed distributions. An ignored label gives all zeros."""
    check_early(labels.check_labels, "cross_entropy", shape, label._data, axis)
    label = label if label.ndim == len(shape) else label.unsqueeze(axis)
    counted = cast(label != ignore_index, dtype)
    peak = labels.put_labelled(counted, label, shape, axis, ignore_index, "cross_entropy")
    return peak * (1 - smoothing) + counted * (smoothing / shape[axis])


def _soft_losses(
    input: Tensor, target: Tensor, weight: Tensor | None, axis: int, use_softmax: bool
) -> tuple[Tensor, Tensor | None]:
    """The weighted loss against each distribution, and the weights. Both keep the class axis."""
    # A class that the target rules out costs nothing, even if the input rules it out too.
    ruled_out = target == 0
    if use_softmax:
        logarithms = where(ruled_out, 0, log_softmax(input, axis))
    else:
        logarithms = where(ruled_out, 1, input).log()
    loss = -(target * logarithms).sum(axis, keepdim=True)
    if weight is None:
        return loss, None
    per_class = _along_classes("cross_entropy", weight, input._data.shape, axis)
    shares = (target * per_class).sum(axis, keepdim=True)
    return loss * shares, shares


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability of each label's class, along axis 1 of `input`.

    `weight` has a factor per class. "mean" divides by the sum of the factors, or else the count, of
    the labels that are not ignored.
    """
    op = "nll_loss"
    check_loss(op, reduction, input=input, label=label)
    shape = input._data.shape
    if len(shape) < 2:
        raise invalid(op, "an input of shape [N, C, ...]", list(shape))
    label = _class_numbers(label)
    check_early(labels.check_labels, op, shape, label._data, 1)
    if label.ndim == len(shape):
        label = reshaped(label, reduced_shape(label._data.shape, (1,), keepdim=False))
    loss = -labels.take_labelled(input, label, 1, ignore_index, op)
    shares = label_weights(op, weight, label, shape, 1, ignore_index)
    if shares is None:
        return reduced(loss, reduction, label != ignore_index)
    shares = detach(shares)
    return reduced(loss * shares, reduction, shares)


def _class_numbers(label: Tensor) -> Tensor:
    """Paddle takes class numbers in any dtype."""
    return as_dtype(label, dtypes.INT64)


def _along_classes(op: str, weight: Tensor, shape: Shape, axis: int) -> Tensor:
    require_tensor(op, "weight", weight)
    check_early(require_shape, op, "a weight", weight._data, (shape[axis],))
    require_dtype(op, "a weight", weight._data, dtypes.FLOATING)
    return reshaped(weight, (shape[axis], *(1,) * (len(shape) - axis - 1)))


def label_weights(
    op: str, weight: Tensor | None, label: Tensor, shape: Shape, axis: int, ignore_index: int | None
) -> Tensor | None:
    """The weight of each label's class, and zero for an ignored label."""
    if weight is None:
        return None
    everywhere = broadcast(_along_classes(op, weight, shape, axis), shape)
    return labels.take_labelled(everywhere, label, axis, ignore_index, op)


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """`label * (log(label) - input)`, for log-probabilities `input`.

    With `log_target`, `label` holds logarithms too. The reduction "batchmean" divides the sum by
    the batch size, which gives the mean Kullback-Leibler divergence.
    """
    by_batch = reduction == "batchmean"
    check_paired("kl_div", "sum" if by_batch else reduction, input=input, label=label)
    require_dtype("kl_div", "an input", input._data, dtypes.FLOATING)
    label = detach(label)
    probability, logarithm = (label.exp(), label) if log_target else (label, label.log())
    loss = probability * where(probability <= 0, 0, logarithm - input)
    if not by_batch:
        return reduced(loss, reduction)
    return loss.sum() / input._data.shape[0] if input.ndim else loss


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """One minus the Dice overlap of each sample's probabilities with its labels, averaged.

    The classes lie along the last axis, where `label` has size one.
    """
    op = "dice_loss"
    check_loss(op, "mean", input=input, label=label)
    shape = input._data.shape
    if len(shape) < 2 or differ(op, label._data.shape, (*shape[:-1], 1)):
        got = f"{list(shape)} and {list(label.shape)}"
        raise failed_assertion(op, "an input [N, ..., classes] and labels [N, ..., 1]", got)
    within = list(range(1, len(shape)))
    overlap = labels.take_labelled(input, label, len(shape) - 1, None, op).sum(within)
    return (1 - 2 * overlap / (input.sum(within) + (math.prod(shape[1:-1]) + epsilon))).mean()
