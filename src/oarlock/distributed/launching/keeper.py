"""Runs beside each rank: gives it its cores, forwards its output, and reports how it ended.

MPI's launchers do not say which rank failed, and one exits with 0 after a rank is killed. This is
a script that imports nothing of Oarlock's, so that it starts at once and takes little memory.
It writes records of `MARK, rank, kind, base64 payload`, each in one short write, which is atomic.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from typing import Any

MARK = b"\x1eoarlock"
_PAYLOAD_BYTES = 336  # Keeps a record within the 512 bytes that POSIX writes whole.
_PR_SET_PDEATHSIG = 1
# Seconds for which a failed rank's keeper stays, so that MPI does not end the job over its report.
_LINGER = 10


class Keeper:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.launcher: int = plan["descriptor"]
        names = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK") if sum(plan["slots"]) > 1 else ()
        self.rank = next((int(os.environ[name]) for name in names if name in os.environ), 0)
        self.local_rank = self.rank
        for self.local_size in plan["slots"]:
            if self.local_rank < self.local_size:
                break
            self.local_rank -= self.local_size

    def report(self, kind: str, payload: bytes = b"") -> None:
        for start in range(0, len(payload) or 1, _PAYLOAD_BYTES):
            part = base64.b64encode(payload[start : start + _PAYLOAD_BYTES])
            os.write(self.launcher, b"%s %d %s %s\n" % (MARK, self.rank, kind.encode(), part))

    def run(self) -> int:
        # Ctrl-C is for the rank, which may want to save its work.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGUSR1, lambda *_: self.report("joining"))
        try:
            status = self.forward_output(self.start())
        except BrokenPipeError:  # The launcher is gone.
            os.killpg(0, signal.SIGKILL)
            raise
        except OSError as error:
            self.report("stderr", f"{error}\n".encode())
            status = 127
        self.report("ended", b"%d" % status)
        if status:
            time.sleep(_LINGER)
        return int(status != 0)

    def start(self) -> subprocess.Popen[bytes]:
        variables = {
            "PYTHONUNBUFFERED": "1",
            **os.environ,
            **self.plan["variables"],
            "PADDLE_TRAINER_ID": str(self.rank),
            "PADDLE_TRAINERS_NUM": str(sum(self.plan["slots"])),
            "PADDLE_LOCAL_RANK": str(self.local_rank),
            "PADDLE_LOCAL_SIZE": str(self.local_size),
            "OARLOCK_KEEPER": str(os.getpid()),
        }
        variables.pop("FLAGS_selected_gpus", None)
        if gpus := self.plan["gpus"]:
            variables["FLAGS_selected_gpus"] = str(gpus[self.local_rank % len(gpus)])
        if not variables.get("OMP_NUM_THREADS"):
            variables["OMP_NUM_THREADS"] = str(self.share_of_cores())
        return subprocess.Popen(
            self.plan["command"],
            cwd=self.plan["directory"],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            close_fds=False,  # MPI's launcher has left a socket open for the rank.
            preexec_fn=_die_with_parent,
        )

    def share_of_cores(self) -> int:
        """Keeps BLAS, which reads the same variable, within the share as well."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return max(1, min(cores or 1, self.plan["most_cores"] or sys.maxsize) // self.local_size)

    def forward_output(self, child: subprocess.Popen[bytes]) -> int:
        assert child.stdout and child.stderr
        kinds = {child.stdout.fileno(): "stdout", child.stderr.fileno(): "stderr"}
        events = select.poll()
        events.register(self.launcher, 0)  # Wakes only if its reader closes it.
        for descriptor in kinds:
            events.register(descriptor, select.POLLIN)
        # The rank's own children may keep its pipes open, so their end is not its end.
        deadline = None
        while True:
            if deadline is None and child.poll() is not None:
                deadline = time.monotonic() + 1
            ready = events.poll(0 if deadline else 100 if kinds else 5)
            for descriptor, _ in ready:
                if descriptor == self.launcher:
                    raise BrokenPipeError
                if chunk := os.read(descriptor, 2**16):
                    self.report(kinds[descriptor], chunk)
                else:
                    events.unregister(descriptor)
                    del kinds[descriptor]
            if deadline is not None and (not ready or time.monotonic() > deadline):
                return child.returncode


def _die_with_parent() -> None:
    with contextlib.suppress(AttributeError):  # Only Linux has this.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    # In base64, because MPI's launchers interpret some words and characters.
    settings = json.loads(base64.urlsafe_b64decode(sys.argv[1]))
    os.set_inheritable(settings["descriptor"], False)
    sys.exit(Keeper(settings).run())
