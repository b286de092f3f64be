"""Dropout."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.mutation import apply_in_place
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid, unmet_precondition
from oarlock.nn.functional.activation import SELU_ALPHA, SELU_SCALE
from oarlock.ops.comparison import where
from oarlock.ops.dropout import apply_mask, drop, dropout_mask, dropout_seed, upscaling
from oarlock.ops.memory import clone
from oarlock.ops.shape_rules import require_dtype
from oarlock.tensor.arguments import accepts_aliases, integers, number, shape_of

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]


@accepts_aliases(input="x")
@beside_inputs
def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """In training, set each element to zero with probability `p`.

    With `axis` the choice varies along those axes only. "upscale_in_train" divides what is kept by
    `1 - p`; "downscale_in_infer" multiplies by `1 - p` outside training instead.
    """
    shape = shape_of("dropout", x)
    p = probability("dropout", p)
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise invalid("dropout", "the mode 'upscale_in_train' or 'downscale_in_infer'", repr(mode))
    upscales = mode == "upscale_in_train"
    if p == 0 or (inplace and upscales and not training):
        return x
    if inplace:
        return apply_in_place("dropout", dropout, x, p, axis, training, False, mode)
    require_dtype("dropout", "a tensor", x._data, dtypes.FLOATING)
    if not training:
        return clone(x) if upscales else x * (1 - p)
    factor = upscaling(p) if upscales else 1.0
    if axis is None:
        return drop(x, dropout_seed(), p, factor)
    return apply_mask(x, dropout_mask(_mask_shape(shape, axis), p, factor, x._data.dtype))


def probability(op: str, p: float | Tensor) -> float:
    p = float(number(op, "'p'", p))
    if not 0 <= p <= 1:
        raise invalid(op, "a probability between 0 and 1", p)
    return p


def _mask_shape(shape: Shape, axis: int | Sequence[int] | None) -> Shape:
    if axis is None:
        return shape
    axes = list(integers("dropout", "'axis'", axis))
    if not axes or not all(0 <= a < len(shape) for a in axes):
        raise invalid("dropout", f"axes in [0, {len(shape)})", axes)
    return tuple(size if a in axes else 1 for a, size in enumerate(shape))


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of a sequence [C, L], or of each in a batch of them."""
    if len(shape := shape_of("dropout1d", input)) not in (2, 3):
        needs = "a tensor with 2 or 3 dimensions"
        raise unmet_precondition("dropout1d", needs, f"shape {list(shape)}")
    return dropout(input, p, range(len(shape) - 1), training, inplace)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`dropout` of whole channels of each image."""
    return dropout(x, p, _sample_and_channel("dropout2d", x, data_format, "HW"), training)


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`dropout` of whole channels of each volume."""
    return dropout(x, p, _sample_and_channel("dropout3d", x, data_format, "DHW"), training)


def _sample_and_channel(op: str, x: Tensor, data_format: str, spatial: str) -> tuple[int, int]:
    first, last = f"NC{spatial}", f"N{spatial}C"
    if data_format not in (first, last):
        raise invalid(op, f"the data_format {first!r} or {last!r}", repr(data_format))
    if len(shape_of(op, x)) != len(first):
        raise invalid(op, f"a tensor with {len(first)} dimensions", f"shape {list(x.shape)}")
    return 0, data_format.index("C")


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Dropout for `selu` networks: it keeps a mean of zero and a variance of one."""
    return _alpha_dropout("alpha_dropout", x, p, None, training)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels, along axis 1, of each sample."""
    op = "feature_alpha_dropout"
    if training and len(shape_of(op, x)) < 2:
        raise invalid(op, "a tensor with at least 2 dimensions", f"shape {list(x.shape)}")
    return _alpha_dropout(op, x, p, (0, 1), training)


@beside_inputs
def _alpha_dropout(
    op: str, x: Tensor, p: float, axes: Sequence[int] | None, training: bool
) -> Tensor:
    shape, p = shape_of(op, x), probability(op, p)
    if not training or p == 0:
        return x
    if p == 1:
        return dropout(x, p)
    require_dtype(op, "a tensor", x._data, dtypes.FLOATING)
    floor = -SELU_ALPHA * SELU_SCALE  # What `selu` gives for minus infinity.
    kept = dropout_mask(_mask_shape(shape, axes), p, 1.0, x._data.dtype) > 0
    factor: float = ((1 - p) * (1 + p * floor**2)) ** -0.5
    return (where(kept, x, floor) - p * floor) * factor
