"""Chooses between our own kernels and cuDNN's fused graphs, on the first call with some shapes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import cupy
import numpy as np

from oarlock.backends.cuda.cudnn import engines
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime import replay, session
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.foundation import settings
from oarlock.foundation.dtypes import UINT8, Array

Results: TypeAlias = "tuple[Array | None, ...]"
# Gives None if cuDNN has no engine for it.
Variant: TypeAlias = Callable[[], "Results | None"]

# cuDNN compiles most fused graphs, which smaller results would never repay.
LEAST_ELEMENTS = 2**19
# For all the trials of a process, unless the search is exhaustive.
MOST_SECONDS = 30.0

_REPEATS, _MARGIN = 3, 0.97
_COMPARED_ELEMENTS, _TOLERANCE = 4096, 0.05
# Two milliseconds or so, in which the host queues all the timed launches.
_DELAY_STEPS = 2**20

_DELAY = Kernel(r"""
extern "C" __global__ void delay(int steps, float factor, float* result) {
    float x = factor;
    for (int i = 0; i < steps; ++i) x = fmaf(x, factor, factor);
    if (x < 0) *result = x;  // Never, but the compiler cannot know, and so keeps the loop.
}
""")

_lock = threading.Lock()
_choices: dict[Hashable, str | None] = {}
_seconds_spent = 0.0


def run_best(
    key: Hashable, elements: int, own: Callable[[], Results], fused: dict[str, Variant]
) -> Results:
    """The results of `own`, or of a variant that gave the same in less time for this `key`.

    All may be run many times. Timings vary, so the deterministic flag always takes `own`.
    """
    policy = engines.policy()
    if not fused or elements < LEAST_ELEMENTS or policy.is_deterministic:
        return own()
    key = key, tuple(fused), policy
    if key not in _choices:
        is_spent = _seconds_spent > MOST_SECONDS and not policy.is_exhaustive
        if is_spent or replay.thread.kept is not None:
            return own()
        with _lock:
            _choices[key] = _trial(own, fused)
    name = _choices[key]
    return (fused[name]() if name else None) or own()


def _trial(own: Callable[[], Results], fused: dict[str, Variant]) -> str | None:
    global _seconds_spent
    expected = [_sample(each) for each in own()]
    started = time.monotonic()
    best, least = None, milliseconds(own) * _MARGIN
    for name, variant in fused.items():
        try:
            if (results := variant()) is None:
                continue
            agrees = _agree([_sample(each) for each in results], expected)
            del results
            taken = milliseconds(variant)
        except (RuntimeError, cupy.cuda.memory.OutOfMemoryError) as error:
            settings.debug("cuda", f"cuDNN's {name} failed: {error}")
            continue
        settings.debug("cuda", f"cuDNN's {name}: {taken} ms against {least}, agrees: {agrees}")
        if agrees and taken < least:
            best, least = name, taken
    _seconds_spent += time.monotonic() - started
    return best


def _sample(result: Array | None) -> Array:
    """Evenly spaced elements of a row-major result. An odd step visits every channel."""
    if result is None:
        return np.zeros(0)
    spaced = dense(result.reshape(-1)[:: result.size // _COMPARED_ELEMENTS | 1])
    # Not `download`, which would tell the recorder that the op needs the host at every call.
    sample: Array = cupy.asnumpy(spaced)
    return sample


def _agree(samples: Sequence[Array], expected: Sequence[Array]) -> bool:
    def is_near(got: Array, wanted: Array) -> bool:
        if wanted.dtype == UINT8:  # A mask, in which rounding turns a few bits.
            return bool(np.mean(got != wanted) <= _TOLERANCE)
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        with np.errstate(all="ignore"):
            return bool(np.linalg.norm(got - wanted) <= _TOLERANCE * np.linalg.norm(wanted))

    return all(map(is_near, samples, expected))


def milliseconds(variant: Variant) -> float:
    """The GPU's time alone, which is all that a replayed CUDA graph takes."""
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    _DELAY(1, 1, _DELAY_STEPS, 0.5, None)
    start.record(session.stream())
    for _ in range(_REPEATS):
        variant()
    stop.record(session.stream())
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) / _REPEATS
