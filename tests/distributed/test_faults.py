"""A job whose rank fails ends as a whole, says why, and leaves nothing behind."""

import signal
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from tests.distributed.conftest import PROGRAMS

LAUNCH = sys.executable, "-m", "oarlock", "launch"
FAULTY = PROGRAMS / "faulty.py"
# Far above the few seconds that it takes, and far below any wait in the program.
PATIENCE = 90


def outcome(job):
    out, errors = job.communicate(timeout=PATIENCE)
    deadline = time.monotonic() + 30
    while job.leftovers() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert job.leftovers() == []
    return job.returncode, out, errors


def wait_for_training(job, ranks=2):
    for _ in range(ranks):
        assert "training" in job.stdout.readline(), job.communicate()


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("raises", 1, "[rank 1] KeyError: 'bad sample'\noarlock launch: rank 1 failed"),
        ("killed", 137, "[rank 0] half a line\noarlock launch: rank 1 was killed by signal 9"),
        ("out_of_batches", 1, "rank 1 has exited, but rank 0 waits for it in DataParallel"),
        ("moves_on", 1, "run out of batches early?"),
        ("other_shape", 1, "rank 0: all_reduce(sum) of float32[2]; rank 1: all_reduce(sum) of"),
        ("never_joins", 1, "rank 1 exited without joining rank 0"),
    ],
)
def test_fault_ends_the_job(start, fault, status, message):
    code, _, errors = outcome(start(*LAUNCH, "-n", 2, FAULTY, fault))
    assert code == status and message in errors, errors


def test_stall_ends_the_job_after_the_timeout(start):
    code, _, errors = outcome(start(*LAUNCH, "-n", 3, "--timeout", 4, FAULTY, "stalls"))
    assert code == 1 and "no answer from rank 1:" in errors, errors


def test_exception_ends_a_job_of_plain_mpiexec(start):
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec.gforker")
    code, _, errors = outcome(start(mpiexec, "-n", 2, sys.executable, FAULTY, "raises"))
    assert code != 0 and "rank 1 raised KeyError" in errors, errors


def listening_sockets(pids):
    """Of the TCP sockets that listen and of all UDP ones, the addresses that are not loopback."""
    links = {str(fd.readlink()) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [
        path for name in ("tcp", "tcp6", "udp", "udp6") for path in Path("/proc/net").glob(name)
    ]
    return [
        row[1]
        for table in tables
        for row in map(str.split, table.read_text().splitlines()[1:])
        if f"socket:[{row[9]}]" in links
        and (row[3] == "0A" or table.name.startswith("udp"))
        and not row[1].startswith(("0100007F:", "0" * 24 + "01000000:"))
    ]


def test_job_listens_nowhere_outside_and_ctrl_c_ends_it(start):
    job = start(*LAUNCH, "-n", 2, FAULTY, "none")
    wait_for_training(job)
    assert len(job.leftovers()) >= 3 and listening_sockets(job.leftovers()) == []
    job.send_signal(signal.SIGINT)
    code, out, _ = outcome(job)
    assert code == 130 and "[rank 0] saving" in out and "[rank 1] saving" in out


def test_ranks_do_not_outlive_a_killed_launcher(start):
    job = start(*LAUNCH, "-n", 2, FAULTY, "none")
    wait_for_training(job)
    job.kill()
    assert outcome(job)[0] == -signal.SIGKILL
