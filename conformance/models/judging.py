"""Oarlock's side: whether its runs agree with Paddle's recording."""

import statistics
from typing import NamedTuple

from conformance.models.catalogue import EAGER_ONLY
from conformance.models.distance import errors
from conformance.models.running import run

# An array may stray from Paddle's float64 result by a floor, or by a multiple of how far Paddle's
# own float32 runs do. Float64 can get no tighter, since Paddle keeps an epsilon, a slope or a
# momentum in float32.
_FACTORS = {"float64": 1, "float32": 10}
_FLOORS = {"float64": 1e-6, "float32": 1e-4}
# Rounding carries an activation across a ReLU's kink in some runs, and not in others.
_FLOAT32_GRADIENT_FLOOR = 0.05
_RETRY_SEEDS = [1, 2]


class Verdict(NamedTuple):
    errors: dict
    faults: list
    retries: int


def ways_of(model):
    """Pairs of a dtype, and whether the model is converted."""
    modes = [False] if model.name in EAGER_ONLY else [False, True]
    return [(dtype, static) for dtype in _FACTORS for static in modes]


def judge(model, recording, dtype, static):
    """A float32 run that fails is repeated on jittered images: a fault stays, bad luck does not."""
    seeds = [None, *_RETRY_SEEDS] if dtype == "float32" else [None]
    for retries, seed in enumerate(seeds):
        results = run(model, dtype, recording.state, static=static, jitter_seed=seed)
        found = errors(results, recording.results)
        verdict = Verdict(found, _faults(found, recording.spread, dtype), retries)
        if not verdict.faults:
            break
    return verdict


def _faults(found, spread, dtype):
    faults = []
    for (group, name), error in found.items():
        is_kinked = (dtype, group) == ("float32", "gradients")
        floor = _FLOAT32_GRADIENT_FLOOR if is_kinked else _FLOORS[dtype]
        limit = max(floor, _FACTORS[dtype] * spread.get((group, name), 0))
        if error > limit:
            faults.append(f"{group}: {name} is off by {error:.1e}, above {limit:.1e}")
    return faults


def typical(runs, group):
    """The median and the largest of the errors in a group."""
    found = [error for each in runs for key, error in each.items() if key[0] == group] or [0]
    return statistics.median(found), max(found)
