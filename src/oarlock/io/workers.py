"""The parent's side of a DataLoader's worker processes.

Each worker has a ring of mailboxes and a socket. The parent puts a request in a mailbox, and the
worker replaces it with the batch. The socket carries one byte for each turn, so no write to it
blocks, and a worker that dies cannot leave half a message.
"""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import os
import signal
import socket
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any

from oarlock.foundation import random
from oarlock.io.mailbox import Mailbox
from oarlock.io.reading import Exhausted, Reader
from oarlock.io.worker import YOUR_TURN, Failure, WorkerInfo, serve

# Some other process may hold a dead worker's pipes open, so silence proves nothing.
_SECONDS_BETWEEN_CHECKS = 0.5
# How long workers may go on with their batches once they are told to stop.
_SECONDS_OF_GRACE = 1.0


class _Worker:
    def __init__(
        self,
        info: WorkerInfo,
        reader: Reader,
        prepare: Callable[[int], None] | None,
        mailboxes: list[Mailbox],
    ) -> None:
        self.id = info.id
        self.mailboxes = mailboxes
        self.requested = self.received = 0
        self.line, far_end = socket.socketpair()
        self.line.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
        far_end.setblocking(True)
        # Forked, so that datasets need not pickle. Such a process ends with `os._exit`, and so runs
        # none of the parent's exit handlers, MPI's among them.
        self.process = multiprocessing.get_context("fork").Process(
            target=serve,
            args=(info, reader, prepare, far_end, mailboxes, os.getpid()),
            name=f"DataLoader worker {info.id}",
            daemon=True,
        )
        with far_end, warnings.catch_warnings():
            # Python warns of any other threads. The kernels' own are safe across a fork.
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            self.process.start()

    def ask(self, request: Any) -> None:
        self.mailboxes[self.requested % len(self.mailboxes)].put(request)
        self.requested += 1
        # If it has died, waiting for the answer will tell.
        with contextlib.suppress(ConnectionError):
            self.line.send(YOUR_TURN)

    def take_turn(self) -> Mailbox:
        """The mailbox with the next answer, once the line has something to say."""
        with contextlib.suppress(ConnectionError):
            if self.line.recv(1):
                self.received += 1
                return self.mailboxes[(self.received - 1) % len(self.mailboxes)]
        self.process.join(_SECONDS_OF_GRACE)
        raise self.obituary()

    def obituary(self) -> RuntimeError:
        code = self.process.exitcode
        fate = f"exited with code {code}"
        if code is not None and code < 0:
            fate = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        if code == -signal.SIGKILL:
            fate += ", perhaps for lack of memory"
        return RuntimeError(f"DataLoader: worker {self.id} (process {self.process.pid}) {fate}")


class Workers:
    """Processes that make batches ahead of time. They stop when this is closed or dropped."""

    def __init__(
        self,
        reader: Reader,
        count: int,
        prepare: Callable[[int], None] | None,
        prefetch: int,
        in_memory: bool,
    ) -> None:
        self.owner = os.getpid()
        self._workers: list[_Worker] = []
        self._prefetch = prefetch
        self.close = weakref.finalize(self, _stop, self._workers, self.owner)
        seed = int(random.generator().integers(2**31))
        # Until a worker ignores Ctrl-C, it would die of one.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for number in range(count):
                info = WorkerInfo(number, count, reader.dataset, seed)
                mailboxes = [Mailbox(in_memory) for _ in range(prefetch)]
                self._workers.append(_Worker(info, reader, prepare, mailboxes))
        except BaseException:
            self.close()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def begin(self, reader: Reader, timeout: float) -> Iterator[Any]:
        """Set the workers to a pass. They take strict turns, so timing decides nothing."""
        for worker in self._workers:
            while worker.received < worker.requested:  # Left from a pass that was broken off.
                self._wait_for(worker, timeout)
        requests = reader.requests(len(self._workers))
        turns: deque[_Worker] = deque()
        for worker, request in zip(self._workers * self._prefetch, requests, strict=False):
            worker.ask(request)
            turns.append(worker)
        return self._collect(turns, requests, timeout)

    def _collect(
        self, turns: deque[_Worker], requests: Iterator[Any], timeout: float
    ) -> Iterator[Any]:
        while turns:
            worker = turns.popleft()
            batch = self._wait_for(worker, timeout).get()
            if isinstance(batch, Failure):
                raise batch.exception(worker.id)
            if batch is Exhausted:
                turns = deque(other for other in turns if other is not worker)
                continue
            for request in itertools.islice(requests, 1):
                worker.ask(request)
                turns.append(worker)
            yield batch

    def _wait_for(self, worker: _Worker, timeout: float) -> Mailbox:
        deadline = time.monotonic() + (timeout or float("inf"))
        while not wait([worker.line], min(deadline - time.monotonic(), _SECONDS_BETWEEN_CHECKS)):
            # Any of them: this one may be waiting for a lock that a dead one held.
            for other in self._workers:
                if not other.process.is_alive():
                    raise other.obituary()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"DataLoader: worker {worker.id} gave no batch in {timeout} s")
        return worker.take_turn()


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    try:
        for worker in workers:
            with contextlib.suppress(OSError):
                worker.line.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _SECONDS_OF_GRACE
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.process.kill()
        while workers:
            worker = workers.pop()
            worker.process.join()
            worker.line.close()
            for mailbox in worker.mailboxes:
                mailbox.close()
