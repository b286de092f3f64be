"""Errors that only the data shows, such as an index out of range.

Waiting to look would stall the GPU, and a CUDA graph cannot wait at all. So a kernel that meets a
bad value stays in bounds and leaves a note, which the next download or synchronisation raises.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import replay
from oarlock.foundation.dtypes import Array

# One of the functions of `foundation/errors.py`.
Error: TypeAlias = Callable[[str, str, object], Exception]

# Goes before a kernel that has the parameters `int64* faults, int site`.
SOURCE = r"""
// The first report since the host last looked is the one that counts.
__device__ inline void report(int64* faults, int site, int64 got, int64 limit) {
    if (atomicCAS((int*)faults, 0, site) == 0) {
        faults[1] = got;
        faults[2] = limit;
    }
}

__device__ inline void report_real(int64* faults, int site, double got) {
    if (atomicCAS((int*)faults, 0, -site) == 0) *(double*)(faults + 3) = got;
}
"""

_LATE = "The GPU found this while running behind the program. Results since then are wrong."

_lock = threading.Lock()
_sites: dict[tuple[Error, str, str], int] = {}
_note: Any
_fetched: Array
# The threads that have launched such a kernel since they last looked.
_watchers: set[int] = set()
# A replay runs no Python, so from the first recording on there may always be a note.
_is_in_a_graph = False


def start() -> None:
    global _note, _fetched
    _note = cupy.zeros(4, np.int64)
    _fetched = np.frombuffer(cupy.cuda.alloc_pinned_memory(_note.nbytes), np.int64, _note.size)


def watch(error: Error, op: str, needs: str) -> tuple[Array, int]:
    """The arguments `faults` and `site`. `{limit}` in `needs` stands for what is reported."""
    global _is_in_a_graph
    _watchers.add(threading.get_ident())
    _is_in_a_graph |= replay.thread.kept is not None
    if (site := _sites.get((error, op, needs))) is None:
        with _lock:
            site = _sites.setdefault((error, op, needs), len(_sites) + 1)
    return _note, site


def fetch() -> bool:
    """Before a wait: queue the note's copy to the host, if there may be one, and say so."""
    if not (_watchers or _is_in_a_graph):
        return False
    _watchers.discard(threading.get_ident())
    _note.get(out=_fetched, blocking=False)
    return True


def raise_fetched() -> None:
    """After that wait: raise what was reported, once."""
    note = _fetched.copy()
    if site := int(note.view(np.int32)[0]):
        _note.fill(0)
        error, op, needs = list(_sites)[abs(site) - 1]
        got = note[1] if site > 0 else note.view(np.float64)[3]
        found = error(op, needs.replace("{limit}", str(note[2])), got)
        found.add_note(_LATE)
        raise found
