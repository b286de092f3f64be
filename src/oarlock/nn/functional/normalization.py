"""Normalisations that treat each sample by itself."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Pool
from oarlock.nn import geometry
from oarlock.nn.functional.batch_normalization import batch_norm
from oarlock.nn.signatures import accepts_other_order
from oarlock.ops import group_norm as ops
from oarlock.ops import reduction
from oarlock.ops.arithmetic import maximum
from oarlock.ops.pooling import avg_pool2d
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import (
    accepts_aliases,
    as_dtype,
    axis_of,
    delivered,
    integers,
    number,
    shape_of,
    widened,
)

__all__ = ["group_norm", "instance_norm", "local_response_norm", "normalize", "rms_norm"]


@accepts_aliases(input="x", eps="epsilon")
@accepts_other_order(2, Tensor | None, "weight", "bias", "epsilon")
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Bring each sample's groups of channels to mean 0 and variance 1, then scale and shift."""
    op = "group_norm"
    axis = _channel_axis(op, x, data_format, 2)
    groups = geometry.integer(op, "num_groups", num_groups, 1)
    return ops.group_norm(x, weight, bias, groups, axis, _epsilon(op, epsilon))[0]


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Bring each channel of each sample to mean 0 and variance 1, then scale and shift.

    As in Paddle, it never updates running statistics. `use_input_stats=False` normalises by them.
    """
    op = "instance_norm"
    axis = _channel_axis(op, x, data_format, 2)
    if not use_input_stats:
        if running_mean is None or running_var is None:
            raise invalid(op, "running statistics, since use_input_stats is False", None)
        warnings.warn(
            "instance_norm uses the running statistics, where Paddle ignores use_input_stats=False",
            stacklevel=2,
        )
        return batch_norm(
            x, running_mean, running_var, weight, bias, epsilon=eps, data_format=data_format
        )
    return ops.group_norm(x, weight, bias, x._data.shape[axis], axis, _epsilon(op, eps))[0]


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`x / (k + alpha * m) ** beta`, where `m` is the mean square of `size` nearby channels."""
    op = "local_response_norm"
    axis = _channel_axis(op, x, data_format, 3)
    size = geometry.integer(op, "size", size, 1)
    shape, wide = x._data.shape, _widened_floats(op, x)
    # The channels become the height of an image, and all that follows them its channels.
    columns = (math.prod(shape[:axis]), shape[axis], 1, math.prod(shape[axis + 1 :]))
    pool = Pool((size, 1), (1, 1), (size // 2, 0), ((size - 1) // 2, 0))
    mean = reshaped(avg_pool2d(reshaped(wide * wide, columns), pool, False, True), shape)
    return as_dtype(wide / (mean * alpha + k) ** beta, x._data.dtype)


@accepts_aliases(input="x", dim="axis", eps="epsilon")
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Divide `x` by its p-norm along `axis`, or by `epsilon` where that is larger."""
    op = "normalize"
    wide = _widened_floats(op, x)
    length = wide.norm(number(op, "'p'", p), axis_of(op, axis, x.ndim), keepdim=True)
    unit = wide / maximum(length, number(op, "'epsilon'", epsilon))
    return delivered(op, as_dtype(unit, x._data.dtype), out)


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Divide the last axes, of `normalized_shape`, by their root mean square, then scale.

    Returns the result, and the inverse root mean squares, in one flat vector.
    """
    op = "rms_norm"
    wide, shape = _widened_floats(op, input), input._data.shape
    tail = integers(op, "'normalized_shape'", normalized_shape)
    if not tail or differ(op, shape[-len(tail) :], tail):
        raise invalid(op, f"an input whose shape ends in {list(tail)}", list(shape))
    axes = tuple(range(len(shape) - len(tail), len(shape)))
    inverse = (reduction.mean(wide * wide, axes, True) + _epsilon(op, eps)).rsqrt()
    out = wide * inverse
    if weight is not None:
        if differ(op, given := shape_of(op, weight), tail):
            raise invalid(op, f"a weight of shape {list(tail)}", list(given))
        out = out * weight
    rows = math.prod(shape[: axes[0]])
    return as_dtype(out, input._data.dtype), reshaped(inverse, (rows,)).detach().clone()


def has_channels_last(op: str, data_format: str) -> bool:
    """A normalisation takes any rank's format, and reads from it only where the channels are."""
    names = [name for formats in geometry.FORMATS.values() for name in formats]
    if data_format not in names:
        raise invalid(op, f"a data_format among {', '.join(names)}", repr(data_format))
    return data_format[1] != "C"


def _channel_axis(op: str, x: Tensor, data_format: str, least_axes: int) -> int:
    if len(shape := shape_of(op, x)) < least_axes:
        raise invalid(op, f"an input with at least {least_axes} axes", list(shape))
    return len(shape) - 1 if has_channels_last(op, data_format) else 1


def _widened_floats(op: str, x: Tensor) -> Tensor:
    shape_of(op, x)
    require_dtype(op, "an input", x._data, dtypes.FLOATING)
    return widened(x)


def _epsilon(op: str, epsilon: float) -> float:
    given = float(number(op, "the epsilon", epsilon))
    if not given >= 0:
        raise invalid(op, "an epsilon that is not negative", given)
    return given
