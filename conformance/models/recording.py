"""Paddle's side: its float64 results, and how far its own float32 runs stray from them."""

import hashlib
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conformance.models.distance import errors
from conformance.models.running import first_state, run

_SOURCES = ["distance.py", "feeds.py", "recording.py", "running.py"]
_JITTER_SEEDS = [None, 1, 2]


class Recording(NamedTuple):
    results: dict  # In float64
    state: dict
    spread: dict  # By group and name, the largest error of a float32 run


def path_of(model, cache):
    """It changes with the model's entry and with the code that records."""
    sources = [Path(__file__).with_name(name).read_text() for name in _SOURCES]
    return (
        cache / f"{model.name}-{hashlib.sha256(repr([model, sources]).encode()).hexdigest()[:12]}"
    )


def read(model, cache):
    return Recording(*pickle.loads(path_of(model, cache).read_bytes()))


def record(model, cache):
    state = first_state(model)
    trials = [run(model, "float32", state, jitter_seed=seed) for seed in _JITTER_SEEDS]
    exact = run(model, "float64", state)
    found = [errors(trial, exact) for trial in trials]
    spread = {key: max(each[key] for each in found) for key in found[0]}
    # Gradients fill most of the cache, and are not judged as finely as float32 resolves.
    exact["gradients"] = {k: v.astype(np.float32) for k, v in exact["gradients"].items()}
    for stale in cache.glob(f"{model.name}-*"):
        stale.unlink()
    draft = cache / f"{model.name}-draft"
    draft.write_bytes(pickle.dumps((exact, state, spread)))
    draft.replace(path_of(model, cache))
