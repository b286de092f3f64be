"""Work on all of a model's gradients at once, so that a GPU launches and waits once, not for each.

Each function returns the tensors that it has left for the caller to take one by one. On the CPU,
that is all of them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends import devices
from oarlock.core.mode import current_mode
from oarlock.core.mutation import begin_write
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.scalar import ScalarRule


def summed(term: ScalarRule, tensors: Sequence[Tensor]) -> tuple[float, list[Tensor]]:
    """The sum of `term` over their elements, in float64."""
    arrays, left = _gathered(tensors, writes=False)
    return devices.gpu().updates.measure(term, arrays) if arrays else 0.0, left


def each_summed(term: ScalarRule, tensors: Sequence[Tensor]) -> list[float | None]:
    """`summed` for each, or None for one that is left."""
    arrays, _ = _gathered(tensors, writes=False)
    sums = devices.gpu().updates.measure_each(term, arrays) if arrays else []
    by_array = dict(zip(map(id, arrays), sums, strict=True))
    return [by_array.get(id(x._data)) for x in tensors]


def changed(
    rule: ScalarRule, tensors: Sequence[Tensor], number: float, *, spare_graphs: bool
) -> list[Tensor]:
    """Replace each element `x` by `rule(x, number)`."""
    arrays, left = _gathered(tensors, writes=True, spare_graphs=spare_graphs)
    if arrays:
        devices.gpu().updates.update(rule, 1, [[x] for x in arrays], [number] * len(arrays))
    return left


def changed_and_summed(
    rule: ScalarRule, term: ScalarRule, tensors: Sequence[Tensor], number: float
) -> tuple[float, list[Tensor]]:
    """`changed` and then `summed`, in one pass."""
    arrays, left = _gathered(tensors, writes=True)
    return devices.gpu().updates.measure(term, arrays, rule, number) if arrays else 0.0, left


def begin_writes(targets: Sequence[Tensor], *, spare_graphs: bool) -> bool:
    """`begin_write` for each. False if that moved one, as it does a view of a broadcast."""
    for target in targets:
        data = target._data
        begin_write(target, spare_graphs=spare_graphs)
        if target._data is not data:
            return False
    return True


def _gathered(
    tensors: Sequence[Tensor], *, writes: bool, spare_graphs: bool = False
) -> tuple[list[Array], list[Tensor]]:
    if not devices.gpu_is_started() or current_mode().interceptor is not None:
        return [], list(tensors)
    can_measure = devices.gpu().updates.can_measure
    arrays: dict[object, Array] = {}
    left = []
    for x in tensors:
        memory = x._storage or x
        if (
            type(x._data) is not np.ndarray
            and memory not in arrays
            and can_measure(x._data)
            and (not writes or begin_writes([x], spare_graphs=spare_graphs))
        ):
            arrays[memory] = x._data
        else:
            left.append(x)
    return list(arrays.values()), left
