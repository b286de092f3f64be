"""The channel of all the job's ranks, those made from it, and how a rank leaves the job."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from types import TracebackType

from oarlock.backends.mpi import library, transfers
from oarlock.backends.mpi.channel import Channel, Link
from oarlock.backends.mpi.watch import Watch
from oarlock.foundation import job
from oarlock.foundation.errors import invalid

# Seconds that a failed rank gets to shut down. Its threads might otherwise keep it for ever.
_LAST_MOMENTS = 5

# By group id. None stands for a group that this rank is not in.
_channels: list[Channel | None] = []
_joined_in = 0


def has_joined() -> bool:
    return bool(_channels)


def channel(group: int = 0) -> Channel:
    """The first call joins the job, and returns once every rank has."""
    if not _channels:
        _join()
    elif os.getpid() != _joined_in and job.size() > 1:
        raise RuntimeError("A process forked from a rank, such as a loader's, cannot communicate")
    if not 0 <= group < len(_channels) or (found := _channels[group]) is None:
        raise invalid("collective", f"a group that rank {job.rank()} is in", f"group {group}")
    return found


def add_group(ranks: Sequence[int], timeout: float) -> int:
    """Every rank of the job calls this. Returns the new group's id."""
    everyone = channel()
    _channels.append(everyone.subset(str(len(_channels)), ranks, timeout))
    return len(_channels) - 1


def _join() -> None:
    global _joined_in
    link, timeout = None, job.timeout()
    if job.size() > 1:
        mpi = library.start()
        watch = Watch(mpi, transfers.progress)
        link = Link(mpi, watch, mpi.COMM_WORLD.Dup(), mpi.COMM_WORLD.Dup())
        _Departure(link)
    _joined_in = os.getpid()
    _channels.append(Channel("0", range(job.size()), job.rank(), link, timeout))


class _Departure:
    """A rank that fails takes the job with it. One that is merely done waits for the rest."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._has_raised = False
        self._report, sys.excepthook = sys.excepthook, self._note_exception
        atexit.register(self._leave)

    def _note_exception(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        self._report(kind, error, traceback)
        self._has_raised = True
        if job.KEEPER_VARIABLE not in os.environ:
            print(f"oarlock: rank {job.rank()} raised {kind.__name__}", file=sys.stderr, flush=True)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_LAST_MOMENTS)

    def _leave(self) -> None:
        mpi, watch = self._link.mpi, self._link.watch
        if os.getpid() != _joined_in or mpi.Is_finalized():
            return
        if self._has_raised or watch.failure is not None:
            library.abort_on_exit()
            return
        sys.stdout.flush()
        watch.leave()
        mpi.Finalize()
