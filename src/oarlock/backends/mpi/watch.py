"""Waiting for other ranks, and finding out why if they do not come.

Each rank counts the transfers that it has started. One that has waited a while, or that exits,
sends its counts to the others. No transfer ends before all its ranks have started it, so if a peer
has not started mine, and waits in one that I have not started, neither will ever move.
"""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn

from oarlock.foundation.job import TIMEOUT_VARIABLE, JobError, name_ranks

# Seconds of waiting before a rank sleeps between polls, and before it tells the others.
_SPIN, _REPORT = 0.02, 0.5
_ROLL_CALL = 2.0
_NAP = 0.0005
# A poll that takes longer than this has moved data, so there may be more to move.
_IDLE_POLL = 50e-6


class Need(NamedTuple):
    """A transfer ends only once each of `peers` has counted to `number` under `key`."""

    what: str
    peers: Sequence[int]
    key: Hashable
    number: int


class _Status(NamedTuple):
    started: Counter[Hashable]
    waits_for: Need | None
    has_exited: bool = False
    wants_answer: bool = False


class Watch:
    def __init__(self, mpi: Any, progress: Callable[[], None]) -> None:
        self._mpi = mpi
        self._comm = mpi.COMM_WORLD.Dup()
        self._progress = progress
        self.rank: int = self._comm.rank
        self.started: Counter[Hashable] = Counter()
        self.failure: JobError | None = None
        self._statuses: dict[int, _Status] = {}
        self._heard_at: dict[int, float] = {}
        self._sending: list[Any] = []
        self._threads: set[int] = set()
        self._lock = threading.Lock()

    def count(self, key: Hashable) -> int:
        """Note the start of a transfer, and return its number."""
        if self.failure is not None:
            raise JobError(f"The job has failed already: {self.failure}")
        self._threads.add(threading.get_ident())
        self.started[key] += 1
        return self.started[key]

    def fail(self, message: str) -> NoReturn:
        self.failure = JobError(message)
        raise self.failure

    def wait(self, is_done: Callable[[], bool], need: Need, timeout: float) -> None:
        began = time.monotonic()
        has_reported, called_at = False, None
        while True:
            before = time.monotonic()
            self._progress()
            if is_done():
                return
            now = time.monotonic()
            if now - began < _SPIN or now - before > _IDLE_POLL:
                os.sched_yield()
            else:
                time.sleep(_NAP)
            if now - began < min(_REPORT, timeout):
                continue
            self._listen(need)
            self._require_hope(need)
            if not has_reported:
                has_reported = True
                self._tell(need.peers, self._status(need))
            if now - began > timeout and called_at is None:
                called_at = now
                self._tell(self._others(), self._status(need)._replace(wants_answer=True))
            if called_at is not None and now - called_at > _ROLL_CALL:
                self._time_out(need, timeout, called_at)

    def leave(self) -> None:
        """Say that this rank has exited, and stay until all have. They may work on for hours."""
        self._tell(self._others(), _Status(self.started, None, has_exited=True))
        began = time.monotonic()
        while self._sending or not all(map(self._has_exited, self._others())):
            self._progress()
            self._listen(None)
            time.sleep(_NAP if time.monotonic() - began < 1 else 20 * _NAP)

    def _others(self) -> list[int]:
        return [rank for rank in range(self._comm.size) if rank != self.rank]

    def _has_exited(self, rank: int) -> bool:
        return rank in self._statuses and self._statuses[rank].has_exited

    def _status(self, need: Need) -> _Status:
        # Another thread might yet start what the others wait for.
        return _Status(self.started, need if len(self._threads) == 1 else None)

    def _tell(self, ranks: Sequence[int], status: _Status) -> None:
        with self._lock:
            self._sending += [self._comm.isend(status, rank) for rank in ranks]

    def _listen(self, need: Need | None) -> None:
        with self._lock:
            self._sending = [request for request in self._sending if not request.Test()]
        envelope = self._mpi.Status()
        while (message := self._comm.improbe(status=envelope)) is not None:
            status = self._statuses[envelope.source] = message.recv()
            self._heard_at[envelope.source] = time.monotonic()
            if status.wants_answer and need is not None:
                self._tell([envelope.source], self._status(need))

    def _require_hope(self, need: Need) -> None:
        for peer in need.peers:
            status = self._statuses.get(peer)
            if status is None or status.started[need.key] >= need.number:
                continue
            theirs = status.waits_for
            if status.has_exited:
                fact = f"rank {peer} has exited"
            elif (
                theirs is not None
                and len(self._threads) == 1
                and self.rank in theirs.peers
                and self.started[theirs.key] < theirs.number
            ):
                fact = f"rank {peer} waits in {theirs.what}"
            else:
                continue
            self.fail(
                f"{fact}, but rank {self.rank} waits for it in {need.what}. "
                "Has one of them run out of batches early?"
            )

    def _time_out(self, need: Need, timeout: float, called_at: float) -> NoReturn:
        silent = [
            rank
            for rank in self._others()
            if self._heard_at.get(rank, 0) < called_at and not self._has_exited(rank)
        ]
        cause = "Every rank is waiting for another"
        if silent:
            cause = f"There is no answer from {name_ranks(silent)}: stalled, or cut off"
        self.fail(
            f"rank {self.rank} has waited {timeout:g} s in {need.what}. {cause}. "
            f"{TIMEOUT_VARIABLE} sets this limit."
        )
