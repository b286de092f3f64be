"""How many threads kernels may use."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import warnings
from pathlib import Path

from oarlock.foundation import job

_most_threads = 1024


@functools.cache
def thread_count() -> int:
    """`OMP_NUM_THREADS` if it is set, and otherwise this process's share of the cores."""
    return min(_requested() or _share_of_cores(), _most_threads)


def limit_threads(most: int) -> bool:
    """Whether at most `most` threads will run. It is too late once a kernel has counted them."""
    global _most_threads
    if not thread_count.cache_info().currsize:
        _most_threads = min(most, _most_threads)
        return True
    return thread_count() <= most


def _share_of_cores() -> int:
    """Ranks on one machine divide its cores, of which their launcher may have given each some."""
    ranks, cores = job.local_size(), usable_cores()
    shared = cores
    if ranks > 1 and hasattr(os, "sched_getaffinity"):
        with contextlib.suppress(OSError):
            if os.sched_getaffinity(0) != os.sched_getaffinity(os.getppid()):
                # Several ranks may be bound to the same cores, as Open MPI binds to a socket.
                shared = len(os.sched_getaffinity(0) | os.sched_getaffinity(os.getppid()))
    return max(1, min(cores, shared // max(ranks, 1)))


def _requested() -> int | None:
    # OpenMP allows a list, one number for each level of nesting.
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text:
        warnings.warn(f"OMP_NUM_THREADS: needs a positive integer, got {text!r}", stacklevel=1)
    return None


def usable_cores(root: Path = Path("/")) -> int:
    """The smaller of the affinity mask and the control groups' CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cores or 1, *map(math.ceil, _quotas(root))]))


def _quotas(root: Path) -> list[float]:
    """The quota, in cores, of each control group that this process is in, and of their parents."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / p for p in (group, *group.parents)):
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(_read(folder / name) for name in names).split()
            if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
                quotas.append(int(words[0]) / int(words[1]))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
