"""What maps and reductions do alike with their arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.cuda.loops.formula import STORED_TYPES, Formula
from oarlock.backends.cuda.loops.layouts import Layout, dense
from oarlock.backends.cuda.loops.transposes import plan_transpose
from oarlock.backends.cuda.loops.walks import Access
from oarlock.backends.cuda.runtime.kernel import Launch
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array


class Staging:
    """Readies the arrays of a loop: inputs that lie across its `order` are transposed first."""

    def __init__(
        self, shape: Shape, order: Shape, outputs: Sequence[Layout], inputs: Sequence[Layout]
    ) -> None:
        self.layouts = [*outputs, *inputs]
        self._changes: list[tuple[int, Callable[[Any], Array]]] = []
        for position, x in enumerate(inputs, len(outputs)):
            copy = dense(x.dtype, shape, order)
            if x.is_on_host:
                # NumPy gives scalars in place of 0-d arrays.
                self._changes.append((position, np.asarray))
            elif (transpose := plan_transpose(copy, x)) is not None:
                self.layouts[position] = copy
                self._changes.append((position, _copier(copy, transpose)))

    def before(self, launch: Launch) -> Launch:
        changes = self._changes

        def staged(*arrays: Any) -> None:
            ready = list(arrays)
            for position, change in changes:
                ready[position] = change(ready[position])
            launch(*ready)

        return staged if changes else launch


def _copier(layout: Layout, transpose: Launch) -> Callable[[Array], Array]:
    allocate = layout.allocator()

    def copied(x: Array) -> Array:
        copy = allocate()
        transpose(copy, x)
        return copy

    return copied


def parameters(formula: Formula, accesses: Sequence[Access]) -> list[str]:
    """`p0`, `p1`...: a pointer for each result that is stored, and then the inputs."""
    stored = len(accesses) - len(formula.input_dtypes)
    types = [f"{STORED_TYPES[dtype]}*" for dtype in formula.result_dtypes[:stored]]
    for dtype, access in zip(formula.input_dtypes, accesses[stored:], strict=True):
        types.append(f"const {STORED_TYPES[dtype]}{'' if access is Access.VALUE else '*'}")
    return [f"{each} p{array}" for array, each in enumerate(types)]
