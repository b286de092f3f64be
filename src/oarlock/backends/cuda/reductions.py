"""Sums, means and extremes on the GPU, over any axes and in any layout."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.backends.cuda.fused import FusedKernel
from oarlock.backends.shared.expressions import Reduced
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BOOL, COMPLEX, Array, NumpyDType
from oarlock.foundation.scalar import ScalarRule, averaging, expressions


def sum_over(x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    if x.dtype in COMPLEX:
        return x.sum(axes, keepdims=keepdim)
    return total_of(_unchanged, np.add, axes, keepdim, x.dtype, x)


def mean_over(x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    if x.dtype in COMPLEX:
        return sum_over(x, axes, keepdim) / math.prod(x.shape[axis] for axis in axes)
    return total_of(_unchanged, averaging, axes, keepdim, x.dtype, x)


def extreme_over(choose: Any, x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    """`choose` is `np.maximum` or `np.minimum`."""
    return total_of(_unchanged, choose, axes, keepdim, x.dtype, x)


def any_over(x: Array, axes: tuple[int, ...], keepdim: bool) -> Any:
    if x.dtype in COMPLEX:
        return x.any(axes, keepdims=keepdim)
    return total_of(_unchanged, np.logical_or, axes, keepdim, BOOL, x)


def total_of(
    rule: ScalarRule,
    reducer: ScalarRule,
    axes: tuple[int, ...],
    keepdim: bool,
    dtype: NumpyDType,
    *arrays: Array,
) -> Any:
    """Each result of `rule`, reduced to `dtype`. The other arrays broadcast to the first."""
    operand_dtypes = tuple([x.dtype for x in arrays])
    kernel = _kernel(rule, operand_dtypes, reducer, arrays[0].shape, tuple(axes), keepdim, dtype)
    return kernel(*arrays)


def _unchanged(x: Any) -> Any:
    return x


@functools.lru_cache(maxsize=1024)
def _kernel(
    rule: ScalarRule,
    operand_dtypes: tuple[NumpyDType, ...],
    reducer: ScalarRule,
    shape: Shape,
    axes: tuple[int, ...],
    keepdim: bool,
    dtype: NumpyDType,
) -> FusedKernel:
    sizes = enumerate(shape)
    result_shape = tuple(1 if i in axes else n for i, n in sizes if keepdim or i not in axes)
    terms = expressions(rule, len(operand_dtypes))
    reduced = [Reduced(term, reducer, result_shape, dtype) for term in terms]
    return FusedKernel(shape, operand_dtypes, [], reduced, axes)
