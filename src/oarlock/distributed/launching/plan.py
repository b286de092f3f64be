"""What to run and where, and the `mpiexec` command that does it."""

from __future__ import annotations

import base64
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oarlock.backends.cpu.runtime.threads import usable_cores
from oarlock.backends.mpi.library import INSTALL_ADVICE
from oarlock.foundation import job
from oarlock.foundation.errors import invalid

_KEEPER = Path(__file__).with_name("keeper.py")
# Ranks on other hosts need these, whatever their launcher passes on.
_FORWARDED = ("PYTHON", "OARLOCK_", "OMP_NUM_THREADS")


@dataclass(frozen=True)
class Plan:
    command: Sequence[str]
    ranks: int
    # The ranks on each host. Empty for a job on this machine.
    hosts: Mapping[str, int] = field(default_factory=dict)
    # The program that starts a command on a host, in place of ssh.
    remote_shell: str | None = None
    timeout: float = field(default_factory=job.timeout)
    variables: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    # The GPUs that each host's ranks take in turn.
    gpus: Sequence[int] = ()

    def launcher(self) -> tuple[list[str], bool]:
        """The words before the keeper's, and whether keepers inherit this process's descriptors."""
        if self.ranks == 1 and not self.hosts:
            return [], True
        # Hydra, the usual `mpiexec`, would listen on every network interface.
        local = None if self.hosts else _program("mpiexec.gforker")
        mpiexec = local or _program("mpiexec")
        if mpiexec is None or importlib.util.find_spec("mpi4py") is None:
            raise ImportError(f"A job of {self.ranks} ranks needs MPI. {INSTALL_ADVICE}")
        words = [mpiexec, "-n", str(self.ranks)]
        if local is None and _is_open_mpi(mpiexec):
            if self.remote_shell is not None:
                raise invalid("launch", "MPICH for --rsh", f"Open MPI's {mpiexec}")
            # It would tie each rank to one core, and refuse more ranks than cores.
            words += ["--bind-to", "none", "--oversubscribe"]
        if self.hosts:
            words += ["-host", ",".join(f"{name}:{count}" for name, count in self.hosts.items())]
        if self.remote_shell is not None:
            words += ["-launcher", "rsh", "-launcher-exec", self.remote_shell]
        return words, local is not None

    def keeper(self, descriptor: int) -> list[str]:
        variables = {
            name: text for name, text in self.variables.items() if name.startswith(_FORWARDED)
        }
        settings = {
            "command": list(self.command),
            "directory": os.getcwd(),
            "variables": variables | {job.TIMEOUT_VARIABLE: str(self.timeout)},
            "slots": list(self.hosts.values()) or [self.ranks],
            "most_cores": None if self.hosts else usable_cores(),
            "gpus": list(self.gpus),
            "descriptor": descriptor,
        }
        encoded = base64.urlsafe_b64encode(json.dumps(settings).encode()).decode()
        return [sys.executable, "-I", "-S", str(_KEEPER), encoded]


def parse_gpus(op: str, text: object) -> list[int]:
    """The numbers in a list such as "0,1". None is no list."""
    words = [] if text is None else [word.strip() for word in str(text).split(",")]
    if not all(word.isdecimal() for word in words):
        raise invalid(op, "GPUs' numbers with commas between, such as 0,1", repr(text))
    return list(map(int, words))


def _is_open_mpi(mpiexec: str) -> bool:
    answer = subprocess.run([mpiexec, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return b"open-mpi" in answer.stdout or b"Open MPI" in answer.stdout


def _program(name: str) -> str | None:
    """The `mpich` wheel's, whose library mpi4py prefers, or else the cluster's."""
    beside_python = sysconfig.get_path("scripts")
    has_wheel = shutil.which("mpiexec", path=beside_python) is not None
    return shutil.which(name, path=beside_python if has_wheel else None)
