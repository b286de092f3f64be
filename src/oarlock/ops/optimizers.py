"""Optimizer updates. Each reads a parameter, its state and its gradient once, and writes in place.

`decay` is always the L2 coefficient: `decay * parameter` is added to the gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.cpu.elementwise import update_kernel
from oarlock.core.declare import F, primitive
from oarlock.core.op import Autocast, Fusion, TensorType, Typed, parameter_names
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.scalar import ScalarRule
from oarlock.ops.shape_rules import require_dtype, require_shape, shared_dtype

# Half precision would round most updates away.
TRAINABLE = dtypes.FLOATING - dtypes.HALF


def update_op(rule: ScalarRule, *, overwrites: int) -> Callable[[F], F]:
    """Declare an op of `overwrites` tensors to update, then tensors to read, then numbers."""

    def declare(declaration: F) -> F:
        name = declaration.__name__
        other_tensors = [*declaration.__annotations__.values()][1:-1].count("Tensor")

        def infer(parameter: Typed, *others: Any) -> Any:
            result = shape, dtype = TensorType(parameter.shape, parameter.dtype)
            for other in others[:other_tensors]:
                if other.shape != shape or other.dtype is not dtype or dtype not in TRAINABLE:
                    require_shape(name, "state and a gradient", other, shape)
                    shared_dtype(name, TRAINABLE, parameter, other)
            return result if overwrites == 1 else (result,) * overwrites

        return primitive(
            infer=infer,
            kernel=update_kernel(rule, overwrites),
            grads=None,
            outputs=tuple(f"new_{target}" for target in parameter_names(declaration)[:overwrites]),
            fusion=Fusion.ELEMENTWISE,
            scalar=rule,
            overwrites=overwrites,
            autocast=Autocast.FULL,
        )(declaration)

    return declare


def _sgd(parameter: Array, gradient: Array, rate: float, decay: float) -> Any:
    return parameter - rate * (gradient + decay * parameter)


@update_op(_sgd, overwrites=1)
def sgd_update(parameter: Tensor, gradient: Tensor, rate: float, decay: float) -> Tensor:
    """One step of gradient descent."""


def _momentum(
    parameter: Array,
    velocity: Array,
    gradient: Array,
    rate: float,
    decay: float,
    momentum: float,
    rescale: float,
) -> Any:
    velocity = momentum * velocity + (rescale * gradient + decay * parameter)
    return parameter - rate * velocity, velocity


@update_op(_momentum, overwrites=2)
def momentum_update(
    parameter: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    momentum: float,
    rescale: float,
) -> tuple[Tensor, Tensor]:
    """One step along the velocity, a decaying sum of gradients."""


def _nesterov(
    parameter: Array,
    velocity: Array,
    gradient: Array,
    rate: float,
    decay: float,
    momentum: float,
    rescale: float,
) -> Any:
    gradient = rescale * gradient + decay * parameter
    velocity = momentum * velocity + gradient
    return parameter - rate * (gradient + momentum * velocity), velocity


@update_op(_nesterov, overwrites=2)
def nesterov_update(
    parameter: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    momentum: float,
    rescale: float,
) -> tuple[Tensor, Tensor]:
    """`momentum_update`, stepping along the velocity as it would be one step later."""


def moved_moments(first: Array, second: Array, gradient: Array, beta1: float, beta2: float) -> Any:
    """The running means of the gradient and of its square, one step on."""
    return (
        beta1 * first + (1 - beta1) * gradient,
        beta2 * second + (1 - beta2) * gradient * gradient,
    )


def _adam(
    parameter: Array,
    moment1: Array,
    moment2: Array,
    gradient: Array,
    rate: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Any:
    moment1, moment2 = moved_moments(moment1, moment2, gradient + decay * parameter, beta1, beta2)
    step = shrink * parameter + rate * moment1 / (np.sqrt(moment2) + epsilon)
    return parameter - step, moment1, moment2


@update_op(_adam, overwrites=3)
def adam_update(
    parameter: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step of Adam. `rate` and `epsilon` already hold the bias correction.

    `shrink` is AdamW's decay: the share of the parameter that is taken off it directly.
    """


def _amsgrad(
    parameter: Array,
    moment1: Array,
    moment2: Array,
    moment2_max: Array,
    gradient: Array,
    rate: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Any:
    moment1, moment2 = moved_moments(moment1, moment2, gradient + decay * parameter, beta1, beta2)
    moment2_max = np.maximum(moment2_max, moment2)
    step = shrink * parameter + rate * moment1 / (np.sqrt(moment2_max) + epsilon)
    return parameter - step, moment1, moment2, moment2_max


@update_op(_amsgrad, overwrites=4)
def amsgrad_update(
    parameter: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor,
    gradient: Tensor,
    rate: float,
    decay: float,
    shrink: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`adam_update`, dividing by the largest second moment so far."""


def _infer_rescale(gradient: Typed, factor: float) -> TensorType:
    require_dtype("rescale_gradient", "a gradient", gradient, dtypes.FLOATING)
    return TensorType(gradient.shape, gradient.dtype)


@primitive(
    infer=_infer_rescale,
    kernel=update_kernel(np.multiply, 1),
    grads=None,
    fusion=Fusion.ELEMENTWISE,
    scalar=np.multiply,
    overwrites=1,
)
def rescale_gradient(gradient: Tensor, factor: float) -> Tensor:
    """`gradient * factor`, with a kernel that needs no new memory."""


def _infer_squared_norm(x: Typed, dtype: NumpyDType) -> TensorType:
    require_dtype("squared_norm", "a tensor", x, dtypes.FLOATING)
    return TensorType((), dtype)


def _squared_norm_kernel(x: Array, dtype: NumpyDType) -> Any:
    flat = x.ravel("K")
    return np.einsum("i,i", flat, flat, dtype=dtype)


@primitive(infer=_infer_squared_norm, kernel=_squared_norm_kernel, grads=None)
def squared_norm(x: Tensor, dtype: NumpyDType) -> Tensor:
    """The sum of squares, computed in `dtype`, which is at least as wide as that of `x`."""
