"""A step's updates, gathered so that one launch, or a few, serve all the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.backends.updates import Updater, updater_for
from oarlock.core.mode import current_mode
from oarlock.core.mutation import overwrite, update_in_place
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.core.together import begin_writes
from oarlock.foundation.dtypes import FLOAT32, HALF, Array
from oarlock.foundation.probes import Activity, probed


class PendingUpdates:
    """Once `finish` returns, the result is that of running each update as it was added."""

    def __init__(self, caller: str) -> None:
        self._caller = caller
        # By the memory of a half-precision parameter: its array, and the weights that it will get.
        self._roundings: dict[object, list[Array]] = {}
        self._start()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Nothing is pending between steps, and an older pickle lacks some attributes."""
        self._caller, self._roundings = state["_caller"], {}
        self._start()

    def _start(self) -> None:
        self._op: Op | None = None
        self._updater: Updater | None = None
        self._sets: list[list[Array]] = []
        self._numbers: list[float] = []
        # The memory that the pending updates read or write.
        self._written: set[object] = set()
        self._read: set[object] = set()

    def add(self, op: Op, arguments: Sequence[Any]) -> None:
        """`op` is an `update_op`: it takes tensors to overwrite, tensors to read, and numbers.

        With float32 weights, a tensor that is only read may be a half.
        """
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        arrays, memories = [x._data for x in tensors], [x._storage or x for x in tensors]
        written, read = set(memories[: op.overwrites]), memories[op.overwrites :]
        updater = None if current_mode().interceptor is not None else updater_for(arrays[0])
        if self._op is not None and (
            op is not self._op
            or updater is not self._updater
            or not self._written.isdisjoint(memories)
            or not self._read.isdisjoint(written)
        ):
            self.finish()
        assert op.scalar is not None
        if (
            updater is None
            or not written.isdisjoint(read)
            or not updater.can_update(op.scalar, len(arguments), arrays, op.overwrites)
            or not begin_writes(tensors[: op.overwrites], spare_graphs=True)
        ):
            self._add_otherwise(op, arguments, tensors[op.overwrites :])
            return
        self._op, self._updater = op, updater
        self._numbers += list(map(float, arguments[len(tensors) :]))
        self._sets.append(arrays)
        self._written |= written
        self._read.update(read)

    def _add_otherwise(self, op: Op, arguments: Sequence[Any], read: list[Tensor]) -> None:
        if arguments[0]._data.dtype == FLOAT32 and any(x._data.dtype in HALF for x in read):
            wide = [x.astype(FLOAT32) for x in read]
            start = op.overwrites
            self.add(op, [*arguments[:start], *wide, *arguments[start + len(wide) :]])
        else:
            update_in_place(self._caller, op, arguments, spare_graphs=True)

    def round_into(self, parameter: Tensor, weights: Tensor) -> None:
        """Overwrite a half-precision parameter with float32 weights, once those are updated."""
        arrays = [parameter._data, weights._data]
        if (
            current_mode().interceptor is None
            and updater_for(arrays[0]).can_update(_replacing, 2, arrays, 1)
            and begin_writes([parameter], spare_graphs=True)
        ):
            self._roundings[parameter._storage or parameter] = arrays
        else:
            self.finish()
            overwrite("step", parameter, weights.astype(parameter.dtype), spare_graphs=True)

    def settle(self, parameter: Tensor) -> None:
        """Call before reading a half-precision parameter."""
        if (parameter._storage or parameter) in self._roundings:
            self.finish()

    def finish(self) -> None:
        if self._op is not None:
            self.name = self._op.name
            self._launch(self._op)
        if self._roundings:
            self.name = "cast"
            self._round()

    @probed(Activity.OP)
    def _launch(self, op: Op) -> None:
        """The profiler shows this under `self.name`."""
        updater, sets, numbers = self._updater, self._sets, self._numbers
        self._start()
        assert op.scalar is not None
        assert updater is not None
        updater.update(op.scalar, op.overwrites, sets, numbers)

    @probed(Activity.OP)
    def _round(self) -> None:
        sets, self._roundings = list(self._roundings.values()), {}
        updater_for(sets[0][0]).update(_replacing, 1, sets, [])


def _replacing(parameter: Array, weights: Array) -> Array:
    return weights
