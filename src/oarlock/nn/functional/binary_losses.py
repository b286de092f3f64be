"""Losses for labels that say yes or no."""

from __future__ import annotations

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.views import detach
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn.functional.activation import log_sigmoid
from oarlock.nn.losses import check_loss, check_paired, reduced, require_tensor, weighted
from oarlock.ops import binary_losses
from oarlock.ops.arithmetic import maximum
from oarlock.ops.comparison import where
from oarlock.ops.shape_rules import require_broadcasts_to, shared_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.transcendental import sigmoid
from oarlock.tensor.arguments import as_dtype, number, widened

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "log_loss",
    "multi_label_soft_margin_loss",
    "sigmoid_focal_loss",
    "soft_margin_loss",
]

# Paddle's kernel gives this label no loss.
_IGNORED_BINARY_LABEL = -100
_TINY = float(np.finfo(np.float32).tiny)


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`-label * log(input) - (1 - label) * log(1 - input)`, with no logarithm below -100."""
    op = "binary_cross_entropy"
    check_loss(op, reduction, input=input, label=label)
    loss = binary_losses.binary_cross_entropy(input, detach(label))
    return reduced(weighted(op, loss, weight), reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, exact for logits of any size.

    `pos_weight` multiplies the term for positive labels.
    """
    op = "binary_cross_entropy_with_logits"
    check_loss(op, reduction, logit=logit, label=label)
    if differ(op, label._data.shape, logit._data.shape):
        raise invalid(op, f"labels of shape {list(logit.shape)}", list(label.shape))
    shared_dtype(op, dtypes.FLOATING, logit._data, label._data)
    label = detach(label)
    ignored = label == _IGNORED_BINARY_LABEL
    positive, negative = where(ignored, 0, label), where(ignored, 0, 1 - label)
    if pos_weight is not None:
        require_tensor(op, "pos_weight", pos_weight)
        require_broadcasts_to(op, "a pos_weight", pos_weight._data.shape, label._data.shape)
        positive = positive * detach(pos_weight)
    loss = binary_losses.logistic_loss(logit, positive, negative)
    return reduced(weighted(op, loss, weight), reduction)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """The binary cross-entropy, times the probability of a wrong answer to the power `gamma`.

    Positive labels weigh `alpha` and negative ones `1 - alpha`. `normalizer` divides the losses.
    """
    op = "sigmoid_focal_loss"
    check_paired(op, reduction, logit=logit, label=label)
    dtype, gamma = logit._data.dtype, number(op, "'gamma'", gamma)
    logit, label = widened(logit), widened(label)
    loss = binary_cross_entropy_with_logits(logit, label, reduction="none")
    wrong = label * sigmoid(-logit) + (1 - label) * sigmoid(logit)
    if gamma < 1:  # The power's slope would be infinite at zero.
        wrong = maximum(wrong, _TINY)
    loss = loss * (label * (2 * alpha - 1) + (1 - alpha)) * wrong**gamma
    if normalizer is not None:
        require_tensor(op, "normalizer", normalizer)
        if normalizer.ndim > 1:
            raise invalid(op, "a normalizer with at most one axis", list(normalizer.shape))
        loss = loss / normalizer
    result = reduced(loss, reduction)
    return as_dtype(result, dtype) if dtype in dtypes.HALF else result


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None
) -> Tensor:
    """`-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)`."""
    check_paired("log_loss", "none", input=input, label=label)
    label = detach(label)
    return (label - 1) * (1 - input + epsilon).log() - label * (input + epsilon).log()


def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`log(1 + exp(-label * input))`, for labels of 1 and -1."""
    check_paired("soft_margin_loss", reduction, input=input, label=label)
    return reduced(-log_sigmoid(as_dtype(label, input._data.dtype) * input), reduction)


def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The binary cross-entropy of each class's logit, averaged along the last axis."""
    op = "multi_label_soft_margin_loss"
    check_paired(op, reduction, input=input, label=label)
    loss = (label - 1) * log_sigmoid(-input) - label * log_sigmoid(input)
    return reduced(weighted(op, loss, weight).mean(-1), reduction)
