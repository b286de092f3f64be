"""The gradient of a slice, which is zero nearly everywhere, without its zeros.

Spelling each one out would make the backward pass through `n` slices of a tensor quadratic.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.backends.copies import copies_for
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.views import Path, follow
from oarlock.foundation.dims import Shape


class Patch(NamedTuple):
    """Zeros of `shape`, with `values` at the end of a `path` that memory in any order can take."""

    values: Tensor
    shape: Shape
    path: Path

    def spelled_out(self) -> Tensor:
        values = self.values._data
        copies = copies_for(values)
        if values.ndim == len(self.shape):
            whole = copies.empty_in_order_of(values, self.shape, values.dtype)
        else:
            whole = copies.empty_like(values, self.shape)
        copies.copy_into(whole, np.zeros((), values.dtype))
        return wrap(OPS["write_view"].launch(whole, values, self.path))

    def add_to(self, total: Tensor) -> None:
        """In place, so nothing else may hold `total`."""
        OPS["add_to"].launch(follow(self.path, total._data), self.values._data)
