"""Checks on the arguments that the gradient functions have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import invalid, wrong_type

Tensors: TypeAlias = "Tensor | Sequence[Tensor]"
OptionalTensors: TypeAlias = "Tensor | Sequence[Tensor | None] | None"


def tensor_list(op: str, name: str, tensors: object) -> list[Tensor]:
    """One tensor or several, as a list that is not empty."""
    items: list[Any] = list(tensors) if isinstance(tensors, list | tuple) else [tensors]
    for item in items:
        if not isinstance(item, Tensor):
            raise wrong_type(op, f"a Tensor or a list of them for {name!r}", type(item).__name__)
    if not items:
        raise invalid(op, f"at least one Tensor for {name!r}", "none")
    return items


def gradient_list(
    op: str, name: str, gradients: object, tensors: Sequence[Tensor]
) -> list[Tensor | None]:
    """A gradient or None for each of `tensors`."""
    if gradients is None:
        return [None] * len(tensors)
    items: list[Any] = list(gradients) if isinstance(gradients, list | tuple) else [gradients]
    if items and len(items) != len(tensors):
        raise invalid(op, f"{len(tensors)} entries in {name!r}, one per tensor", len(items))
    for item, tensor in zip(items, tensors, strict=False):
        if item is not None:
            check_gradient(op, repr(name), item, tensor._data.shape)
    return items or [None] * len(tensors)


def check_gradient(op: str, what: str, gradient: object, shape: Shape) -> None:
    """Raise unless `gradient` can be the gradient of a tensor of `shape`."""
    if not isinstance(gradient, Tensor):
        raise wrong_type(op, f"a Tensor or None for {what}", type(gradient).__name__)
    if gradient._data.dtype not in INEXACT:
        raise wrong_type(op, f"a floating tensor for {what}", gradient._data.dtype)
    if gradient._data.shape != shape:
        raise invalid(op, f"shape {list(shape)} for {what}", list(gradient.shape))
