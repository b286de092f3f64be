"""A step's updates, gathered so that one threaded launch serves all the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu.native import elementwise, updates
from oarlock.core.mode import current_mode
from oarlock.core.mutation import begin_write, update_in_place
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.probes import Activity, probed


class PendingUpdates:
    """Once `finish` returns, the result is that of running each update as it was added."""

    def __init__(self, caller: str) -> None:
        self._caller = caller
        self._start(None)

    def _start(self, op: Op | None) -> None:
        self._op = op
        self._sets: list[list[Array]] = []
        self._numbers: list[float] = []
        # The memory that the pending updates read or write.
        self._written: set[object] = set()
        self._read: set[object] = set()

    def add(self, op: Op, arguments: Sequence[Any]) -> None:
        """`op` is an `update_op`: it takes tensors to overwrite, tensors to read, and numbers."""
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        arrays, memories = [x._data for x in tensors], [x._storage or x for x in tensors]
        written, read = set(memories[: op.overwrites]), memories[op.overwrites :]
        if (
            op is not self._op
            or not self._written.isdisjoint(memories)
            or not self._read.isdisjoint(written)
        ):
            self.finish()
        if (
            current_mode().interceptor is not None
            or not written.isdisjoint(read)
            or not updates.can_update(arrays, op.overwrites)
            or not elementwise.can_compile(op.scalar, len(arguments))
        ):
            update_in_place(self._caller, op, arguments, spare_graphs=True)
            return
        numbers = list(map(float, arguments[len(tensors) :]))
        for target in tensors[: op.overwrites]:
            begin_write(target, spare_graphs=True)
        self._op = op
        self._sets.append(arrays)
        self._numbers += numbers
        self._written |= written
        self._read.update(read)

    def finish(self) -> None:
        if self._op is not None:
            self.name = self._op.name
            self._launch(self._op)

    @probed(Activity.OP)
    def _launch(self, op: Op) -> None:
        """The profiler shows this under `self.name`."""
        sets, numbers = self._sets, self._numbers
        self._start(None)
        assert op.scalar is not None
        updates.update(op.scalar, sets, numbers)
