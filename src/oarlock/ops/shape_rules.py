"""Pieces that shape rules share. Sizes may be symbolic, so nothing here calls NumPy on them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from oarlock.backends import devices
from oarlock.core.op import Typed
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Shape, broadcast_size, is_negative
from oarlock.foundation.dtypes import DTypeSet, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type

_MOST_REMEMBERED = 512


def remembered(infer: Callable[..., Any]) -> Callable[..., Any]:
    """For a long shape rule of hashable attributes, which eager code repeats at every step.

    After a large kernel the interpreter's caches are cold, and every core waits for these checks.
    """
    answers: dict[tuple[Any, ...], Any] = {}

    @functools.wraps(infer)
    def rule(*arguments: Any) -> Any:
        if type(arguments[0]) is not ndarray or devices.gpu_is_started():
            return infer(*arguments)  # Symbolic sizes and a GPU's arrays make no keys.
        key = tuple([(x.shape, x.dtype) if type(x) is ndarray else x for x in arguments])
        if (answer := answers.get(key)) is None:
            if len(answers) >= _MOST_REMEMBERED:
                answers.clear()
            answer = answers[key] = infer(*arguments)
        return answer

    return rule


def broadcast_shapes(op: str, *shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if is_one(result[axis]):
                result[axis] = size
            elif isinstance(size, Dim) or isinstance(result[axis], Dim):
                result[axis] = broadcast_size(result[axis], size)
            elif size not in (1, result[axis]):
                got = " and ".join(str(list(shape)) for shape in shapes)
                raise invalid(op, "shapes that broadcast together", got)
    return tuple(result)


def is_one(size: int) -> bool:
    """Whether `size` is 1 whatever the symbols are. Unlike `== 1`, it never adds a guard."""
    return isinstance(size, int) and size == 1


def require_broadcasts_to(op: str, what: str, shape: Shape, target: Shape) -> None:
    if len(shape) > len(target) or any(
        not is_one(size) and size != wanted and size != 1
        for size, wanted in zip(reversed(shape), reversed(target), strict=False)
    ):
        raise invalid(op, f"{what} that broadcasts to {list(target)}", list(shape))


def require_shape(op: str, what: str, x: Typed, shape: Shape) -> None:
    if x.shape != shape:
        raise invalid(op, f"{what} of shape {list(shape)}", list(x.shape))


def require_sizes(op: str, shape: Shape) -> None:
    if any(map(is_negative, shape)):
        raise invalid(op, "a shape with no negative size", list(shape))


def require_dtype(op: str, what: str, x: Typed, accepted: DTypeSet) -> None:
    if x.dtype not in accepted:
        raise wrong_type(op, f"{what} of dtype {dtypes.describe(accepted)}", x.dtype)


def require_axes(op: str, axes: Sequence[int], ndim: int) -> None:
    """Ops take axes already normalised: distinct and not negative."""
    if len(set(axes)) != len(axes) or not all(0 <= axis < ndim for axis in axes):
        raise invalid(op, f"distinct axes of a tensor with {ndim} dimensions", list(axes))


def shared_dtype(op: str, accepted: DTypeSet, first: Typed, *others: Typed | None) -> NumpyDType:
    """The one dtype of tensors that are not promoted."""
    require_dtype(op, "tensors", first, accepted)
    for other in others:
        if other is not None and other.dtype != first.dtype:
            raise wrong_type(op, "tensors of one dtype", f"{first.dtype} and {other.dtype}")
    return first.dtype
