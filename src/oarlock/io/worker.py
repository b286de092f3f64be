"""The life of a DataLoader's worker process."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import itertools
import os
import pickle
import random
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.core.mode import Mode, set_mode
from oarlock.foundation import random as framework_random
from oarlock.io.mailbox import Mailbox
from oarlock.io.reading import Reader

# Passes the turn at the next mailbox to the other process.
YOUR_TURN = b"."
_SECONDS_BETWEEN_CHECKS = 0.25


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, how many there are, its copy of the dataset, and the seed they share."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker: its `id`, `num_workers`, `dataset` and `seed`. Elsewhere None."""
    return _info


class Failure:
    """An exception on its way to the parent."""

    def __init__(self, error: Exception) -> None:
        self.summary = "".join(traceback.format_exception_only(error)).strip()
        self.traceback = "".join(traceback.format_exception(error))
        self.pickled = b""
        with contextlib.suppress(Exception):
            self.pickled = pickle.dumps(error)

    def exception(self, worker: int) -> Exception:
        """The exception itself if it survives pickling, with the worker's traceback as a note."""
        try:
            error: Exception = pickle.loads(self.pickled)
        except Exception:
            error = RuntimeError(self.summary)
        error.add_note(f"In DataLoader worker {worker}:\n{self.traceback}")
        return error


def serve(
    info: WorkerInfo,
    reader: Reader,
    prepare: Callable[[int], None] | None,
    line: socket.socket,
    mailboxes: Sequence[Mailbox],
    parent: int,
) -> None:
    """Answer each request with a batch or a `Failure`, until the parent hangs up."""
    _part_from(parent)
    _begin_as(info)
    failure = None
    try:
        if prepare is not None:
            prepare(info.id)
    except Exception as error:
        failure = Failure(error)
    with contextlib.suppress(ConnectionError):
        for mailbox in itertools.cycle(mailboxes):
            if not line.recv(1):
                return
            try:
                mailbox.put(failure or reader.read(mailbox.get()))
            except Exception as error:
                mailbox.put(Failure(error))
            line.send(YOUR_TURN)


def _part_from(parent: int) -> None:
    # Collecting inherited garbage would run the parent's finalizers, such as those of MPI objects.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with contextlib.suppress(OSError):
        faulthandler.enable(2)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    os._exit(1)


def _begin_as(info: WorkerInfo) -> None:
    global _info
    _info = info
    set_mode(Mode())
    os.environ["OMP_NUM_THREADS"] = "1"
    thread_count.cache_clear()
    python, numpy, own = (
        np.random.SeedSequence([info.seed, info.id]).generate_state(12).reshape(3, 4)
    )
    random.seed(python.tobytes())
    np.random.seed(numpy)
    framework_random.seed(int.from_bytes(own.tobytes()))
