"""Float32 copies of half-precision parameters, in which small updates add up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor, storage_of
from oarlock.core.transfer import beside
from oarlock.foundation.dtypes import FLOAT32
from oarlock.optimizer.pending import PendingUpdates
from oarlock.tensor import where


class Masters:
    """One optimizer's master weights."""

    def __init__(self, loaded: Mapping[Tensor, Tensor] | None = None) -> None:
        self._weights = dict(loaded or {})
        # How often each parameter had been written when it last matched its master.
        self._versions: dict[Tensor, int] = {}

    def current(self) -> dict[Tensor, Tensor]:
        """Each parameter's master."""
        with recording_as(False):
            return {parameter: self._master_of(parameter) for parameter in self._weights}

    @contextmanager
    def widened(
        self, parameter: Tensor, pending: PendingUpdates, *, keep: bool
    ) -> Iterator[Tensor]:
        """Float32 weights for the block to update, which are then rounded into `parameter`."""
        pending.settle(parameter)
        weights = self._master_of(parameter)
        yield weights
        pending.round_into(parameter, weights)
        if keep:
            self._weights[parameter] = weights
            self._versions[parameter] = storage_of(parameter).version
        else:
            self._weights.pop(parameter, None)

    def _master_of(self, parameter: Tensor) -> Tensor:
        master = self._weights.get(parameter)
        if master is None:
            return parameter.astype(FLOAT32)
        master = beside("step", master, parameter)
        if self._versions.get(parameter) == storage_of(parameter).version:
            return master
        # The program has written to the parameter, and a stale master would undo that.
        is_unchanged = master.astype(parameter.dtype) == parameter
        merged: Tensor = where(is_unchanged, master, parameter.astype(FLOAT32))
        return merged
