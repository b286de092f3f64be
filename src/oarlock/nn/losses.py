"""What the loss functions share: checking their arguments, and reducing their results."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.comparison import where
from oarlock.ops.memory import cast
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import as_dtype


def checked_reduction(op: str, reduction: str) -> str:
    """`reduction`, if it is one."""
    if reduction not in ("mean", "sum", "none"):
        raise invalid(op, "the reduction 'mean', 'sum' or 'none'", repr(reduction))
    return reduction


def check_loss(op: str, reduction: str, **tensors: Tensor) -> None:
    checked_reduction(op, reduction)
    for parameter, tensor in tensors.items():
        require_tensor(op, parameter, tensor)


def check_paired(op: str, reduction: str, **tensors: Tensor) -> None:
    """`check_loss`, for tensors that must have one shape."""
    check_loss(op, reduction, **tensors)
    (_, first), *others = tensors.items()
    for parameter, tensor in others:
        if differ(op, tensor._data.shape, first._data.shape):
            raise invalid(op, f"{parameter!r} of shape {list(first.shape)}", list(tensor.shape))


def require_tensor(op: str, parameter: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise invalid(op, f"a Tensor for {parameter!r}", type(value).__name__)


def weighted(op: str, loss: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return loss
    require_tensor(op, "weight", weight)
    return loss * weight


def reduced(loss: Tensor, reduction: str, shares: Tensor | None = None) -> Tensor:
    """`shares` tells how much each loss counts in a mean. If none counts, the mean is zero."""
    if reduction == "none":
        return loss
    if reduction == "sum":
        return loss.sum()
    if shares is None:
        return loss.mean()
    dtype = loss._data.dtype
    if dtype in dtypes.HALF:  # A count soon outgrows these.
        return cast(reduced(cast(loss, dtypes.FLOAT32), reduction, shares), dtype)
    total = as_dtype(shares, dtype).sum()
    return loss.sum() / where(total == 0, 1, total)
