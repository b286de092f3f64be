"""Putting tensors end to end."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.backends.cpu import copies
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_axes, shared_dtype
from oarlock.ops.views import Span, narrowed


def _infer_concat(parts: Sequence[Typed], axis: int) -> TensorType:
    if not parts:
        raise invalid("concat", "at least one tensor", "none")
    first = parts[0]
    require_axes("concat", (axis,), first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for x in parts:
        if x.ndim != first.ndim or x.shape[:axis] != before or x.shape[axis + 1 :] != after:
            got = f"{list(first.shape)} and {list(x.shape)}"
            raise invalid("concat", f"shapes that differ only along axis {axis}", got)
    length = sum(x.shape[axis] for x in parts)
    return TensorType((*before, length, *after), shared_dtype("concat", dtypes.ANY, *parts))


def _concat_grads(
    grad: Tensor, parts_shape: Sequence[Shape], axis: int, wanted: Sequence[bool]
) -> list[Tensor | None]:
    grads, start = [], 0
    for shape, is_wanted in zip(parts_shape, wanted, strict=True):
        grads.append(narrowed(grad, axis, Span(start, shape[axis])) if is_wanted else None)
        start += shape[axis]
    return grads


@primitive(
    infer=_infer_concat, kernel=copies.concatenate, grads={"parts": _concat_grads}, only_moves=True
)
def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """`parts`, one after another along `axis`."""
