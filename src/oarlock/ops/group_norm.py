"""Group normalisation, of which instance normalisation is the case with a group per channel."""

from __future__ import annotations

from oarlock.backends.cpu import group_norm as kernels
from oarlock.core.declare import composite, primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops import reduction
from oarlock.ops.memory import cast
from oarlock.ops.normalization import check_channel_vectors
from oarlock.ops.shape_rules import require_dtype, require_shape, shared_dtype
from oarlock.ops.transcendental import sqrt
from oarlock.ops.views import reshaped


def _infer_group_norm(
    x: Typed, weight: Typed | None, bias: Typed | None, groups: int, axis: int, epsilon: float
) -> tuple[TensorType, ...]:
    op = "group_norm"
    if not 0 < axis < x.ndim:
        raise invalid(op, "an input with a batch axis and a channel axis", list(x.shape))
    if groups < 1 or x.shape[axis] % groups:
        raise invalid(op, f"a number of groups that divides {x.shape[axis]} channels", groups)
    require_dtype(op, "an input", x, dtypes.FLOATING)
    check_channel_vectors(op, x.shape[axis], x.dtype, weight, bias, None, None)
    statistic = TensorType((x.shape[0], groups, 1), dtypes.FLOAT64)
    return TensorType(x.shape, x.dtype), statistic, statistic


def _group_norm_rule(
    grad: Tensor, x: Tensor, weight: Tensor | None, centre: Tensor, scale: Tensor, axis: int
) -> tuple[Tensor, ...]:
    return group_norm_grad(grad, x, weight, centre, scale, axis)


@composite(
    infer=_infer_group_norm,
    kernel=kernels.group_norm,
    grads={("x", "weight", "bias"): _group_norm_rule},
    outputs=("out", "centre", "scale"),
    autocast=Autocast.FULL,
)
def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, axis: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise each sample's groups of neighbouring channels, which lie along `axis`.

    Also returns, in float64, the mean that it took off each group and the factor that it applied.
    """
    shape, dtype = x._data.shape, x._data.dtype
    wide = cast(x, dtypes.FLOAT32) if dtype in dtypes.HALF else x
    split = reshaped(wide, (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]))
    axes = tuple(other for other in range(1, split.ndim) if other != axis)
    centred = split - reduction.mean(split, axes, True)
    out = reshaped(centred / sqrt(reduction.mean(centred * centred, axes, True) + epsilon), shape)
    along_channels = (shape[axis], *(1,) * (x.ndim - axis - 1))
    if weight is not None:
        out = out * reshaped(weight, along_channels)
    if bias is not None:
        out = out + reshaped(bias, along_channels)
    return cast(out, dtype), None, None  # type: ignore[return-value]


def _infer_group_norm_grad(
    upstream: Typed, x: Typed, weight: Typed | None, centre: Typed, scale: Typed, axis: int
) -> tuple[TensorType, ...]:
    op = "group_norm_grad"
    groups = centre.shape[1] if centre.ndim == 3 else 1
    out, statistic, _ = _infer_group_norm(x, weight, None, groups, axis, 0)
    shared_dtype(op, dtypes.FLOATING, upstream, x)
    require_shape(op, "a gradient", upstream, x.shape)
    for given in (centre, scale):
        require_shape(op, "statistics", given, statistic.shape)
    vector = TensorType((x.shape[axis],), dtypes.FLOAT64)
    return out, vector, vector


@primitive(
    infer=_infer_group_norm_grad,
    kernel=kernels.group_norm_grad,
    grads=None,
    outputs=("x_grad", "weight_grad", "bias_grad"),
    autocast=Autocast.FULL,
)
def group_norm_grad(
    upstream: Tensor, x: Tensor, weight: Tensor | None, centre: Tensor, scale: Tensor, axis: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The first derivatives of `group_norm`, from the statistics that it returned."""
