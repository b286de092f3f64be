"""From index arrays to places in memory, for kernels that gather or scatter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, broadcast_steps, steps_of
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, NumpyDType


class Indices(NamedTuple):
    """Arrays that broadcast together, each of which points along one axis of another array."""

    arrays: Sequence[Array]
    # Those axes' sizes, and their strides in elements.
    sizes: Shape
    steps: Shape
    # What `faults.watch` returned, or None if an index out of range only counts for nothing.
    fault: tuple[Array, int] | None
    counts_back: bool = False
    # An index that counts for nothing, in range or not.
    skipped: int | None = None

    @property
    def grain(self) -> int:
        return math.gcd(*self.steps)

    def arguments(self, ndim: int, trailing: int = 0) -> list[Any]:
        """For `index_parameters`, in a walk that has `trailing` axes after the indices' own."""
        each: list[Any] = []
        for index, size, step in zip(self.arrays, self.sizes, self.steps, strict=True):
            moves = broadcast_steps(index, ndim - trailing) + (0,) * trailing
            each += [Along(index, moves), size, step]
        rules = self.counts_back, self.skipped is not None, self.skipped or 0
        return [*each, *rules, *(self.fault or (None, 0))]


def index_parameters(count: int) -> str:
    each = "".join(f"const auto& index{k}, int64 size{k}, int64 step{k}, " for k in range(count))
    return each + "int counts_back, int skips, int64 skipped, int64* faults, int site"


def locating(count: int) -> str:
    """CUDA C that defines `offset`, and `is_inside`, without which the offset means nothing."""
    located = "".join(f"locate(index{k}, size{k}, step{k});" for k in range(count))
    return f"""
        int64 offset = 0;
        bool is_inside = true;
        auto locate = [&](int64 given, int64 size, int64 step) {{
            const int64 index = counts_back && given < 0 ? given + size : given;
            if (skips && given == skipped) {{
                is_inside = false;
            }} else if (index < 0 || index >= size) {{
                is_inside = false;
                if (has_faults) report(faults, site, given, size);
            }} else {{
                offset += index * step;
            }}
        }};
        {located}
    """


_check = Walk("check_indices", "at place, " + index_parameters(1), locating(1))


def report_strays(indices: Indices) -> None:
    """For a call that moves no element, and so would not notice an index out of range."""
    for index, size in zip(indices.arrays, indices.sizes, strict=True):
        alone = indices._replace(arrays=[index], sizes=(size,), steps=(0,))
        _check(index.shape, steps_of(index), *alone.arguments(index.ndim))


def empty_by(steps: Shape, shape: Shape, dtype: NumpyDType) -> Array:
    """Dense memory whose axes are in the order of `steps`, or row-major if those repeat."""
    if any(size > 1 and not step for size, step in zip(shape, steps, strict=True)):
        return empty(shape, dtype)
    order = sorted(range(len(shape)), key=lambda axis: -abs(steps[axis]))
    dense = empty(tuple(shape[axis] for axis in order), dtype)
    return dense.transpose([order.index(axis) for axis in range(len(shape))])
