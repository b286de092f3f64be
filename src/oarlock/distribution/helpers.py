"""Reading parameters, and the arithmetic that several distributions share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape, same
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, INEXACT, Array, NumpyDType
from oarlock.foundation.errors import wrong_type
from oarlock.ops.comparison import where
from oarlock.ops.memory import broadcast
from oarlock.ops.random import random_uniform
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.tensor.arguments import as_dtype, integers
from oarlock.tensor.creation import to_tensor

Values: TypeAlias = "Tensor | complex | Sequence[Any] | Array"

# The shape of a single sample, as Paddle's signatures spell it.
ONE: Sequence[int] = []


def as_tensor(op: str, value: Values, dtype: NumpyDType) -> Tensor:
    if isinstance(value, Tensor):
        return as_dtype(value, dtype)
    if not isinstance(value, int | float | complex | list | tuple | np.ndarray | np.generic):
        raise wrong_type(op, "a Tensor, a number or an array", type(value).__name__)
    return to_tensor(value, dtype)


@beside_inputs
def parameters(op: str, *values: Values, follow_arrays: bool = False) -> list[Tensor]:
    """Tensors of one dtype: the first floating tensor's, or if `follow_arrays` an array's."""
    found = [x._data.dtype for x in values if isinstance(x, Tensor)]
    if follow_arrays:
        found += [x.dtype for x in values if isinstance(x, np.ndarray)]
    dtype = next((each for each in found if each in dtypes.FLOATING), dtypes.default_float())
    if any(isinstance(x, Tensor) and x._data.dtype in INEXACT - dtypes.FLOATING for x in values):
        raise wrong_type(op, "real parameters", "a complex one")
    return [as_tensor(op, value, dtype) for value in values]


def common_shape(op: str, *tensors: Tensor) -> Shape:
    return broadcast_shapes(op, *(x._data.shape for x in tensors))


def spread(x: Tensor, shape: Shape) -> Tensor:
    """`x` broadcast to `shape`. If it has that already, it stays the caller's own tensor."""
    return x if same(tuple(x._data.shape), tuple(shape)) else broadcast(x, tuple(shape))


def aligned(op: str, *tensors: Tensor) -> list[Tensor]:
    shape = common_shape(op, *tensors)
    return [spread(x, shape) for x in tensors]


def sample_shape(op: str, shape: Iterable[int]) -> Shape:
    if not isinstance(shape, Iterable):
        raise wrong_type(op, "a sequence of sizes for the shape", type(shape).__name__)
    return integers(op, "the shape", shape if isinstance(shape, Tensor) else list(shape))


@beside_inputs
def open_uniform(shape: Shape, like: Tensor, seed: int = 0) -> Tensor:
    """Draws strictly between 0 and 1, so that the logarithms of `u` and `1 - u` are finite."""
    dtype = FLOAT64 if like._data.dtype == FLOAT64 else FLOAT32
    return random_uniform(shape, dtype, float(np.finfo(dtype).epsneg) / 2, 1, seed or None)


def sum_last(x: Tensor, count: int) -> Tensor:
    return x.sum(list(range(-count, 0))) if count > 0 else x


def times_log(weight: Tensor, x: Tensor) -> Tensor:
    """`weight * log(x)`, which is 0 where both are."""
    return weight * where((weight == 0) & (x == 0), 1, x).log()


def times_log_complement(weight: Tensor, x: Tensor) -> Tensor:
    """`weight * log(1 - x)`, which is 0 where both factors are."""
    return weight * where((weight == 0) & (x == 1), 0, -x).log1p()


def log_factorial(x: Tensor) -> Tensor:
    return (x + 1).lgamma()


def log_odds(probs: Tensor) -> Tensor:
    return probs.log() - (-probs).log1p()


def off_the_ends(probs: Tensor) -> Tensor:
    """Probabilities moved just inside (0, 1)."""
    margin = float(ml_dtypes.finfo(probs._data.dtype).eps)  # type: ignore[no-untyped-call]
    return probs.clip(margin, 1 - margin)
