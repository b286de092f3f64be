import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def launch(python):
    """Runs `oarlock launch ARGUMENTS`."""
    return lambda *arguments, **options: python("-m", "oarlock", "launch", *arguments, **options)


@pytest.fixture
def start(tmp_path):
    """Starts a command with its output on pipes. `job.leftovers()` lists what it still runs."""
    started = []

    def leftovers():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"JOB_UNDER_TEST={tmp_path}\0".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                continue
        return found

    def start(*command, **variables):
        job = subprocess.Popen(
            list(map(str, command)),
            cwd=tmp_path,
            env={**os.environ, "JOB_UNDER_TEST": str(tmp_path), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        job.leftovers = leftovers
        started.append(job)
        return job

    if sys.platform != "linux":
        pytest.skip("reads /proc")
    yield start
    for pid in leftovers():
        subprocess.run(["kill", "-KILL", str(pid)], capture_output=True)
    for job in started:
        job.communicate()
