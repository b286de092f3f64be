"""Dropout: by a seed, from which the mask is made wherever it is needed, or by a stored mask."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu import dropout as kernels
from oarlock.backends.shared.dropout import ROUNDS
from oarlock.backends.shared.dropout import upscaling as upscaling
from oarlock.core.declare import primitive
from oarlock.core.op import Effect, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation import dtypes, random
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops.elementwise import elementwise
from oarlock.ops.shape_rules import require_dtype, require_shape, require_sizes

_SEED = TensorType((len(ROUNDS),), dtypes.INT64)
_SEED_DTYPES = frozenset({_SEED.dtype})


def _seed_kernel() -> Array:
    words = random.generator().bit_generator.random_raw(_SEED.shape)
    return words.view(dtypes.INT64)


@primitive(infer=lambda: _SEED, kernel=_seed_kernel, grads=None, effects=Effect.RANDOM)
def dropout_seed() -> Tensor:
    """A draw that decides a whole mask."""


def check_seed(op: str, seed: Typed, p: float) -> None:
    require_shape(op, "a seed", seed, _SEED.shape)
    require_dtype(op, "a seed", seed, _SEED_DTYPES)
    if not 0 <= p <= 1:
        raise invalid(op, "a probability between 0 and 1", p)


def _infer_drop(x: Typed, seed: Typed, p: float, factor: float) -> TensorType:
    require_dtype("drop", "a tensor", x, dtypes.FLOATING)
    check_seed("drop", seed, p)
    return TensorType(x.shape, x.dtype)


@primitive(
    infer=_infer_drop,
    kernel=kernels.drop,
    grads={"x": lambda grad, seed, p, factor: drop(grad, seed, p, factor), "seed": None},
)
def drop(x: Tensor, seed: Tensor, p: float, factor: float) -> Tensor:
    """`x * factor`, but zero at the positions that `seed` picks, each with probability `p`."""


def _infer_mask(shape: Shape, p: float, factor: float, dtype: NumpyDType) -> TensorType:
    require_sizes("dropout_mask", shape)
    return TensorType(shape, dtype)


def _mask_kernel(shape: Shape, p: float, factor: float, dtype: NumpyDType) -> Array:
    kept = random.generator().random(shape, dtypes.FLOAT32) >= p
    mask: Array = np.multiply(kept, dtype.type(factor), dtype=dtype)
    return mask


@primitive(infer=_infer_mask, kernel=_mask_kernel, grads=None, effects=Effect.RANDOM)
def dropout_mask(shape: Shape, p: float, factor: float, dtype: NumpyDType) -> Tensor:
    """Elements that are zero with probability `p`, and otherwise `factor`."""


@elementwise(
    lambda x, mask: np.where(mask > 0, x * mask, 0),
    grads={"x": lambda grad, mask: apply_mask(grad, mask), "mask": None},
    operand_dtypes=dtypes.FLOATING,
)
def apply_mask(x: Operand, mask: Operand) -> Tensor:
    """`x * mask`, where a zero in the mask drops even an infinity."""
