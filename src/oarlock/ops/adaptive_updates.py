"""The updates of the rarer optimizers. `ops/optimizers.py` has the conventions."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.ops.optimizers import moved_moments, update_op


def _adagrad(
    parameter: Array, squares: Array, gradient: Array, rate: float, decay: float, epsilon: float
) -> Any:
    gradient = gradient + decay * parameter
    squares = squares + gradient * gradient
    return parameter - rate * gradient / (np.sqrt(squares) + epsilon), squares


@update_op(_adagrad, overwrites=2)
def adagrad_update(
    parameter: Tensor, squares: Tensor, gradient: Tensor, rate: float, decay: float, epsilon: float
) -> tuple[Tensor, Tensor]:
    """One step, divided by the root of the sum of all squared gradients so far."""


def _adadelta(
    parameter: Array,
    mean_square: Array,
    step_square: Array,
    gradient: Array,
    rate: float,
    decay: float,
    rho: float,
    epsilon: float,
) -> Any:
    gradient = gradient + decay * parameter
    mean_square = rho * mean_square + (1 - rho) * gradient * gradient
    step = np.sqrt((step_square + epsilon) / (mean_square + epsilon)) * gradient
    return parameter - rate * step, mean_square, rho * step_square + (1 - rho) * step * step


@update_op(_adadelta, overwrites=3)
def adadelta_update(
    parameter: Tensor,
    mean_square: Tensor,
    step_square: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    rho: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step, scaled by how large recent steps were against recent gradients."""


def _rmsprop(
    parameter: Array,
    velocity: Array,
    mean_square: Array,
    gradient: Array,
    rate: float,
    decay: float,
    rho: float,
    momentum: float,
    epsilon: float,
) -> Any:
    gradient = gradient + decay * parameter
    mean_square = rho * mean_square + (1 - rho) * gradient * gradient
    velocity = momentum * velocity + rate * gradient / np.sqrt(mean_square + epsilon)
    return parameter - velocity, velocity, mean_square


@update_op(_rmsprop, overwrites=3)
def rmsprop_update(
    parameter: Tensor,
    velocity: Tensor,
    mean_square: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    rho: float,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step with momentum, divided by the gradient's running root mean square."""


def _centered_rmsprop(
    parameter: Array,
    velocity: Array,
    mean_square: Array,
    mean: Array,
    gradient: Array,
    rate: float,
    decay: float,
    rho: float,
    momentum: float,
    epsilon: float,
) -> Any:
    gradient = gradient + decay * parameter
    mean, mean_square = moved_moments(mean, mean_square, gradient, rho, rho)
    # Rounding takes the variance of a steady gradient below zero.
    variance = np.maximum(mean_square - mean * mean, 0)
    velocity = momentum * velocity + rate * gradient / np.sqrt(variance + epsilon)
    return parameter - velocity, velocity, mean_square, mean


@update_op(_centered_rmsprop, overwrites=4)
def centered_rmsprop_update(
    parameter: Tensor,
    velocity: Tensor,
    mean_square: Tensor,
    mean: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    rho: float,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`rmsprop_update`, dividing by the gradient's running standard deviation."""


def _adamax(
    parameter: Array,
    moment: Array,
    peak: Array,
    gradient: Array,
    rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Any:
    gradient = gradient + decay * parameter
    moment = beta1 * moment + (1 - beta1) * gradient
    peak = np.maximum(np.absolute(gradient), beta2 * peak + epsilon)
    return parameter - rate * moment / peak, moment, peak


@update_op(_adamax, overwrites=3)
def adamax_update(
    parameter: Tensor,
    moment: Tensor,
    peak: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step along the gradient's running mean, divided by its fading peak."""


def _blended_adam(
    parameter: Array,
    moment1: Array,
    moment2: Array,
    gradient: Array,
    moment_rate: float,
    gradient_rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    scale: float,
    epsilon: float,
) -> Any:
    gradient = gradient + decay * parameter
    moment1, moment2 = moved_moments(moment1, moment2, gradient, beta1, beta2)
    step = (moment_rate * moment1 + gradient_rate * gradient) / (scale * np.sqrt(moment2) + epsilon)
    return parameter - step, moment1, moment2


@update_op(_blended_adam, overwrites=3)
def blended_adam_update(
    parameter: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    gradient: Tensor,
    moment_rate: float,
    gradient_rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    scale: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """A step along a blend of mean and gradient, over `scale * sqrt(moment2) + epsilon`."""


def _lamb_direction(
    direction: Array,
    moment1: Array,
    moment2: Array,
    parameter: Array,
    gradient: Array,
    boost: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Any:
    moment1, moment2 = moved_moments(moment1, moment2, gradient + decay * parameter, beta1, beta2)
    return boost * moment1 / (np.sqrt(moment2) + epsilon) + shrink * parameter, moment1, moment2


@update_op(_lamb_direction, overwrites=3)
def lamb_direction(
    direction: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    parameter: Tensor,
    gradient: Tensor,
    boost: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Adam's step at a rate of `boost`, plus `shrink * parameter`. `direction` is only written."""


def _asgd(
    parameter: Array, total: Array, oldest: Array, gradient: Array, rate: float, decay: float
) -> Any:
    gradient = gradient + decay * parameter
    total = total - oldest + gradient
    return parameter - rate * total, total, gradient


@update_op(_asgd, overwrites=3)
def asgd_update(
    parameter: Tensor, total: Tensor, oldest: Tensor, gradient: Tensor, rate: float, decay: float
) -> tuple[Tensor, Tensor, Tensor]:
    """One step along the total of recent gradients, in which this one replaces the oldest."""


def _rprop(
    parameter: Array,
    previous: Array,
    sizes: Array,
    gradient: Array,
    decay: float,
    shrink: float,
    grow: float,
    smallest: float,
    largest: float,
) -> Any:
    gradient = gradient + decay * parameter
    # Of signs, since the product of two small gradients rounds to zero.
    agreement = np.sign(gradient) * np.sign(previous)
    sizes = np.where(agreement > 0, sizes * grow, np.where(agreement < 0, sizes * shrink, sizes))
    sizes = np.minimum(np.maximum(sizes, smallest), largest)
    gradient = np.where(agreement < 0, 0, gradient)
    return parameter - np.sign(gradient) * sizes, gradient, sizes


@update_op(_rprop, overwrites=3)
def rprop_update(
    parameter: Tensor,
    previous: Tensor,
    sizes: Tensor,
    gradient: Tensor,
    decay: float,
    shrink: float,
    grow: float,
    smallest: float,
    largest: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step by the gradient's sign. Sizes grow while it holds, and shrink when it turns."""
