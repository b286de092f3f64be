"""Times data-parallel ResNet-18 on two ranks of one thread, and projects it to many hosts."""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import numpy as np

from benchmarks.arguments import interpreter, positive
from benchmarks.entries import KEEP_MEMORY

# The ranks that run: one alone, both with no communication, and both as one job.
_TURNS = {"alone": 1, "apart": 2, "together": 2}
_OVER_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}
_TCP = "Oarlock, to_static, over TCP"

# For the projection: the model's float32 gradients, the messages of a step, and an assumed latency.
_GRADIENT_BYTES, _COLLECTIVES, _LATENCY = 4 * 11_181_642, 12, 50e-6


class Job:
    def __init__(self, stack, commands):
        """`commands(folder)` gives the processes to start, each with its variables."""
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for name in ("to.0", "to.1", "from.0", "from.1"):
            os.mkfifo(f"{folder}/{name}")
        self._processes = [
            stack.enter_context(
                subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"} | variables)
            )
            for command, variables in commands(folder)
        ]
        self._pipes = []
        for rank in range(2):
            turns = stack.enter_context(self._open_once_read(f"{folder}/to.{rank}"))
            self._pipes.append((turns, stack.enter_context(open(f"{folder}/from.{rank}"))))  # noqa: SIM115
        self.results, _ = (json.loads(replies.readline()) for _, replies in self._pipes)

    def _open_once_read(self, path):
        while all(process.poll() is None for process in self._processes):
            with contextlib.suppress(OSError):
                return os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w", 1)
            time.sleep(0.1)
        for process in self._processes:
            process.terminate()
        sys.exit("a rank has failed")

    def turn(self, kind):
        pipes = self._pipes[: _TURNS[kind]]
        for turns, _ in pipes:
            print(kind, file=turns)
        return max(float(replies.readline()) for _, replies in pipes)


def _jobs(stack, torch):
    def oarlock(form, variables):
        launch = [sys.executable, "-m", "oarlock", "launch", "-n", "2", "-m", "benchmarks.replica"]
        return Job(stack, lambda folder: [([*launch, folder, "oarlock", form], variables)])

    def ddp(megabytes):
        command = [torch, "-W", "ignore", "-m", "benchmarks.replica"]
        variables = KEEP_MEMORY | {"GLOO_SOCKET_IFNAME": "lo"}
        return Job(
            stack,
            lambda folder: [
                ([*command, folder, "torch", megabytes], variables | {"RANK": rank})
                for rank in "01"
            ],
        )

    jobs = {
        "Oarlock, to_static": oarlock("compiled", {}),
        "Oarlock, eager": oarlock("eager", {}),
        _TCP: oarlock("compiled", _OVER_TCP),
    }
    return jobs | {f"PyTorch DDP, {size} MB buckets": ddp(size) for size in ("4", "25") if torch}


def _spread(ratios):
    return "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(ratios, [25, 50, 75]))


def _project(computing, overhead):
    """An all-reduce moves 2 (n - 1) / n of the gradients. No overlap with backward is credited."""
    print("\nProjection, one rank a host: samples per second over those of one rank")
    for gigabits in (10, 100):
        passing = max(overhead, _GRADIENT_BYTES * 8 / (gigabits * 1e9))
        gains = []
        for hosts in (2, 8, 64):
            waiting = _COLLECTIVES * 3 * math.log2(hosts) * _LATENCY
            step = computing + passing * 2 * (hosts - 1) / hosts + waiting
            gains.append(f"{hosts} hosts {hosts * computing / step:.1f}")
        print(f"  {gigabits} Gbit/s: {', '.join(gains)}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.distributed", description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", type=interpreter, help="one that has PyTorch")
    parser.add_argument("--rounds", type=positive, default=9, metavar="N")
    options = parser.parse_args()
    times = defaultdict(list)
    with contextlib.ExitStack() as stack:
        jobs = _jobs(stack, options.torch)
        first, *_ = jobs
        for label, job in jobs.items():
            if not np.allclose(job.results, jobs[first].results, rtol=2e-2):
                sys.exit(f"{label} got {job.results}, and {first} {jobs[first].results}")
        for _ in range(options.rounds):
            for label, job in jobs.items():
                for kind in _TURNS:
                    times[label, kind].append(job.turn(kind))
    for label in jobs:
        alone, apart, together = (np.array(times[label, kind]) for kind in _TURNS)
        one, two = np.median(alone) * 1e3, np.median(together) * 1e3
        print(f"{label}: {one:.0f} ms alone, {two:.0f} on two ranks")
        print(f"  two ranks' samples per second over one's: {_spread(2 * alone / together)}")
        print(f"  the same with no communication: {_spread(2 * alone / apart)}")
        for ours in list(jobs)[:2] if label.startswith("PyTorch") else ():
            print(f"  its time over that of {ours}: {_spread(together / times[ours, 'together'])}")
    overhead = np.median(np.subtract(times[_TCP, "together"], times[_TCP, "apart"]))
    print(f"Communication over TCP adds {overhead * 1e3:.0f} ms to a step")
    _project(np.median(times[_TCP, "alone"]), overhead)


if __name__ == "__main__":
    main()
