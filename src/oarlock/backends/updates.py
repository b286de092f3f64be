"""One scalar rule over many arrays, in the few launches that their back end needs."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu.native import elementwise, updates
from oarlock.foundation.dtypes import Array
from oarlock.foundation.scalar import ScalarRule


class Updater(Protocol):
    """`backends/cuda/updates.py` describes these."""

    def can_update(
        self, rule: ScalarRule, arity: int, arrays: list[Array], updated: int
    ) -> bool: ...

    def update(
        self, rule: ScalarRule, updated: int, sets: list[list[Array]], numbers: list[float]
    ) -> None: ...


class _OnCpu:
    def can_update(self, rule: ScalarRule, arity: int, arrays: list[Array], updated: int) -> bool:
        return (
            (not devices.gpu_is_started() or all(type(x) is np.ndarray for x in arrays))
            and updates.can_update(arrays, updated)
            and elementwise.can_compile(rule, arity)
        )

    def update(
        self, rule: ScalarRule, updated: int, sets: list[list[Array]], numbers: list[float]
    ) -> None:
        updates.update(rule, sets, numbers)


_ON_CPU = _OnCpu()


def updater_for(x: Array) -> Updater:
    return _ON_CPU if type(x) is np.ndarray else devices.gpu().updates
