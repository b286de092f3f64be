"""Runs a job to its end. If one rank fails, it stops the rest and says which one it was."""

from __future__ import annotations

import base64
import contextlib
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from oarlock.distributed.launching.keeper import MARK
from oarlock.distributed.launching.output import Output, show
from oarlock.distributed.launching.plan import Plan
from oarlock.foundation import job

# Seconds that ranks get to save their work after Ctrl-C, and that `mpiexec` gets to clean up.
_GRACE, _CLEAN_UP = 10.0, 2.0
# After a failure, the others' output is read until it pauses this long, or for this long in all.
_PAUSE, _LAST_WORDS = 0.2, 1.0


class Failure(NamedTuple):
    message: str
    status: int = 1
    rank: int | None = None


class Supervisor:
    def __init__(self, plan: Plan, output: Output) -> None:
        if job.size() > 1 or job.KEEPER_VARIABLE in os.environ:
            raise RuntimeError(
                "launch: a rank cannot start a job of its own. In a program that calls `spawn`, "
                'put the call under `if __name__ == "__main__":`, and run it with no launcher.'
            )
        self._plan, self._output = plan, output
        self._joining: dict[int, float] = {}
        self._statuses: dict[int, int] = {}
        launcher, inherits = plan.launcher()
        self._records, to_us = os.pipe()
        try:
            self._process = subprocess.Popen(
                [*launcher, *plan.keeper(to_us if inherits else 1)],
                env=plan.variables,
                stdin=subprocess.DEVNULL,
                stdout=to_us,
                stderr=to_us,
                pass_fds=[to_us] if inherits else [],
                start_new_session=True,
            )
        finally:
            os.close(to_us)
        self._unparsed = b""
        self._is_open = True
        self._is_interrupted = False

    def run(self) -> Failure | None:
        """None if every rank has succeeded. No process of the job outlives this call."""
        try:
            with _interrupted_by(signal.SIGTERM, signal.SIGHUP):
                while (failure := self._failure()) is None and self._is_running():
                    if self._is_interrupted:
                        raise KeyboardInterrupt
                    self._read()
                deadline = time.monotonic() + _LAST_WORDS
                while failure and self._has_unread(_PAUSE) and time.monotonic() < deadline:
                    self._read()
            return failure or self._unexplained_end()
        except KeyboardInterrupt:
            self._signal(signal.SIGINT)
            deadline = time.monotonic() + _GRACE
            while self._is_running() and time.monotonic() < deadline and not self._all_ended():
                self._read()
            raise
        finally:
            self._stop()
            for rank in range(self._plan.ranks):
                self._output.flush(rank)

    def _is_running(self) -> bool:
        return self._process.poll() is None or self._has_unread()

    def _all_ended(self) -> bool:
        return len(self._statuses) == self._plan.ranks

    def _has_unread(self, seconds: float = 0) -> bool:
        return self._is_open and bool(select.select([self._records], [], [], seconds)[0])

    def _read(self) -> None:
        if not self._is_open:
            time.sleep(0.005)
        if not self._has_unread(0.1):
            return
        chunk = os.read(self._records, 2**16)
        self._is_open = bool(chunk)
        *lines, self._unparsed = (self._unparsed + chunk).split(b"\n")
        for line in lines:
            foreign, _, record = line.partition(MARK)
            if foreign.strip(b"= "):  # What `mpiexec` itself says.
                show("stderr", foreign + b"\n")
            if record:
                rank, kind, payload = record[1:].split(b" ")
                self._note(int(rank), kind.decode(), base64.b64decode(payload))

    def _note(self, rank: int, kind: str, payload: bytes) -> None:
        if kind == "joining":
            self._joining.setdefault(rank, time.monotonic())
        elif kind == "ended":
            self._output.flush(rank)
            self._statuses[rank] = int(payload)
        else:
            self._output.add(rank, kind, payload)

    def _failure(self) -> Failure | None:
        for rank, status in self._statuses.items():
            if status < 0:
                name = signal.strsignal(-status)
                return Failure(
                    f"rank {rank} was killed by signal {-status} ({name})", 128 - status, rank
                )
            if status > 0:
                return Failure(f"rank {rank} failed with exit status {status}", status, rank)
        # MPI's start cannot be watched from within.
        absent = [rank for rank in range(self._plan.ranks) if rank not in self._joining]
        if self._joining and absent:
            waiting = job.name_ranks(list(self._joining))
            if gone := [rank for rank in absent if rank in self._statuses]:
                return Failure(f"{job.name_ranks(gone)} exited without joining {waiting}")
            if time.monotonic() - min(self._joining.values()) > self._plan.timeout:
                within = f"within {self._plan.timeout:g} s"
                return Failure(f"{job.name_ranks(absent)} did not join {waiting} {within}")
        return None

    def _unexplained_end(self) -> Failure | None:
        lost = [rank for rank in range(self._plan.ranks) if rank not in self._statuses]
        return Failure(f"MPI's launcher lost {job.name_ranks(lost)}") if lost else None

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _stop(self) -> None:
        try:
            # Asked nicely, `mpiexec` also ends the ranks on other hosts.
            self._signal(signal.SIGTERM)
            deadline = time.monotonic() + _CLEAN_UP
            while self._process.poll() is None and time.monotonic() < deadline:
                if self._has_unread(0.01):  # It must not block on a full pipe.
                    self._is_open = bool(os.read(self._records, 2**16))
                elif not self._is_open:
                    time.sleep(0.01)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()
            os.close(self._records)
            self._is_open = False

    def interrupt(self) -> None:
        """From another thread: end the job as Ctrl-C does."""
        self._is_interrupted = True

    def kill(self) -> None:
        """From another thread: end the job now."""
        if self._process.returncode is None:
            self._signal(signal.SIGKILL)


@contextlib.contextmanager
def _interrupted_by(*signals: signal.Signals) -> Iterator[None]:
    """A scheduler or a closed terminal ends the job as Ctrl-C does, unless `nohup` says not to."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in signals if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
