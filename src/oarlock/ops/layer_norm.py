"""Layer normalisation."""

from __future__ import annotations

import math

from oarlock.backends.cpu import layer_norm as kernels
from oarlock.core.declare import composite, primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.ops import reduction
from oarlock.ops.memory import cast
from oarlock.ops.shape_rules import require_axes, require_shape, shared_dtype
from oarlock.ops.transcendental import sqrt
from oarlock.ops.views import reshaped


def _infer_layer_norm(
    x: Typed, weight: Typed | None, bias: Typed | None, axis: int, epsilon: float
) -> tuple[TensorType, ...]:
    require_axes("layer_norm", (axis,), x.ndim)
    dtype = shared_dtype("layer_norm", dtypes.FLOATING, x, weight, bias)
    for what, vector in (("a weight", weight), ("a bias", bias)):
        if vector is not None:
            require_shape("layer_norm", what, vector, (math.prod(x.shape[axis:]),))
    statistic = TensorType((math.prod(x.shape[:axis]), 1), dtypes.FLOAT64)
    return TensorType(x.shape, dtype), statistic, statistic


def _layer_norm_rule(
    grad: Tensor, x: Tensor, weight: Tensor | None, centre: Tensor, scale: Tensor, axis: int
) -> tuple[Tensor, ...]:
    return layer_norm_grad(grad, x, weight, centre, scale, axis)


@composite(
    infer=_infer_layer_norm,
    kernel=kernels.layer_norm,
    grads={("x", "weight", "bias"): _layer_norm_rule},
    outputs=("out", "centre", "scale"),
    autocast=Autocast.FULL,
)
def layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, axis: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise over the axes from `axis` on. `weight` and `bias` are flat.

    Also returns, in float64, the mean that it took off each row and the factor that it applied.
    """
    shape, axes = x._data.shape, tuple(range(axis, x.ndim))
    wide = cast(x, dtypes.FLOAT32) if x._data.dtype in dtypes.HALF else x
    centred = wide - reduction.mean(wide, axes, True)
    out = centred / sqrt(reduction.mean(centred * centred, axes, True) + epsilon)
    if weight is not None:
        out = out * reshaped(weight, shape[axis:])
    if bias is not None:
        out = out + reshaped(bias, shape[axis:])
    return cast(out, x._data.dtype), None, None  # type: ignore[return-value]


def _infer_layer_norm_grad(
    upstream: Typed, x: Typed, weight: Typed | None, centre: Typed, scale: Typed, axis: int
) -> tuple[TensorType, ...]:
    out, statistic, _ = _infer_layer_norm(x, weight, None, axis, 0)
    shared_dtype("layer_norm_grad", dtypes.FLOATING, upstream, x)
    require_shape("layer_norm_grad", "a gradient", upstream, x.shape)
    for given in (centre, scale):
        require_shape("layer_norm_grad", "statistics", given, statistic.shape)
    vector = TensorType((math.prod(x.shape[axis:]),), x.dtype)
    return out, vector, vector


@primitive(
    infer=_infer_layer_norm_grad,
    kernel=kernels.layer_norm_grad,
    grads=None,
    outputs=("x_grad", "weight_grad", "bias_grad"),
    autocast=Autocast.FULL,
)
def layer_norm_grad(
    upstream: Tensor, x: Tensor, weight: Tensor | None, centre: Tensor, scale: Tensor, axis: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The first derivatives of `layer_norm`, from the statistics that it returned."""
