"""Losses for predicted numbers."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.nn.losses import check_loss, check_paired, reduced
from oarlock.ops.arithmetic import maximum
from oarlock.ops.comparison import where
from oarlock.ops.graph_marks import with_gradient_of
from oarlock.ops.regression_losses import huber_loss
from oarlock.ops.shape_rules import is_one
from oarlock.ops.size_checks import differ
from oarlock.ops.value_checks import check_values
from oarlock.tensor.arguments import number

__all__ = [
    "gaussian_nll_loss",
    "l1_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "square_error_cost",
]


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The squared difference of `input` and `label`."""
    check_loss("mse_loss", reduction, input=input, label=label)
    return reduced((input - label).square(), reduction)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The absolute difference of `input` and `label`."""
    check_loss("l1_loss", reduction, input=input, label=label)
    return reduced((input - label).abs(), reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """`mse_loss` with no reduction."""
    return mse_loss(input, label, "none")


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and beyond that a line of slope `delta`.

    Without `is_huber` the loss is divided by `delta`, so that the line's slope is one.
    """
    op = "smooth_l1_loss"
    check_paired(op, reduction, input=input, label=label)
    if (delta := float(number(op, "'delta'", delta))) < 0:
        raise invalid(op, "a delta that is not negative", delta)
    if delta == 0 and not is_huber:
        return l1_loss(input, label, reduction)
    loss = huber_loss(input, label, delta)
    return reduced(loss if is_huber else loss / delta, reduction)


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the Poisson log-likelihood of the counts `label`.

    `input` is the rate, or its logarithm. `full` adds Stirling's approximation of `log(label!)`.
    """
    op = "poisson_nll_loss"
    check_paired(op, reduction, input=input, label=label)
    if not epsilon > 0:
        raise invalid(op, "a positive epsilon", epsilon)
    loss = input.exp() - label * input if log_input else input - label * (input + epsilon).log()
    if full:
        count = where(label > 1, label, 1)
        stirling = count * count.log() - count + 0.5 * (2 * math.pi * count).log()
        loss = loss + where(label > 1, stirling, 0)
    return reduced(loss, reduction)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-density of `label` under normal distributions whose means are `input`.

    `variance` counts as at least `epsilon`, and may lack the last axis. `full` adds the constant.
    """
    op = "gaussian_nll_loss"
    check_loss(op, reduction, input=input, label=label, variance=variance)
    shape = input._data.shape
    if variance.ndim == len(shape) - 1:
        variance = variance.unsqueeze(-1)
    given = variance._data.shape
    if differ(op, given, (*shape[:-1], 1) if given and is_one(given[-1]) else shape):
        needs = f"a variance of shape {list(shape)}, or with one value along the last axis"
        raise invalid(op, needs, list(given))
    check_values(variance, 0, math.inf, f"{op}'s variance")
    # A variance below the floor must still be able to grow.
    variance = with_gradient_of(maximum(variance, epsilon), variance)
    loss = 0.5 * (variance.log() + (input - label).square() / variance)
    return reduced(loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction)
