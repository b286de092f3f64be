"""Ops that reduce by a scalar rule."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.backends.cuda import reductions
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.expressions import converted
from oarlock.foundation.dtypes import FLOAT64, Array, NumpyDType

kernel_for("sum")(reductions.sum_over)
kernel_for("mean")(reductions.mean_over)
kernel_for("reduce_max")(functools.partial(reductions.extreme_over, np.maximum))
kernel_for("reduce_min")(functools.partial(reductions.extreme_over, np.minimum))
kernel_for("reduce_any")(reductions.any_over)


def _square_in_double(x: Any) -> Any:
    return np.square(converted(x, FLOAT64))


@kernel_for("squared_norm")
def squared_norm(x: Array, dtype: NumpyDType) -> Any:
    square = _square_in_double if dtype == FLOAT64 else np.square
    return reductions.total_of(square, np.add, tuple(range(x.ndim)), False, dtype, x)
