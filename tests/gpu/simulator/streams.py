"""Work runs as soon as it is queued, unless its stream is being captured into a graph."""

import collections
import threading

from tests.gpu.simulator.building import SimulatorError

LEGACY = (0, 1)
RELAXED = 2
_UNSUPPORTED, _INVALIDATED = 900, 901

# launches (of our kernels), cupy_launches, graph_launches, synchronizations, uploads, downloads,
# and allocations (from the driver, not from a pool).
counts = collections.Counter()


class _Thread(threading.local):
    is_replaying = False
    # Whether a call into CuPy is under way that `values` will compute with NumPy.
    is_in_call = False
    is_opaque = False
    skipped = 0


thread = _Thread()


class Capture:
    def __init__(self, mode):
        self.mode, self.work, self.is_valid = mode, [], True


captures = {}
# The flags of each stream that has been made.
flags = {}


def error(status):
    from cupy_backends.cuda.api.runtime import CUDARuntimeError

    return CUDARuntimeError(status)


def current():
    import cupy

    return cupy.cuda.get_current_stream().ptr


def enqueue(stream, work):
    """Run `work()`, or record it. It must hold addresses or `memory.view`s, never CuPy's arrays."""
    if stream in LEGACY and flags:
        raise SimulatorError("work on the default stream would be left out of a CUDA graph")
    if (capture := captures.get(stream)) is None:
        work()
    elif capture.is_valid:
        capture.work.append(work)
    else:
        raise error(_INVALIDATED)


def replay(recorded):
    thread.is_replaying = True
    try:
        for work in recorded:
            work()
    finally:
        thread.is_replaying = False


def refuse_in_capture(applies=lambda stream, capture: True):
    """Raise as CUDA does for a call that a graph cannot record, which also spoils the capture."""
    for stream, capture in captures.items():
        if applies(stream, capture):
            capture.is_valid = False
            raise error(_UNSUPPORTED)


def refuse_in_capture_of(stream):
    refuse_in_capture(lambda captured, _: captured == stream)


def refuse_in_strict_capture():
    refuse_in_capture(lambda _, capture: capture.mode != RELAXED)


def end_capture(stream):
    if (capture := captures.pop(stream, None)) is None:
        raise error(401)
    if not capture.is_valid:
        raise error(_INVALIDATED)
    return capture.work
