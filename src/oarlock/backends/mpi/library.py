"""Starting and stopping MPI in this process."""

from __future__ import annotations

import os
import signal
from typing import Any

from oarlock.foundation import job

INSTALL_ADVICE = (
    "Install Oarlock's `distributed` extra: run `pip install '.[distributed]'` in its folder. "
    "To use a cluster's own MPI, `pip install mpi4py` is enough."
)


def start() -> Any:
    """The module `mpi4py.MPI`, once every rank has called this."""
    if job.local_size() == job.size():
        # UCX would listen on every network interface, though these ranks share memory.
        os.environ.setdefault("UCX_TLS", "self,sm")
    if keeper := os.environ.get(job.KEEPER_VARIABLE):
        os.kill(int(keeper), signal.SIGUSR1)  # Only the launcher can see who keeps us waiting.
    try:
        import mpi4py

        # MPI_Finalize waits for every rank, which a failed one must not do.
        mpi4py.rc.finalize = False
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(f"A job of {job.size()} ranks needs MPI. {INSTALL_ADVICE}") from error
    place, expected = (MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size), (job.rank(), job.size())
    if place != expected:
        raise job.JobError(
            "The environment makes this process rank {} of {}, and MPI makes it rank {} of {}. "
            "Start the job with `oarlock launch`, or with the launcher that belongs to the MPI "
            "that mpi4py loads.".format(*expected, *place)
        )
    return MPI


def abort_on_exit() -> None:
    """Have the other ranks stopped once Python has shut down, and flushed its files."""
    if job.KEEPER_VARIABLE not in os.environ:  # A keeper sees the exit, and says more about it.
        from mpi4py.run import set_abort_status

        set_abort_status(1)
