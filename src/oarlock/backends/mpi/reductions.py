"""Arrays in the form in which MPI reduces them correctly, and back."""

from __future__ import annotations

import numpy as np

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type

# The names of MPI's ops, for numbers and for truth values.
_OPS = {
    "sum": ("SUM", "MAX"),
    "max": ("MAX", "MAX"),
    "min": ("MIN", "MIN"),
    "prod": ("PROD", "MIN"),
    "avg": ("SUM", ""),
}
REDUCTIONS = tuple(_OPS)


class Reduction:
    def __init__(self, op: str, name: str, dtype: NumpyDType) -> None:
        if name not in _OPS:
            raise invalid(op, f"a reduction among {', '.join(_OPS)}", repr(name))
        if name == "avg" and dtype not in dtypes.FLOATING | dtypes.COMPLEX:
            raise wrong_type(op, "a floating tensor to average", dtype)
        if name in ("max", "min") and dtype in dtypes.COMPLEX:
            raise wrong_type(op, f"a real tensor for {name}", dtype)
        self.name, self._dtype = name, dtype
        self.mpi_name = _OPS[name][dtype == dtypes.BOOL]
        # Whether MPI's maximum keeps a NaN depends on the order of the ranks.
        self._nan_mark = {"max": 1, "min": -1}.get(name, 0) if dtype in dtypes.FLOATING else 0

    def encode(self, x: Array) -> Array:
        """A dense copy to send."""
        wide = dtypes.FLOAT32 if self._dtype in dtypes.HALF else self._dtype
        sent = np.array(x, np.uint8 if wide == dtypes.BOOL else wide, order="C")
        if self._nan_mark:
            is_nan = np.isnan(sent)
            return np.stack([np.where(is_nan, 0, sent), is_nan * self._nan_mark], -1, dtype=wide)
        return sent

    def decode(self, received: Array, ranks: int) -> Array:
        if self._nan_mark:
            received = np.where(received[..., 1], np.nan, received[..., 0])
        elif self.name == "avg":
            received = received / ranks
        return np.asarray(received, self._dtype)
