"""Ops that make tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import tensor as T
from oarlock.core.known_values import MOST_ELEMENTS
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.jit.paddle_exports.mappings.table import (
    NO_DTYPE,
    as_int,
    as_ints,
    as_number,
    maps,
    require,
)
from oarlock.ops import memory
from oarlock.tensor.arguments import number


def in_dtype(value: Any, dtype: Any) -> Any:
    """Programs store integers as doubles, in which the largest int64 rounds up."""
    dtype = dtypes.numpy_dtype(dtype)
    if dtype not in dtypes.INTEGER or not isinstance(value, int | float):
        return value
    limits = np.iinfo(dtype)
    return int(min(max(value, limits.min), limits.max))


def constant(values: list[Any], shape: list[int], dtype: Any) -> Tensor:
    dtype = dtypes.numpy_dtype(dtype)
    array = np.array([in_dtype(value, dtype) for value in values], dtype).reshape(shape)
    if array.size > MOST_ELEMENTS:
        return T.to_tensor(array)
    # Made by an op, so that a trace can read it as sizes or axes.
    return memory.listed(tuple(array.ravel().tolist()), array.shape, dtype)


@maps("full")
def _full(*, shape: list[int], value: float, dtype: str) -> Tensor:
    return T.full(shape, in_dtype(value, dtype), dtype)


@maps("full_int_array")
def _full_int_array(*, value: list[int], dtype: str) -> Tensor:
    return constant(value, [len(value)], dtype)


@maps("assign_value")
def _assign_value(*, shape: list[int], dtype: str, values: list[Any]) -> Tensor:
    return constant(values, shape, dtype)


@maps("assign_value_", writes=0)
def _assign_value_in_place(_: Tensor, *, shape: list[int], dtype: str, values: list[Any]) -> Tensor:
    return constant(values, shape, dtype)


@maps("full_with_tensor")
def _full_with_tensor(value: Tensor, shape: Tensor, *, dtype: str) -> Tensor:
    if isinstance(fill := as_number(value), Tensor):
        return T.expand(fill.detach().astype(dtype).reshape([]), as_ints(shape))
    return T.full(as_ints(shape), in_dtype(fill, dtype), dtype)


@maps("full_like")
def _full_like(x: Tensor, value: Tensor, *, dtype: str) -> Tensor:
    chosen = x.dtype if dtype == NO_DTYPE else dtype
    return T.full(x.shape, in_dtype(as_number(value), chosen), chosen)


@maps("full_batch_size_like")
def _full_batch_size_like(
    x: Tensor,
    *,
    shape: list[int],
    dtype: str,
    value: float,
    input_dim_idx: int,
    output_dim_idx: int,
) -> Tensor:
    sizes = list(shape)
    sizes[output_dim_idx] = x.shape[input_dim_idx]
    return _full(shape=sizes, value=value, dtype=dtype)


@maps("arange")
def _arange(start: Tensor, end: Tensor, step: Tensor, *, dtype: str) -> Tensor:
    first, limit, stride = (number("arange", "a bound", each) for each in (start, end, step))
    return T.arange(first, limit, stride, dtype)


@maps("linspace")
def _linspace(start: Tensor, stop: Tensor, count: Tensor, *, dtype: str) -> Tensor:
    return T.linspace(as_number(start), as_number(stop), as_int(count), dtype)


@maps("eye")
def _eye(rows: Tensor, columns: Tensor, *, dtype: str) -> Tensor:
    return T.eye(as_int(rows.astype("int64")), as_int(columns.astype("int64")), dtype)


@maps("meshgrid")
def _meshgrid(axes: list[Tensor]) -> list[Tensor]:
    return list(T.meshgrid(*axes))


@maps("uniform")
def _uniform(shape: Tensor, low: Tensor, high: Tensor, *, dtype: str, seed: int) -> Tensor:
    require("uniform", "seed", seed, 0)
    return T.uniform(as_ints(shape), dtype, as_number(low), as_number(high))


@maps("gaussian")
def _gaussian(shape: Tensor, *, mean: float, std: float, seed: int, dtype: str) -> Tensor:
    require("gaussian", "seed", seed, 0)
    return T.randn(as_ints(shape), dtype) * std + mean
