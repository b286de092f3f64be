"""Ops on several tensors as one value: an op's list of operands, or an array that a loop fills."""

from __future__ import annotations

from oarlock import tensor as T
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, out_of_range
from oarlock.jit.paddle_exports.mappings.table import as_int, maps

maps("builtin.combine")(lambda *tensors: list(tensors))
maps("builtin.split")(lambda tensors: tuple(tensors))
maps("builtin.slice")(lambda tensors, *, index: tensors[index])

# An array takes its dtype from what is written to it.
maps("create_array")(lambda *, dtype: [])
maps("array_length")(lambda array: T.full([1], len(array), "int64"))
maps("slice_array_dense")(lambda array, position: array[as_int(position)])


@maps("array_read")
def _array_read(array: list[Tensor], position: Tensor) -> Tensor:
    if not 0 <= (index := as_int(position)) < len(array):
        raise out_of_range("array_read", f"a position below {len(array)}", index)
    return array[index]


@maps("array_write_", writes=0)
def _array_write(array: list[Tensor], x: Tensor, position: Tensor) -> list[Tensor]:
    if not 0 <= (index := as_int(position)) <= len(array):
        raise out_of_range("array_write", f"a position up to {len(array)}", index)
    return [*array[:index], x, *array[index + 1 :]]


@maps("array_to_tensor")
def _array_to_tensor(array: list[Tensor], *, axis: int, use_stack: bool) -> Tensor:
    if not array:
        raise invalid("array_to_tensor", "at least one tensor", "none")
    return (T.stack if use_stack else T.concat)(array, axis)
